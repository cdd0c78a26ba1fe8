//! Commands in a chat. They are handled at once, without the model, even while a turn runs.

mod decide;

use anyhow::Result;
use anyy_protocol::Decision;
use anyy_runtime::{Caller, Session};
pub use decide::tap;
use serde_json::{Value, json};

use crate::adapter::Written;
use crate::document::escaped;
use crate::inbox::Received;
use crate::outbox::Draft;
use crate::people::{self, Role};
use crate::{chats, notices};

pub struct Command {
    pub name: &'static str,
    pub help: &'static str,
    allowed: Allowed,
    kind: Kind,
}

#[derive(PartialEq)]
enum Allowed {
    Anyone,
    Owner,
    /// The reply would show others something of the owner's.
    OwnerInPrivate,
}

enum Kind {
    Stop,
    New,
    Undo,
    Tools,
    Toolsets,
    Approvals,
    Approve,
    Deny,
    Answer,
    Open(bool),
    Help,
}

const fn command(name: &'static str, allowed: Allowed, kind: Kind, help: &'static str) -> Command {
    Command { name, help, allowed, kind }
}

pub const COMMANDS: &[Command] = &[
    command("stop", Allowed::Anyone, Kind::Stop, "Stop the turn"),
    command("new", Allowed::Anyone, Kind::New, "Start a new session"),
    command("undo", Allowed::OwnerInPrivate, Kind::Undo, "Take back the last change to files"),
    command("tools", Allowed::Anyone, Kind::Tools, "List this session's tools"),
    command("toolsets", Allowed::Anyone, Kind::Toolsets, "List the toolsets"),
    command("approvals", Allowed::OwnerInPrivate, Kind::Approvals, "Show all that waits for you"),
    command("approve", Allowed::Owner, Kind::Approve, "Approve a request: /approve [ID]"),
    command("deny", Allowed::Owner, Kind::Deny, "Deny a request: /deny [ID] [REASON]"),
    command("answer", Allowed::Owner, Kind::Answer, "Answer a question: /answer [ID] TEXT"),
    command("open", Allowed::Owner, Kind::Open(true), "Let everyone in this group talk to Anyy"),
    command("close", Allowed::Owner, Kind::Open(false), "Let only paired people in this group talk to Anyy"),
    command("help", Allowed::Anyone, Kind::Help, "List the commands"),
];

/// How many requests `/approvals` presents at a time.
const MOST_PRESENTED: usize = 10;

/// The command that a message is, and its arguments. Any other slash, as in a path or a skill, is for the session.
pub fn find(written: &Written) -> Option<(&'static Command, &str)> {
    let text = written.text.strip_prefix('/')?;
    let (name, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    // Telegram sends /start when a chat is opened.
    let name = if name == "start" { "help" } else { name };
    Some((COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))?, arguments.trim()))
}

impl Command {
    pub async fn run(&self, received: &Received, arguments: &str) -> Result<()> {
        let Received { runtime, address, .. } = received;
        let role_here = runtime.store().read(|db| people::role_at(db, address))?;
        if self.allowed != Allowed::Anyone && !received.is_owner {
            return received.reply("Only the owner can do that.");
        }
        if self.allowed == Allowed::OwnerInPrivate && role_here != Some(Role::Owner) {
            return received.reply("That works only in your direct chat.");
        }
        match self.kind {
            Kind::Stop => received.reply(if stop(received).await? { "Stopped." } else { "Nothing is running." }),
            Kind::New => {
                stop(received).await?;
                received.finish(|tx| {
                    chats::leave(tx, address)?;
                    received.say(tx, Draft::plain("New session."))
                })
            }
            Kind::Undo => undo(received).await,
            Kind::Tools => list(received, tools).await,
            Kind::Toolsets => list(received, toolsets).await,
            Kind::Approvals => approvals(received),
            Kind::Approve => decide::typed(received, Decision::Approve, arguments),
            Kind::Deny => decide::typed(received, Decision::Deny, arguments),
            Kind::Answer => decide::typed(received, Decision::Answer, arguments),
            Kind::Open(_) if role_here.is_some() => received.reply("That is for groups."),
            Kind::Open(open) => open_group(received, open),
            Kind::Help => {
                let usable = COMMANDS.iter().filter(|command| received.is_owner || command.allowed == Allowed::Anyone);
                let lines: Vec<_> = usable.map(|command| format!("/{}: {}", command.name, command.help)).collect();
                received.reply(&lines.join("\n"))
            }
        }
    }
}

