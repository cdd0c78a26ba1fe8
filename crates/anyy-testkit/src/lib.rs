//! A scripted model server and scratch profiles, for tests.

mod agent;
pub mod model;
mod sshd;

pub use agent::{Agent, Ran, ToolEnd, assert_has, post_rpc, wait_until};
pub use model::{Gate, Model, Step};
pub use sshd::Sshd;
