//! What a turn may see and what a call may do, as pure functions over plain data.
//!
//! [`toolsets::select`] picks the tools that a turn sees. [`Descriptor::with_overrides`] gives a tool's effective
//! policy. [`decide`] answers allow, ask or deny for one call. Nothing here reads a file, a clock or the environment.

mod decide;
mod descriptor;
mod facts;
mod grant;
pub mod mcp;
mod overrides;
mod paths;
mod pattern;
mod problem;
mod rule;
mod shell;
pub mod toolsets;
mod words;

pub use decide::{AllowedBy, Offer, Verdict, decide, preauthorised, screen};
pub use descriptor::{Decider, Descriptor, Governance, OutputBudget, Source};
pub use facts::Facts;
pub use grant::{Grant, Scope, suggest};
pub use overrides::{BudgetOverride, Override};
pub use paths::{PathClass, Places, normalise};
pub use pattern::{CommandPattern, HostPattern, PathPattern};
pub use problem::{Problem, nearest};
pub use rule::{Decision, Rule};
pub use shell::plainly_read_only;
pub use toolsets::{DEFAULT_TOOLSETS, ToolsetList};
pub use words::{Access, ApprovalPolicy, ExecutionPolicy, Risk, Status};
