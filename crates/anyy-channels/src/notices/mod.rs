//! Decides where notices, requests and a turn's answer go.

mod request;

use anyhow::Result;
use anyy_protocol::{Approval, TurnEnd, TurnStatus};
use anyy_runtime::{Audience, Notice, Notifier, Origin, Runtime, Session};
use anyy_store::Query;
pub use request::present;
use rusqlite::Connection;

use crate::address::Address;
use crate::chats;
use crate::document::escaped;
use crate::outbox::{self, Draft, terminal};
use crate::people::{self, Role};

/// How many of the pictures and recordings that a turn made are sent with its answer: the last ones.
const MOST_MEDIA: usize = 10;

pub struct Router;

impl Notifier for Router {
    fn notify(&self, runtime: &Runtime, tx: &Connection, notice: Notice) -> Result<String> {
        if let Some(id) = outbox::with_key(tx, notice.key.as_deref())? {
            return Ok(id);
        }
        let from = notice.session_id.as_ref().and_then(|id| Session::load(tx, id).ok());
        let chat = notice.address.as_deref().and_then(Address::parse);
        let chat = match chat {
            Some(chat) if may_read(runtime, tx, &chat, from.as_ref())? => Some(chat),
            _ => None,
        };
        let mut draft = Draft { key: notice.key, session_id: notice.session_id, ..Draft::markdown(notice.text) };
        draft.body.artifacts = notice.artifacts;
        match (notice.approval, chat) {
            (Some(approval), chat) => ask(runtime, tx, chat, &approval, draft),
            (None, Some(chat)) => send(runtime, tx, &chat, draft, from.as_ref()),
            (None, None) => {
                let to = usual_place(runtime, tx)?;
                show_too(runtime, tx, &to, &draft)?;
                send(runtime, tx, &to, draft, from.as_ref())
            }
        }
    }
}

/// Whether a notice may go to the chat that it names. That chat may since have been removed, or stopped being the
/// owner's.
fn may_read(runtime: &Runtime, db: &Connection, chat: &Address, from: Option<&Session>) -> Result<bool> {
    let role = people::role_at(db, chat)?;
    let is_private = from.is_some_and(|from| from.audience == Audience::Owner);
    let is_allowed = role == Some(Role::Owner) || !(is_private || people::was_unpaired(db, chat)?);
    Ok(is_allowed && runtime.config().channels.contains_key(&chat.channel))
}

/// The owner's chat that they wrote in last, of those that take notices; or else the terminal.
pub fn usual_place(runtime: &Runtime, db: &Connection) -> Result<Address> {
    let config = runtime.config();
    let takes_notices =
        |chat: &Address| config.channels.get(&chat.channel).is_some_and(|channel| channel.takes_notices());
    Ok(people::owner_chats(db)?.into_iter().find(takes_notices).unwrap_or_else(Address::terminal))
}

/// A terminal that is open shows what is sent to the owner's phone, as there is no telling which they are at.
fn show_too(runtime: &Runtime, tx: &Connection, to: &Address, draft: &Draft) -> Result<()> {
    if !to.is_terminal() && terminal::is_watched(runtime) {
        outbox::queue(runtime, tx, &Address::terminal(), Draft { key: None, ..draft.clone() })?;
    }
    Ok(())
}

/// Queues a message from a session, and lets the chat's own session know of it.
pub fn send(
    runtime: &Runtime,
    tx: &Connection,
    to: &Address,
    mut draft: Draft,
    from: Option<&Session>,
) -> Result<String> {
    if !to.is_terminal() {
        draft.body.for_owner = people::role_at(tx, to)? == Some(Role::Owner);
        chats::record_sent(runtime, tx, to, &draft.body.text, from)?;
    }
    outbox::queue(runtime, tx, to, draft)
}

