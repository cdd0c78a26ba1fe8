//! A scripted model server and scratch profiles, for tests.

pub mod model;

pub use model::{Gate, Model, Step};
