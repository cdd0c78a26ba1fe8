//! Model providers: wire formats, streaming and retries.
