//! The process that owns a profile: RPC and wiring.
