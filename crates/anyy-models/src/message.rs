//! History in a form that belongs to no provider.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One entry of a conversation. The system text is not one: each request has exactly one, in first place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// From a person, or a labelled note from the runtime.
    User(UserMessage),
    /// From the model.
    Assistant(AssistantMessage),
    /// The outcome of a call.
    Tool(ToolResult),
}

impl Message {
    /// A user message without images.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(UserMessage { text: text.into(), images: Vec::new() })
    }

    /// The text of the message, whatever its role.
    pub fn text(&self) -> &str {
        match self {
            Self::User(message) => &message.text,
            Self::Assistant(message) => &message.text,
            Self::Tool(result) => &result.text,
        }
    }

    /// The images that the message carries.
    pub fn images(&self) -> &[Image] {
        match self {
            Self::User(message) => &message.images,
            Self::Assistant(_) => &[],
            Self::Tool(result) => &result.images,
        }
    }
}

/// Text and images for the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// An image file. It is read when a request is built; a placeholder stands in if that fails.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub path: PathBuf,
    /// Such as `image/png`.
    pub media_type: String,
}

/// What the model said and asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// A request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Anyy's own id. Providers' ids can be missing or repeated.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON. No arguments at all are `{}`.
    pub arguments: String,
    /// The reply ended inside the arguments. Such a call must not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
}

impl ToolCall {
    /// A call with a fresh id.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        // Nine letters and digits is the one form that every provider accepts; Mistral takes no other.
        let id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        Self { id, name: name.into(), arguments: arguments.into(), cut_off: false }
    }
}

/// Provider data that goes back, unchanged, only to the model that made it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    /// Provider and model, as [`crate::Endpoint::label`] gives them.
    pub model: String,
    /// Reasoning blocks or items, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// Members of the message itself, such as `reasoning_content`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub fields: Map<String, Value>,
    /// One entry for each call of the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<OpaqueCall>,
}

/// A reasoning block and its place in the reply. Signatures hold only while blocks keep their places.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// How many bytes of text came before it.
    pub after_text: usize,
    /// How many calls came before it.
    pub after_calls: usize,
    pub data: Value,
}

/// What the provider attached to one call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OpaqueCall {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// Gemini's `extra_content`, which holds its thought signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
}

/// The outcome of a call, as the model sees it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The [`ToolCall::id`] that this answers.
    pub call_id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

/// A tool as the model sees it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub schema: Value,
}
