//! The embedded web dashboard.

/// Registers this crate's features.
pub fn install(_builder: &mut anyy_runtime::Builder) {}

/// The routes under `/dashboard`.
pub fn router(_runtime: &anyy_runtime::Runtime, _token: std::sync::Arc<str>, _rpc: axum::Router) -> axum::Router {
    axum::Router::new()
}
