//! The terminal chat, and the rendering of turns and plans.
//!
//! From the bottom up: `line` is styled text, `screen` draws it, `markdown`, `card` and `view` turn what the gateway
//! reports into lines, and `chat` joins them to the keyboard.

mod card;
mod chat;
mod editor;
mod follow;
mod line;
mod markdown;
mod screen;
mod subject;
mod table;
mod view;

pub use chat::chat;
pub use follow::Follower;
pub use subject::call_subject;
