//! The web, sessions, memory, tasks, automation and clarify toolsets and their commands, through the binary.

mod clarify;
mod jobs;
mod manuals;
mod memory;
mod outside;
mod schedules;
mod search;
mod service;
mod sessions;
mod site;
mod support;
mod tasks;
mod web;
