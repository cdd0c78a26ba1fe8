//! A profile's paths, configuration and secrets.
//!
//! [`Profile`] says where things are, [`Config`] is `config.yaml` checked and typed, [`Live`] follows changes to it,
//! [`edit`] changes it, and [`Secrets`] resolves what it refers to.

mod blocks;
mod config;
mod dotenv;
pub mod edit;
mod error;
mod file;
mod live;
mod outline;
mod profile;
mod secrets;

pub use anyy_policy::Problem;
pub use blocks::*;
pub use config::Config;
pub use error::ConfigError;
pub use live::{Live, Snapshot};
pub use profile::Profile;
pub use secrets::{MissingVariable, Secrets, Template};
