//! The `file` toolset.

pub fn install(_builder: &mut anyy_runtime::Builder) {}
