//! The web dashboard: static pages that are clients of the RPC, and the sign-in that guards their connection.
//!
//! The pages hold no data, so they are served to anyone. All that they show comes over `/dashboard/rpc`.

mod assets;
mod guard;
mod keys;
mod markdown;
mod permit;
mod sign_in;

use std::sync::Arc;

use anyy_runtime::{Builder, Runtime};
use axum::Router;
use axum::middleware::from_fn_with_state;
pub use permit::Permit;

/// Adds the methods that only the dashboard needs.
pub fn install(builder: &mut Builder) {
    builder.method("dashboard.code", sign_in::code).blocking_method("dashboard.markdown", markdown::render);
}

/// The routes under `/dashboard`. `rpc` serves `/rpc` to anyone, and must honour the [`Permit`] of a request.
pub fn router(runtime: &Runtime, token: Arc<str>, rpc: Router) -> Router {
    assets::router()
        .merge(sign_in::router(runtime, &token))
        .nest("/dashboard", rpc.route_layer(from_fn_with_state(runtime.clone(), sign_in::require_key)))
        .route_layer(from_fn_with_state(runtime.clone(), guard::check))
}
