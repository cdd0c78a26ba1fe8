//! A scripted model server and scratch profiles, for tests.