/// Presents a request in the chat that it comes from, and to the owner if they may not be there.
fn ask(
    runtime: &Runtime,
    tx: &Connection,
    chat: Option<Address>,
    approval: &Approval,
    mut as_text: Draft,
) -> Result<String> {
    let (id, from) = (&approval.id, Session::load(tx, &approval.session_id)?);
    as_text.approval_id = Some(id.clone());
    as_text.body.text += &match approval.question {
        Some(_) => format!("\nanyy approvals answer {id} TEXT"),
        None => format!("\nanyy approvals approve {id} (or deny {id})"),
    };
    let with_buttons = |to: &Address| {
        let mut draft = Draft { key: as_text.key.clone(), ..present(approval, &from, to) };
        draft.body.for_owner = people::role_at(tx, to)? == Some(Role::Owner);
        anyhow::Ok(draft)
    };
    if let Some(chat) = &chat {
        let role = people::role_at(tx, chat)?;
        let has_owner = people::owner_chat_on(tx, &chat.channel)?.is_some();
        let can_answer = has_owner && role != Some(Role::Guest);
        if approval.question.is_some()
            || role == Some(Role::Owner)
            || (can_answer && chats::is_owner_present(tx, chat)?)
        {
            let mut draft = with_buttons(chat)?;
            if !can_answer {
                (draft.body.answers, draft.approval_id) = (Vec::new(), None);
            }
            return outbox::queue(runtime, tx, chat, draft);
        }
        let text = match has_owner {
            true => "That needs the owner's approval. They have been asked.",
            false => "That needs the owner's approval, and no owner is paired here. It waits for them.",
        };
        outbox::queue(runtime, tx, chat, Draft::plain(text))?;
    }
    let to = usual_place(runtime, tx)?;
    show_too(runtime, tx, &to, &as_text)?;
    let draft = if to.is_terminal() { as_text.clone() } else { with_buttons(&to)? };
    outbox::queue(runtime, tx, &to, draft)
}

/// Sends the end of a turn to its chat. What the model said between its calls stays in the session.
pub fn answer(runtime: &Runtime, tx: &Connection, session: &Session, end: &TurnEnd) -> Result<()> {
    let chat = session.address.as_deref().and_then(Address::parse).filter(|_| session.origin == Origin::Channel);
    let Some(chat) = chat else { return Ok(()) };
    let text = match end.status {
        TurnStatus::Waiting | TurnStatus::Cancelled => return Ok(()),
        TurnStatus::Completed => end.text.clone() + &still_waiting(runtime, tx, session)?,
        TurnStatus::Failed if session.audience == Audience::Shared => {
            "That did not work. The owner can see why.".into()
        }
        TurnStatus::Failed => format!("That did not work: {}", escaped(&runtime.settings().masker().mask(&end.text))),
    };
    let mut draft = Draft { session_id: Some(session.id.clone()), ..Draft::markdown(text) };
    draft.body.artifacts = unsent_media(runtime, tx, session, &end.artifacts)?;
    if draft.body.text.trim().is_empty() && draft.body.artifacts.is_empty() {
        return Ok(());
    }
    let to = if may_read(runtime, tx, &chat, Some(session))? {
        chat
    } else if session.audience == Audience::Owner {
        Address::terminal()
    } else {
        return Ok(());
    };
    // After `/new`, a background job still reports through the session that started it.
    send(runtime, tx, &to, draft, Some(session)).map(drop)
}

/// A reminder of the requests that the chat wrote past, since words approve nothing.
fn still_waiting(runtime: &Runtime, db: &Connection, session: &Session) -> Result<String> {
    let line = |approval: &Approval| {
        let summary = escaped(&anyy_text::one_line(&approval.plan.summary, 120));
        format!("\n\nStill waiting for approval: {summary} (`/approve {}`)", approval.id)
    };
    let pending = runtime.pending_approvals(db, Some(&session.id))?;
    Ok(pending.iter().filter(|approval| approval.question.is_none()).map(line).collect())
}

/// The turn's speech and pictures, but for those that the model sent by itself.
fn unsent_media(runtime: &Runtime, db: &Connection, session: &Session, made: &[String]) -> Result<Vec<String>> {
    let was_sent = "SELECT 1 FROM outbox, json_each(body, '$.artifacts') WHERE session_id = ? AND value = ?";
    let mut media = Vec::new();
    for id in made {
        let is_media = |kind: &str| kind.starts_with("audio/") || kind.starts_with("image/");
        if runtime.load_artifact(db, id).is_ok_and(|file| is_media(&file.media_type))
            && !db.any(was_sent, [&session.id, id])?
        {
            media.push(id.clone());
        }
    }
    Ok(media.split_off(media.len().saturating_sub(MOST_MEDIA)))
}
