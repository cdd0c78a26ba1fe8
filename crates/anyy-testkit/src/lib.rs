//! A scripted model server and scratch profiles, for tests.

mod agent;
pub mod model;

pub use agent::{Agent, Ran, ToolEnd, assert_has, post_rpc, wait_until};
pub use model::{Gate, Model, Step};
