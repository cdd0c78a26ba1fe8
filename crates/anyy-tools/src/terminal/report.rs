//! What the model is told about a command that has ended.

use std::sync::Arc;

use anyhow::Result;
use anyy_host::guard::{Need, Support};
use anyy_host::shell::{self, Console, Ending, Ran, Request};
use anyy_runtime::{Access, Output, Recorder};
use serde::{Deserialize, Serialize};

/// How programs complain that nobody is there.
const WANTS_A_PERSON: [&str; 6] =
    ["/dev/tty", "with the editor", "not a terminal", "not a tty", "terminal is required", "terminal prompts disabled"];

/// The source that a result has, for the rule on outside text, once its command has been on the network.
const NETWORK: &str = "a command that used the network";

/// All of a command's result but its output.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub ending: Ending,
    pub notes: Vec<String>,
    pub lacked: Option<Access>,
    pub plan_id: Option<String>,
    pub used_network: bool,
}

impl Report {
    pub fn of(ran: &Ran, access: Access, note: Option<String>) -> Self {
        let failed = !ran.ending.is_success() && ran.ending != Ending::Stopped;
        let complains = |words: &str| failed && anyy_text::tail(&ran.output, 2000).contains(words);
        let mut notes = Vec::new();
        if let Some(need) = &ran.lacked {
            notes.push(refusal(need));
        } else if access < Access::Full && !Support::get().observes_at(access) && complains("not permitted") {
            notes.push(format!("It had {access} access. If it needs more, call again with a higher `access`."));
        } else if access < Access::Full && complains("Permission denied") {
            notes.push("Secrets such as ~/.ssh, and Anyy's profile, can be read only with access=\"full\".".to_owned());
        }
        if WANTS_A_PERSON.into_iter().any(complains) {
            notes.push("There is no terminal or editor. Pass what it asks for as an option or a file.".to_owned());
        }
        if ran.left_running {
            notes.push("The processes that it left running were stopped. Use background=true to keep one.".to_owned());
        }
        notes.extend(note);
        let lacked = ran.lacked.as_ref().map(|need| need.access);
        Self { ending: ran.ending, notes, lacked, plan_id: None, used_network: ran.used_network }
    }

    /// The result that has `text` as its output.
    pub fn after(self, mut text: String) -> Output {
        if matches!(self.ending, Ending::Exit(1..) | Ending::Signal(_)) {
            append(&mut text, &self.ending.to_string());
        }
        self.notes.iter().for_each(|note| append(&mut text, note));
        let mut output = match self.ending {
            Ending::Exit(0) => Output::text(text).meta("exit_code", 0),
            Ending::Exit(code) => Output::error(text).meta("exit_code", code),
            // The number that a shell gives.
            Ending::Signal(signal) => Output::error(text).meta("exit_code", 128 + signal),
            Ending::Stopped => Output::text(text),
        };
        output.metadata.extend(self.plan_id.map(|id| ("plan_id".to_owned(), id.into())));
        output.metadata.extend(self.lacked.map(|access| ("lacked_access".to_owned(), access.as_str().into())));
        from_network(output, self.used_network)
    }
}

pub(super) fn from_network(output: Output, used_network: bool) -> Output {
    if used_network { output.outside(NETWORK) } else { output }
}

pub(super) fn refusal(Need { attempt, access, .. }: &Need) -> String {
    format!("It was not allowed to {attempt}. That needs access=\"{access}\".")
}

/// Adds a line that is Anyy's, not the command's.
pub(super) fn append(text: &mut String, note: &str) {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    text.extend([gap, "[", note, "]"]);
}

/// Runs a command for real, with a checkpoint before its first change and a record of its changes after its end.
pub(super) async fn run_recorded(
    request: &Request,
    access: Access,
    recorder: Option<Arc<Recorder>>,
    console: &Console,
) -> Result<(Ran, Report)> {
    let saver = recorder.clone();
    // A failure is reported afterwards, by `finish`.
    let checkpoint = Box::new(move || drop(saver.as_deref().map(Recorder::checkpoint)));
    let mut ran = shell::run(request, access, checkpoint, console).await?;
    let mut report = Report::of(&ran, access, None);
    if let Some(recorder) = recorder {
        match recorder.finish(std::mem::take(&mut ran.touched)).await {
            Ok(recorded) => {
                report.notes.extend(Some(recorded.to_string()).filter(|line| !line.is_empty()));
                report.plan_id = recorded.plan_id;
            }
            Err(error) => report.notes.push(format!("Its changes cannot be undone: {error:#}.")),
        }
    }
    Ok((ran, report))
}
