//! Turns a chat message into a session's input.

use std::time::Duration;

use anyhow::{Result, anyhow};
use anyy_net::Backoff;
use anyy_runtime::{Author, Input, ToolsetList, TurnOptions, blocking};
use anyy_text::one_line;

use super::{Received, typing};
use crate::adapter::{Adapter, Fault, RemoteFile, Written};
use crate::chats;
use crate::outbox::Draft;

const MOST_FILES: usize = 20;
/// With waits that double from a quarter of a second, about a minute of trying.
const DOWNLOAD_ATTEMPTS: u32 = 9;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_QUOTE: usize = 20_000;

pub async fn submit(received: &Received, adapter: &dyn Adapter, written: Written) -> Result<()> {
    let (mut attachments, mut problems) = (Vec::new(), Vec::new());
    for file in written.files.iter().take(MOST_FILES) {
        match fetch(received, adapter, file).await {
            Ok(id) => attachments.push(id),
            Err(error) => problems.push(format!("{} could not be received: {error:#}", one_line(&file.name, 80))),
        }
    }
    if written.files.len() > MOST_FILES {
        problems.push(format!("Only the first {MOST_FILES} files of a message are received."));
    }
    let Received { runtime, address, .. } = received;
    let has_own_content = !written.text.is_empty() || !attachments.is_empty();
    if !has_own_content && written.quoted.is_none() {
        problems
            .extend(problems.is_empty().then(|| "There was no text or file in that. /help lists the commands.".into()));
        return received.reply(&problems.join("\n"));
    }
    let session_id = received.finish(|tx| {
        let session = chats::session(runtime, tx, address)?;
        chats::record_speaker(tx, address, received.is_owner)?;
        let own = session.toolsets.clone().unwrap_or_else(ToolsetList::defaults);
        let toolsets = written.toolsets.map(|wanted| own.narrow(&wanted.into_iter().collect()));
        let mut inputs = Vec::new();
        if !problems.is_empty() {
            received.say(tx, Draft::plain(&problems.join("\n")))?;
            inputs.push(Input::note("A file that came with the next message could not be received."));
        }
        // A quotation travels apart from the message, so that another's words never count as the owner's.
        inputs.extend(written.quoted.map(|quoted| Input {
            author: if quoted.foreign { Author::Guest } else { Author::Model },
            text: format!("[Quoted or forwarded]\n{}", anyy_text::ellipsis(&quoted.text, LONGEST_QUOTE)),
            outside: quoted.foreign.then(|| "a quoted message".to_owned()),
            ..Input::default()
        }));
        let name = one_line(&received.sender.name.replace(['[', ']'], ""), 60);
        let (author, text) = match received.is_owner {
            true => (Author::Owner, written.text),
            false => (Author::Guest, format!("[{name}] {}", written.text)),
        };
        inputs.extend(has_own_content.then(|| Input { author, text, attachments, ..Input::default() }));
        if let Some(last) = inputs.last_mut() {
            last.turn = Some(TurnOptions { toolsets, resumes: true, ..TurnOptions::default() });
        }
        inputs.into_iter().try_for_each(|input| runtime.submit(tx, &session.id, input).map(drop))?;
        Ok(session.id)
    })?;
    typing::show(runtime, address.clone(), session_id);
    Ok(())
}

/// Downloads an attachment, and returns its artifact's id.
async fn fetch(received: &Received, adapter: &dyn Adapter, file: &RemoteFile) -> Result<String> {
    let mut backoff = Backoff::new(Duration::from_millis(250), LONGEST_WAIT);
    let mut attempts = 1;
    let bytes = loop {
        let wait = match adapter.download(file).await {
            Ok(bytes) => break bytes,
            Err(Fault::Limited(wait)) if attempts < DOWNLOAD_ATTEMPTS => wait.min(LONGEST_WAIT),
            Err(Fault::Unavailable(_)) if attempts < DOWNLOAD_ATTEMPTS => backoff.next_delay(),
            Err(fault) => return Err(anyhow!(fault)),
        };
        attempts += 1;
        tokio::time::sleep(wait).await;
    };
    let (runtime, name) = (received.runtime.clone(), file.name.clone());
    blocking(move || Ok(runtime.add_artifact(None, &name, None, &bytes)?.id)).await
}
