//! Child processes, their confinement, and reversible changes to files.
