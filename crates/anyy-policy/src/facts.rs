//! What is known about one call before it has any effect.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Access, Risk};

/// What a call would do, and the circumstances. A tool fills in the first group of fields, the runtime the second.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The shell line that it runs, or that was rehearsed to get its change set.
    pub command: Option<String>,
    /// Where the command starts, if not in the workspace's root.
    pub directory: Option<PathBuf>,
    /// The access that the command needs.
    pub access: Access,
    /// The kernel holds the command to its access.
    pub confined: bool,
    /// The command will not run again: applying `paths` is its whole effect.
    pub rehearsed: bool,
    /// The files that it reads or changes: absolute, with links resolved.
    pub paths: Vec<PathBuf>,
    /// The hosts that it reaches, as `host` or `host:port`.
    pub hosts: Vec<String>,
    /// What a grant for this call is bound to, in words that a prompt can show: a recipient, a desktop capture, or
    /// an MCP tool's original name and the hash of its definition.
    pub grant_key: Option<String>,
    /// A person's grant of `grant_key`, for the session only, stands in although the tool's policy is `always`.
    pub session_key: bool,
    /// The risk of this call's contents. From `config-high` and `credential-high`, a person decides.
    pub raised_risk: Option<Risk>,
    /// Why a person must decide, whatever the descriptor, rules and grants allow.
    pub needs_person: Option<String>,
    /// The built-in hook allows it: the guard saw no change, the chat is the owner's, the MCP tool only reads.
    pub harmless: bool,

    /// The session's workspace: absolute, with links resolved.
    pub workspace: PathBuf,
    /// The user's home directory, for `~` in rules.
    pub home: Option<PathBuf>,
    /// Hosts in addresses that the model composed after reading outside text, and that the user has not named.
    pub unvouched_hosts: Vec<String>,
    /// Something was denied earlier in this turn, so saved grants do not count.
    pub grants_suspended: bool,
}

impl Facts {
    /// Whether `paths` is all that the call touches, so that a rule or grant about paths can allow it.
    pub(crate) fn is_only_paths(&self) -> bool {
        !self.paths.is_empty() && (self.command.is_none() || self.rehearsed)
    }
}
