//! What a platform has to provide. Pairing, routing, splitting, retries and receipts are not its concern.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::document::Document;

/// The largest file that is taken from a chat. Telegram gives bots no more.
pub const LARGEST_DOWNLOAD: usize = 20 * 1024 * 1024;

/// A chat, or a thread in one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub chat: String,
    pub thread: Option<String>,
}

/// A person as the platform knows them. Only the id proves anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: String,
    pub name: String,
}

/// Something that a person did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incoming {
    /// The same each time that the platform delivers this again.
    pub key: String,
    pub place: Place,
    pub sender: Sender,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Wrote(Written),
    /// Tapped the [`Button`] with this data.
    Tapped(String),
}

/// A message to Anyy, or in a group that it is in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Written {
    /// Without the mention of the bot.
    pub text: String,
    /// Whether the platform says that nobody but the sender and the bot is in the chat.
    pub direct: bool,
    /// Whether it mentions the bot or replies to it.
    pub mentioned: bool,
    /// The message that it replies to or forwards.
    pub quoted: Option<Quoted>,
    pub files: Vec<RemoteFile>,
    /// Narrows the turn's toolsets.
    pub toolsets: Option<Vec<String>>,
    /// Where the chat's history goes on after this message, on platforms whose history the adapter reads.
    pub position: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quoted {
    pub text: String,
    /// Whether someone other than the sender or the bot wrote it.
    pub foreign: bool,
}

/// An attachment that has not been downloaded yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteFile {
    pub name: String,
    /// Whatever [`Adapter::download`] needs.
    pub handle: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Button {
    /// At most [`Button::LONGEST_LABEL`] characters.
    pub label: String,
    /// At most 64 bytes.
    pub data: String,
}

impl Button {
    /// Within every platform's limit even if each character counts twice.
    pub const LONGEST_LABEL: usize = 36;
}

/// One message of text, within the platform's limits.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub document: &'a Document,
    pub buttons: &'a [Button],
    /// Use no markup: the platform rejected it.
    pub plain: bool,
}

/// A file to send.
pub struct Upload {
    pub name: String,
    pub media_type: String,
    pub bytes: Bytes,
    /// Send it as a document: the platform rejected it as a photo or a voice note.
    pub plain: bool,
}

/// Why a request to a platform failed, by what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// Try again after this long.
    #[error("rate limited for {:.1} s", .0.as_secs_f64())]
    Limited(Duration),
    /// Try again soon.
    #[error("{0}")]
    Unavailable(String),
    /// Nothing will work until the owner mends the credentials or the app's settings.
    #[error("{0}")]
    Unauthorized(String),
    /// The chat now has this id.
    #[error("the chat has moved to {0}")]
    Moved(String),
    /// This request will never work.
    #[error("{0}")]
    Rejected(String),
}

/// What the shared side offers to an adapter that is listening.
pub trait Link: Send + Sync {
    /// Stores `incoming` durably, unless it is a duplicate or none of Anyy's business. Acknowledge it to the
    /// platform only after this returns. The result is a notice for the sender alone, to a tap that was refused.
    fn accept(&self, incoming: Incoming) -> Result<Option<String>, Fault>;

    /// Records that the platform has just shown that it is delivering.
    fn heard(&self);

    /// Records that an adapter which keeps no connection is ready, and its address if it receives at all.
    fn listening(&self, address: Option<String>);

    /// What [`Link::save_cursor`] last stored, in this process or an earlier one.
    fn cursor(&self) -> Result<Option<String>, Fault>;

    fn save_cursor(&self, cursor: Option<String>) -> Result<(), Fault>;

    /// Each paired person's direct chat, with the [`Written::position`] of its last stored message.
    fn positions(&self) -> Result<Vec<(String, String)>, Fault>;
}

/// One bot on one platform.
#[async_trait]
pub trait Adapter: Send + Sync {
    /// Checks the credentials, and returns the bot's name.
    async fn identify(&self) -> Result<String, Fault>;

    /// Receives over one connection until it ends. `Ok` means that the platform asked for a new one.
    async fn listen(&self, link: Arc<dyn Link>) -> Result<(), Fault>;

    /// Whether `document` goes in one message, both with its markup and as plain text.
    fn fits(&self, document: &Document) -> bool;

    /// The messages that `markdown` is sent as.
    fn parts(&self, markdown: &str) -> Vec<Document> {
        Document::from_markdown(markdown).split(|part| self.fits(part))
    }

    /// Sends a message and returns the platform's id for it. `nonce` (25 characters at most) is the same on every
    /// attempt, for platforms that can recognise a repeat.
    async fn send_text(&self, to: &Place, nonce: &str, text: Text<'_>) -> Result<String, Fault>;

    /// Like [`Adapter::send_text`], for a file.
    async fn send_file(&self, to: &Place, nonce: &str, file: &Upload) -> Result<String, Fault>;

    /// Takes the buttons off a message that was sent with `document`.
    async fn remove_buttons(&self, at: &Place, message_id: &str, document: &Document) -> Result<(), Fault>;

    /// Shows for a few seconds that Anyy is working, on platforms that can.
    async fn typing(&self, _at: &Place) -> Result<(), Fault> {
        Ok(())
    }

    /// At most [`LARGEST_DOWNLOAD`] bytes.
    async fn download(&self, file: &RemoteFile) -> Result<Bytes, Fault>;
}
