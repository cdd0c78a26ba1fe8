//! The web toolset: search, fetch and extraction.
