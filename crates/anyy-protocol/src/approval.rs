//! What the owner is asked, as every surface shows it.

use std::fmt;
use std::path::PathBuf;

use anyy_host::changes::Preview;
use anyy_policy::{Access, Risk, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalStatus {
    Pending,
    Approved,
    Denied,
    Answered,
    /// Nobody answered in time.
    Expired,
    /// Its turn was stopped. This is not a denial.
    Cancelled,
}

impl fmt::Display for ApprovalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A request for approval, or a question. Its text comes from models and tools: a surface must show it as text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub status: ApprovalStatus,
    /// The status of its call while it waits: `needs_approval` or `change_plan_created`.
    pub pending_status: Status,
    pub session_id: String,
    pub tool_call_id: String,
    pub tool_name: String,
    /// Long values are cut. The plan shows what they do.
    pub arguments: Value,
    /// Who asks, when it is a child agent, an automation or another program.
    pub label: Option<String>,
    /// Why a person is needed.
    pub reason: String,
    pub plan: PlanView,
    /// What a session or workspace answer would allow from now on. Without it, only "once" is on offer.
    pub grant: Option<String>,
    /// Set when this is a question rather than a request to act.
    pub question: Option<Question>,
    /// Unix milliseconds.
    pub created_at: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// Suggested answers. The owner may give another.
    pub choices: Vec<String>,
}

/// What a call would do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanView {
    pub id: String,
    pub summary: String,
    pub risk: Risk,
    /// Labelled facts, such as a mail's recipients and body.
    pub details: Vec<(String, String)>,
    pub command: Option<String>,
    pub directory: Option<PathBuf>,
    /// The access that the command will run with. A rehearsed command has none: it is not run again.
    pub access: Option<Access>,
    /// Exactly these files change.
    pub changes: Option<Preview>,
    /// What a rehearsal saw. The real run may differ.
    pub forecast: Option<Preview>,
    /// Whether, and how far, it can be undone.
    pub undo: String,
}

impl PlanView {
    /// The labelled lines that stand between the summary and the files.
    pub fn facts(&self) -> Vec<(&str, String)> {
        let access = self.access.map(|access| match access {
            Access::Read => "read only",
            Access::Workspace => "may change the workspace; no network",
            Access::Network => "may change the workspace and use the network",
            Access::Full => "full access: anything that you can do",
        });
        let run = [
            ("Command", self.command.clone()),
            ("In", self.directory.as_ref().map(|path| path.display().to_string())),
            ("Access", access.map(str::to_owned)),
        ];
        let run = run.into_iter().filter_map(|(label, value)| Some((label, value?)));
        let details = self.details.iter().map(|(label, value)| (label.as_str(), value.clone()));
        run.chain(details).chain([("Undo", self.undo.clone())]).collect()
    }
}

/// Plain text. Later lines of a value are indented, so that they cannot pass for another fact.
impl fmt::Display for PlanView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", anyy_text::one_line(&self.summary, usize::MAX))?;
        for (label, value) in self.facts() {
            write!(f, "\n{label}: {}", value.replace('\n', "\n    "))?;
        }
        if let Some(changes) = &self.changes {
            write!(f, "\n{}", changes.to_string().trim_end())?;
        }
        if let Some(forecast) = &self.forecast {
            write!(f, "\nExpected, from a rehearsal: {}", forecast.to_string().trim_end())?;
        }
        Ok(())
    }
}

/// Plain text, without the ways to answer.
impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(label) = &self.label {
            write!(f, "[{label}] ")?;
        }
        let Some(question) = &self.question else {
            write!(f, "{}: {}\nAsked because: {}", self.tool_name, self.plan, self.reason)?;
            return self.grant.iter().try_for_each(|grant| write!(f, "\nA lasting approval would allow: {grant}"));
        };
        f.write_str(&question.text)?;
        question.choices.iter().zip(1..).try_for_each(|(choice, number)| write!(f, "\n  {number}. {choice}"))
    }
}
