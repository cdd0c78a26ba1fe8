//! Child processes, their confinement, and reversible changes to files.

pub mod atomic;
pub mod changes;
pub mod guard;
pub mod rehearsal;
pub mod shell;
pub mod spawn;
pub mod timer;
