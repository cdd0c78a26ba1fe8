//! Cutting, decoding and neutralising text.
