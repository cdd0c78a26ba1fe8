//! Toolset selection, tool descriptors and the allow, ask or deny decision.
