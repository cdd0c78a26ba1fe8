//! The terminal chat, and the rendering of turns and plans.
