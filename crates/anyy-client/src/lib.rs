//! A client of the gateway's RPC, which starts the gateway on demand.

mod connection;
mod launch;
mod presence;

pub use connection::{Client, Item, Stream};
pub use presence::Presence;

/// This process's environment, to send with a turn so that a fresh `PATH` or key takes effect.
pub fn environment() -> anyy_protocol::Env {
    let pairs = std::env::vars_os();
    pairs.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}
