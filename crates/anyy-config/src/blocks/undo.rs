//! The `undo` block.

use serde::Deserialize;

use crate::Problem;

/// What is kept so that changes can be undone.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoConfig {}

impl UndoConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
