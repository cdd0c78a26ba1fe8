//! Model providers: wire formats, streaming and retries.

mod message;
mod reply;

pub use message::{
    AssistantMessage, Block, Image, Message, Opaque, OpaqueCall, ToolCall, ToolResult, ToolSpec, UserMessage,
};
pub use reply::{Delta, ErrorKind, ModelError, Notice, Reply, Stop, Usage};
