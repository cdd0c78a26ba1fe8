//! Chat channels, the outbox and the messaging toolset.
