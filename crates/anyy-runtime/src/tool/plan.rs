//! What a call would do, as data.

use anyhow::{Context, Result};
use anyy_host::changes::{ChangeSet, Preview};
use anyy_policy::Facts;
use anyy_protocol::Question;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What policy, the owner, the audit log and undo all read. The default suits a tool that only reads.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// One line for the owner. Without it, the changes, the command or the arguments stand in.
    pub summary: String,
    /// Labelled facts that the owner needs in order to judge, such as a mail's recipients and body.
    pub details: Vec<(String, String)>,
    /// What rules and grants are matched against. The runtime adds the paths of `changes` and the hosts of `urls`,
    /// and asks for a person when a path is a secret or a file that runs later.
    pub facts: Facts,
    /// The addresses that the call would open, for the rule on outside text.
    pub urls: Vec<String>,
    /// Files that the runtime changes, all or none, before [`Tool::run`](crate::Tool::run). They can be undone.
    pub changes: Option<ChangeSet>,
    /// What a rehearsal saw, for a command that will run for real.
    pub forecast: Option<Preview>,
    /// How far it can be undone, where `changes` does not say it all.
    pub undo: Option<String>,
    /// Decide the call by the policy of this other built-in tool.
    pub governed_like: Option<String>,
    /// Parks the turn on a question. The owner's answer is the call's result, and `run` is not called.
    pub question: Option<Question>,
    /// What a tool that winds down has to show, when its `prepare` was stopped or timed out.
    pub partial: Option<String>,
    /// Whatever `run` needs from `prepare`. It is stored with an approval, and shown to nobody.
    pub payload: Value,
    /// Set by the runtime if the plan was made on a host, which then applies its changes.
    pub site: Option<crate::hosts::Site>,
}

impl Plan {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    #[must_use]
    pub fn detail(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.details.push((label.into(), value.into()));
        self
    }

    pub fn with_payload(self, payload: impl Serialize) -> Result<Self> {
        Ok(Self { payload: serde_json::to_value(payload)?, ..self })
    }

    pub fn take_payload<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_value(self.payload.take()).context("the stored plan cannot be read")
    }
}
