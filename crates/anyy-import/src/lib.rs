//! Importing other agents' profiles.
