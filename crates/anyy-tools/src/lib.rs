//! The built-in toolsets.

pub mod artifact;
pub mod automation;
pub mod clarify;
pub mod file;
pub mod memory;
pub mod sessions;
pub mod skills;
pub mod subagents;
pub mod tasks;
pub mod terminal;

/// Registers every toolset, in the order in which models are offered them.
pub fn install(builder: &mut anyy_runtime::Builder) {
    sessions::install(builder);
    memory::install(builder);
    tasks::install(builder);
    automation::install(builder);
    clarify::install(builder);
    file::install(builder);
    skills::install(builder);
    subagents::install(builder);
    terminal::install(builder);
    artifact::install(builder);
}
