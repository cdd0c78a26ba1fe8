//! Model providers: wire formats, streaming and retries.
//!
//! [`complete`] sends a [`Transcript`] to an [`Endpoint`] and streams the reply. On the way out, `body` turns history
//! into a request in one of the `wire` formats. On the way back, `frames` splits bytes into events, the format reads
//! them into an `assembly`, and `failure` decides what an error means.

mod assembly;
mod attempt;
mod body;
mod complete;
pub mod discovery;
mod endpoint;
mod failure;
mod frames;
mod markup;
mod message;
pub mod ollama;
mod preset;
mod reply;
mod schema;
mod transcript;
mod wire;

pub use complete::{Request, complete};
pub use endpoint::Endpoint;
pub use message::{
    AssistantMessage, Block, Image, Message, Opaque, OpaqueCall, ToolCall, ToolResult, ToolSpec, UserMessage,
};
pub use preset::{PRESETS, Preset, Provider};
pub use reply::{Delta, ErrorKind, ModelError, Notice, Reply, Stop, Usage};
pub use schema::unusable_schema;
pub use transcript::{Transcript, estimate_tokens};
