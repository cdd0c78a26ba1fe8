//! The terminal chat, and the rendering of turns and plans.

mod follow;

pub use follow::Follower;
