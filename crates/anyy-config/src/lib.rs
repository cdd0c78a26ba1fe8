//! A profile's paths, configuration and secrets.
