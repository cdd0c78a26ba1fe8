//! Reading a Chat Completions request.

use anyhow::Result;
use anyy_runtime::invalid;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

/// The members that matter. Sampling settings and the client's own `tools` are ignored.
#[derive(Deserialize)]
struct Body {
    messages: Vec<Message>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    n: Option<u32>,
    #[serde(default)]
    tool_choice: Value,
    #[serde(default)]
    response_format: Value,
    user: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct StreamOptions {
    #[serde(default)]
    pub include_usage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub role: Role,
    /// A string, a list of parts, or null.
    #[serde(default)]
    content: Value,
}

/// A file that came inside a message.
pub(super) struct File {
    pub name: String,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn text(&self) -> String {
        let texts = self.parts().iter().filter_map(|part| part["text"].as_str());
        self.content.as_str().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
    }

    fn parts(&self) -> &[Value] {
        self.content.as_array().map_or(&[], Vec::as_slice)
    }

    /// The parts that are not text.
    pub fn attachments(&self) -> impl Iterator<Item = &Value> {
        self.parts().iter().filter(|part| !part["text"].is_string())
    }

    pub fn files(&self) -> Result<Vec<File>> {
        self.attachments().map(file).collect()
    }
}

fn file(part: &Value) -> Result<File> {
    let (name, data) = match part["type"].as_str() {
        Some("image_url") => ("image", &part["image_url"]["url"]),
        Some("input_audio") => ("audio", &part["input_audio"]["data"]),
        Some("file") => (part["file"]["filename"].as_str().unwrap_or("file"), &part["file"]["file_data"]),
        _ => return Err(invalid("a content part must be text, image_url, input_audio or file")),
    };
    let not_inline =
        || invalid("an attachment must be sent in base64, as a data: URL. Anyy fetches no address for one");
    let data = data.as_str().ok_or_else(not_inline)?;
    let (media_type, data) = match data.strip_prefix("data:").and_then(|url| url.split_once(";base64,")) {
        Some((media_type, data)) => (Some(media_type.to_owned()), data),
        None => (None, data),
    };
    Ok(File { name: name.to_owned(), media_type, bytes: BASE64_STANDARD.decode(data).map_err(|_| not_inline())? })
}

/// A request that can be served.
pub(super) struct Chat {
    /// The system messages.
    pub instructions: String,
    /// All that was said before the latest message.
    pub earlier: Vec<Message>,
    pub latest: Message,
    /// The client's name for its user.
    pub user: String,
    pub without_tools: bool,
    pub streaming: Option<StreamOptions>,
}

impl Chat {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let body: Body = serde_json::from_str(&anyy_text::decode(body)).map_err(|error| {
            invalid(format!("this is not a chat completion request: {}", anyy_text::ellipsis(&error.to_string(), 300)))
        })?;
        let is_one_of = |value: &Value, words: &[&str]| value.is_null() || words.iter().any(|word| value == word);
        let is_content = |content: &Value| content.is_null() || content.is_string() || content.is_array();
        let refusals = [
            (body.n.is_none_or(|n| n == 1), "`n` must be 1: a turn has effects, so it runs once"),
            (
                is_one_of(&body.tool_choice, &["auto", "none"]),
                "`tool_choice` must be auto or none: Anyy runs its own tools, and never calls the client's",
            ),
            (is_one_of(&body.response_format["type"], &["text"]), "`response_format` must be text"),
            (
                body.messages.iter().all(|message| is_content(&message.content)),
                "a message's `content` must be a string or a list of parts",
            ),
        ];
        if let Some((_, why)) = refusals.iter().find(|(holds, _)| !holds) {
            return Err(invalid(*why));
        }

        let (system, mut earlier): (Vec<_>, Vec<_>) =
            body.messages.into_iter().partition(|message| message.role == Role::System);
        let latest = earlier.pop().filter(|message| message.role == Role::User);
        let latest = latest.ok_or_else(|| invalid("`messages` must end with one from the user"))?;
        if latest.text().trim().is_empty() && latest.attachments().next().is_none() {
            return Err(invalid("the last message is empty"));
        }
        Ok(Self {
            instructions: system.iter().map(Message::text).collect::<Vec<_>>().join("\n\n").trim().to_owned(),
            earlier,
            latest,
            user: body.user.unwrap_or_default(),
            without_tools: body.tool_choice == "none",
            streaming: (body.stream == Some(true)).then(|| body.stream_options.unwrap_or_default()),
        })
    }
}