/// Calls a method as any other surface does.
async fn call(received: &Received, method: &str, params: Value) -> Result<Value> {
    Ok(Caller::internal(&received.runtime).dispatch(method, params).await?)
}

fn session(received: &Received) -> Result<Session> {
    received.runtime.store().write(|tx| chats::session(&received.runtime, tx, &received.address))
}

/// Returns whether there was anything to stop.
async fn stop(received: &Received) -> Result<bool> {
    match received.runtime.store().read(|db| chats::current(db, &received.address))? {
        Some(session) => Ok(call(received, "turn.stop", json!({"session_id": session.id})).await?["stopped"] == true),
        None => Ok(false),
    }
}

async fn undo(received: &Received) -> Result<()> {
    let workspace = session(received)?.workspace;
    // Claimed first: repeated after a crash, it would take back a second plan.
    received.finish(|_| Ok(()))?;
    let undone = call(received, "plans.undo", json!({"workspace": workspace})).await?;
    received.reply(&format!("Undone: {}\n{}", text(&undone["undone"]["summary"]), text(&undone["plan"]["headline"])))
}

async fn list(received: &Received, render: fn(&Value) -> Vec<String>) -> Result<()> {
    let lines = render(&call(received, "tools.list", json!({"session_id": session(received)?.id})).await?);
    let text = if lines.is_empty() { "This session has no tools.".to_owned() } else { lines.join("\n") };
    received.finish(|tx| received.say(tx, Draft::markdown(text)))
}

fn tools(catalog: &Value) -> Vec<String> {
    let visible: Vec<_> = items(&catalog["tools"]).filter(|tool| tool["hidden"].is_null()).collect();
    let mut lines = Vec::new();
    for group in visible.chunk_by(|a, b| a["source"] == b["source"]) {
        lines.push(format!("\n**{}**", escaped(text(&group[0]["source"]))));
        for tool in group {
            let policy = ["risk", "approval_policy", "execution_policy"].map(|field| text(&tool[field])).join(", ");
            lines.push(format!("`{}`: {}", text(&tool["name"]), escaped(&policy)));
        }
    }
    lines
}

/// Only those in force: the names of the others, such as MCP servers, are not a shared chat's to know.
fn toolsets(catalog: &Value) -> Vec<String> {
    let line = |toolset: &Value| {
        let default = if toolset["default"] == true { " (default)" } else { "" };
        let tools = items(&toolset["tools"]).map(text).collect::<Vec<_>>().join(", ");
        format!("**{}**{default}: {}", escaped(text(&toolset["name"])), escaped(&tools))
    };
    items(&catalog["toolsets"]).filter(|toolset| toolset["selected"] == true).map(line).collect()
}

fn approvals(received: &Received) -> Result<()> {
    received.finish(|tx| {
        let pending = received.runtime.pending_approvals(tx, None)?;
        for approval in pending.iter().take(MOST_PRESENTED) {
            received
                .say(tx, notices::present(approval, &Session::load(tx, &approval.session_id)?, &received.address))?;
        }
        match pending.len() {
            0 => received.say(tx, Draft::plain("Nothing is waiting for you.")),
            count if count > MOST_PRESENTED => {
                received.say(tx, Draft::plain(&format!("{} more wait.", count - MOST_PRESENTED)))
            }
            _ => Ok(()),
        }
    })
}

fn open_group(received: &Received, open: bool) -> Result<()> {
    received.finish(|tx| {
        if people::set_group_open(tx, &received.address, open)? {
            let detail = json!({"group": received.address.chat().to_string(), "by": received.by()});
            received.runtime.audit(tx, crate::AUDIT_CATEGORY, if open { "opened" } else { "closed" }, None, detail)?;
        }
        let who = if open { "Everyone in this group" } else { "Only paired people" };
        received.say(tx, Draft::plain(&format!("{who} can talk to Anyy here.")))
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
