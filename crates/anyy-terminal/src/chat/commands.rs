//! Slash commands and `!COMMAND`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use anyy_protocol::{CallRequest, Decision};
use anyy_text::{counted, one_line};
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::events::{items, text};
use super::footer::tokens;
use super::keys::KEYS;
use super::{Chat, completion};
use crate::line::{BOLD, CYAN, DIM, GREEN, PLAIN, line};
use crate::table::{glossary, grid};

pub struct Command {
    pub name: &'static str,
    arguments: &'static str,
    pub about: &'static str,
    run: for<'a> fn(&'a mut Chat, &'a str) -> LocalBoxFuture<'a, Result<()>>,
}

macro_rules! commands {
    ($($name:literal $arguments:literal $about:literal => |$chat:ident, $words:pat_param| $work:expr,)*) => {
        pub const COMMANDS: &[Command] = &[$(Command {
            name: $name,
            arguments: $arguments,
            about: $about,
            run: |$chat, $words| Box::pin(async move { $work }),
        },)*];
    };
}

commands! {
    "/help" "" "List commands and keys" => |chat, _| chat.help().await,
    "/new" "" "Start a new conversation" => |chat, _| chat.new_session().await,
    "/resume" "[NUMBER|ID]" "List earlier conversations, or go back to one" => |chat, words| chat.resume(words).await,
    "/model" "[NAME]" "List models, or switch this conversation to one" => |chat, words| chat.choose_model(words).await,
    "/retry" "" "Ask the model again" => |chat, _| chat.in_session("turn.retry").await,
    "/undo" "[PLAN]" "Take back the last change in this workspace" => |chat, words| chat.undo(words).await,
    "/compact" "" "Summarise the conversation to free context" => |chat, _| chat.in_session("sessions.compact").await,
    "/usage" "" "Show the tokens used" => |chat, _| chat.usage().await,
    "/attach" "FILE" "Attach a file to the next message" => |chat, words| chat.attach(words).await,
    "/approvals" "[ID]" "Show what is waiting for you, in any session" => |chat, words| chat.approvals(words).await,
    "/approve" "[ID]" "Approve a request once" => |chat, words| chat.decide_by_command(Decision::Approve, words).await,
    "/deny" "[ID] [REASON]" "Deny a request, and tell the model why" => |chat, words| chat.decide_by_command(Decision::Deny, words).await,
    "/tools" "[NAME]" "List the model's tools, or describe one" => |chat, words| chat.tools(words).await,
    "/toolsets" "" "List toolsets, why each is selected and what it costs" => |chat, _| chat.toolsets().await,
    "/call" "TOOL [JSON]" "Call a tool yourself" => |chat, words| chat.call_by_command(words).await,
    "/exit" "" "Leave" => |chat, _| { chat.done = true; Ok(()) },
}

impl Chat {
    /// Acts on a message or a command.
    pub(super) async fn submit(&mut self, typed: String) -> Result<()> {
        let typed = typed.trim();
        let (first, words) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let first = if first == "/quit" { "/exit" } else { first };
        if let Some(command) = COMMANDS.iter().find(|command| command.name == first) {
            self.view.user_message(typed);
            return (command.run)(self, words.trim()).await;
        }
        if let Some(command) = typed.strip_prefix('!') {
            return self.call("bash", json!({ "command": command.trim() })).await;
        }
        // A path such as /etc/hosts starts an ordinary message.
        let is_word = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
        if let Some(name) = first.strip_prefix('/').filter(is_word) {
            self.learn_skills().await;
            if self.vocabulary.skills.iter().all(|(skill, _)| skill != name) {
                self.editor.replace(typed);
                bail!("{first} is neither a command nor a skill. /help lists them.");
            }
        }
        if typed.is_empty() {
            return Ok(());
        }
        self.send(typed.to_owned()).await.inspect_err(|_| _ = self.editor.replace(typed))
    }

    /// Skills come and go while the chat is open.
    async fn learn_skills(&mut self) {
        let listing = self.link.call("skills.list", json!({ "workspace": self.session.workspace })).await;
        self.vocabulary.learn_skills(&listing.unwrap_or_default());
    }

