//! The terminal chat, through a pseudo-terminal whose output an emulator draws.

mod approvals;
mod chat;
mod commands;
mod window;
