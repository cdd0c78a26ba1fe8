//! The HTTP, TLS and WebSocket clients, and the rules on addresses.
