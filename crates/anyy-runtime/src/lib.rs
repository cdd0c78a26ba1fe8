//! The turn loop and the one path that every tool call takes.
//!
//! Features plug in through a [`Builder`]: tools, RPC methods, prompt sections and services. The runtime knows none
//! of them by name.

mod activity;
mod approvals;
mod artifacts;
mod builder;
mod call;
mod catalog;
mod children;
mod chores;
mod clock;
pub mod endpoints;
mod error;
mod events;
mod grants;
mod history;
mod hosts;
mod inputs;
mod outside;
mod plans;
mod rpc;
mod runtime;
mod session;
mod settings;
mod tool;
mod turn;
mod usage;

pub use activity::Hold;
pub use anyy_policy::{Access, Facts, Governance, Risk, Status, ToolsetList};
pub use anyy_protocol::{Origin, Question};
pub use artifacts::{Artifact, MAX_ARTIFACT_BYTES};
pub use builder::{Builder, Notice, Notifier, Skill, Skills};
pub use catalog::{Need, Provided, Provider};
pub use children::{Child, ChildSpec, ChildStatus};
pub use error::{Blocked, invalid, rpc_error, unauthorized, unavailable};
pub use events::Watcher;
pub use hosts::Greeting;
pub use inputs::{Author, Input, TurnOptions};
pub use outside::links;
pub use plans::{Recorded, Recorder};
pub use rpc::{Caller, NoParams};
pub use runtime::{Runtime, blocking};
pub use session::{Audience, Session};
pub use settings::Settings;
pub use tool::{AnyTool, Call, Output, Plan, Spec, Tool};