    async fn help(&mut self) -> Result<()> {
        self.learn_skills().await;
        let entry = |name: &str, arguments: &str, about: &str| {
            (line(CYAN, name).with(DIM, &format!(" {arguments}")), line(PLAIN, about))
        };
        let mut entries: Vec<_> =
            COMMANDS.iter().map(|command| entry(command.name, command.arguments, command.about)).collect();
        entries.push(entry("!COMMAND", "", "Run a shell command yourself"));
        entries.extend(
            self.vocabulary
                .skills
                .iter()
                .map(|(name, about)| entry(&format!("/{name}"), "[TEXT]", &one_line(about, 90))),
        );
        entries.push(Default::default());
        entries.extend(KEYS.map(|(key, about)| (line(BOLD, key), line(PLAIN, about))));
        self.view.block(glossary(&entries, self.view.width()));
        Ok(())
    }

    async fn in_session(&mut self, method: &str) -> Result<()> {
        let session_id = self.session.session_id.clone().context("This conversation has not begun yet.")?;
        ensure!(self.working.is_none(), "A turn is under way. Ctrl-C stops it.");
        self.start(method, json!({ "session_id": session_id, "env": anyy_client::environment() })).await
    }

    async fn call_by_command(&mut self, words: &str) -> Result<()> {
        ensure!(!words.is_empty(), r#"Name a tool, as in /call read_file {{"path": "notes.txt"}}"#);
        let (name, arguments) = words.split_once(char::is_whitespace).unwrap_or((words, "{}"));
        self.call(name, serde_json::from_str(arguments).context("The arguments are not JSON")?).await
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Result<()> {
        let request = CallRequest {
            session: self.started_session().await?,
            name: name.to_owned(),
            arguments: Some(arguments),
            attended: self.view.screen.is_live(),
            env: Some(anyy_client::environment()),
            ..CallRequest::default()
        };
        self.start("tools.call", request).await
    }

    async fn attach(&mut self, words: &str) -> Result<()> {
        ensure!(!words.is_empty(), "Name a file, as in /attach photo.png");
        let resolve =
            |path: &str| completion::resolve(path, self.session.workspace.as_deref().unwrap_or(Path::new(".")));
        // A file that is dropped on a terminal arrives quoted for a shell.
        let paths = shlex::split(words).filter(|_| !resolve(words).exists()).unwrap_or_else(|| vec![words.to_owned()]);
        for path in paths.iter().map(|path| resolve(path)).collect::<Vec<_>>() {
            let artifact: Value =
                self.link.call("artifacts.add", json!({ "path": std::path::absolute(&path)? })).await?;
            self.attachments.push(text(&artifact["id"]).to_owned());
        }
        self.view.say(DIM, &format!("The next message will have {}.", counted(self.attachments.len(), "attachment")));
        Ok(())
    }

    async fn undo(&mut self, plan: &str) -> Result<()> {
        let params =
            if plan.is_empty() { json!({ "workspace": self.session.workspace }) } else { json!({ "id": plan }) };
        let outcome: Value = self.link.call("plans.undo", params).await?;
        self.view.say(GREEN, &format!("Undone: {}", text(&outcome["undone"]["headline"])));
        Ok(())
    }

    async fn usage(&mut self) -> Result<()> {
        let sessions: Value = self.link.call("usage.report", json!({ "by": "session", "days": 3650 })).await?;
        let ours = items(&sessions).iter().filter(|total| total["key"].as_str() == self.session.session_id.as_deref());
        let today: Value = self.link.call("usage.report", json!({ "by": "model", "days": 1 })).await?;
        let today = items(&today).iter().map(|total| (format!("Today, {}", text(&total["key"])), total));
        let mut rows = vec![["", "Requests", "Input", "Cached", "Output"].map(|title| line(BOLD, title)).to_vec()];
        for (label, total) in ours.map(|total| ("This conversation".to_owned(), total)).chain(today) {
            let [requests, input, cached, output] =
                ["requests", "input", "cache_read", "output"].map(|key| total[key].as_u64().unwrap_or(0));
            let cells = [
                label,
                requests.to_string(),
                tokens(input),
                format!("{}%", 100 * cached / input.max(1)),
                tokens(output),
            ];
            rows.push(cells.map(|cell| line(PLAIN, &cell)).to_vec());
        }
        match rows.len() {
            1 => self.view.say(DIM, "No tokens used today."),
            _ => self.view.block(grid(&rows, &[], self.view.width())),
        }
        if let Some((used, size)) = self.context {
            self.view.say(DIM, &format!("The context holds {} of {} tokens.", tokens(used), tokens(size)));
        }
        Ok(())
    }
}
