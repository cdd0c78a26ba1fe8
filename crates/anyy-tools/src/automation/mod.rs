//! Scheduled jobs: the `automation` toolset, the owner's methods, and the scheduler that runs them.

pub mod edit;
pub mod job;
mod rpc;
mod runs;
mod schedule;
mod scheduler;
mod start;
mod tools;
pub mod when;

use anyy_runtime::Builder;
pub(crate) use edit::remind_of_task;

pub fn install(builder: &mut Builder) {
    builder.tool(tools::Create).tool(tools::Update).tool(tools::List).tool(tools::History);
    builder.service("the scheduler", scheduler::serve).on_turn_end(runs::on_turn_end).chore(job::forget_finished);
    rpc::install(builder);
}
