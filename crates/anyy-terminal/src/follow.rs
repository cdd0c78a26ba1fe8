//! Following one turn to its end, for commands that are not a chat.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use anyy_client::{Client, Item};
use anyy_protocol::{Event, EventKind, Status, TurnEnd, TurnStatus};
use anyy_text::printable;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::{call_subject, chat, screen};

/// Prints a turn: on a terminal as the chat does, in a pipe with the answer on stdout and progress on stderr, or with
/// every event as a line of JSON.
pub struct Follower {
    client: Client,
    json: bool,
}

impl Follower {
    pub fn new(client: Client, json: bool) -> Self {
        Self { client, json }
    }

    /// Whether a person is here to be asked for approvals.
    pub fn is_attended(&self) -> bool {
        !self.json && screen::is_interactive()
    }

    /// Makes a request that streams a turn, and gives the exit code for its end. Ctrl-C stops the turn.
    pub async fn follow(&self, method: &str, params: impl Serialize) -> Result<ExitCode> {
        let mut stream = self.client.stream(method, params)?;
        if self.is_attended() {
            return chat::attend(self.client.clone(), stream).await;
        }
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut session_id = String::new();
        let end: TurnEnd = loop {
            tokio::select! {
                item = stream.next() => match item {
                    Item::Event(event) => {
                        self.show(&event)?;
                        if session_id.is_empty() {
                            session_id = event.session_id;
                        }
                    }
                    Item::Done(result) => break serde_json::from_value(result?)?,
                },
                _ = interrupt.recv() => {
                    self.client.call::<Value>("turn.stop", json!({ "session_id": session_id })).await?;
                }
            }
        };
        Ok(exit_code(end.status))
    }

    fn show(&self, event: &Event) -> Result<()> {
        if self.json {
            return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(event)?)?);
        }
        let note = match &event.kind {
            EventKind::TurnEnd(end) if end.status == TurnStatus::Completed => {
                return Ok(writeln!(io::stdout(), "{}", printable(end.text.trim_end()))?);
            }
            EventKind::TurnEnd(end) => {
                end.approvals.iter().map(|asked| format!("{asked}\n\n")).collect::<String>() + &end.text
            }
            EventKind::ToolExecutionStart { tool_name, arguments, .. } => {
                format!("· {tool_name} {}", call_subject(arguments))
            }
            EventKind::ToolExecutionEnd(end) if end.status != Status::Success => format!("  {}", end.status),
            EventKind::Notice { text } | EventKind::Notification { text, .. } => text.clone(),
            _ => return Ok(()),
        };
        Ok(io::stderr().write_all(format!("{}\n", printable(&note)).as_bytes())?)
    }
}

pub fn exit_code(status: TurnStatus) -> ExitCode {
    ExitCode::from(match status {
        TurnStatus::Completed => 0,
        TurnStatus::Failed | TurnStatus::Cancelled => 1,
        TurnStatus::Waiting => 3,
    })
}
