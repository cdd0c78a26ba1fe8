//! The `terminal` block.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Problem;

/// The longest rehearsal that can be configured.
const LONGEST_REHEARSAL_MS: u64 = 600_000;

/// Shell commands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalConfig {
    /// Variables that commands get although they look like secrets, from the user's environment or from `.env`.
    pub pass_env: Vec<String>,
    /// Further places that `workspace` access may write, such as a build tool's cache.
    pub writable: Vec<PathBuf>,
    /// How long a rehearsal may take before the command becomes a run plan. 0 turns rehearsals off.
    pub rehearsal_ms: u64,
}

impl Default for TerminalConfig {
    fn default() -> Self {
        Self { pass_env: Vec::new(), writable: Vec::new(), rehearsal_ms: 2000 }
    }
}

impl TerminalConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !self.pass_env.iter().all(|name| is_name(name)) {
            let fix = "List names only, such as `GH_TOKEN`, and put their values in `.env`.";
            return Err(Problem::new("pass_env", "an entry is not a variable's name", fix));
        }
        if let Some(path) = self.writable.iter().find(|path| !path.is_absolute() && !path.starts_with("~")) {
            let fix = "Start it with `/` or `~/`.";
            return Err(Problem::new("writable", format!("`{}` is not an absolute path", path.display()), fix));
        }
        if self.rehearsal_ms > LONGEST_REHEARSAL_MS {
            let fix = format!("Use {LONGEST_REHEARSAL_MS} at most.");
            return Err(Problem::new("rehearsal_ms", "it is too long", fix));
        }
        Ok(())
    }
}
