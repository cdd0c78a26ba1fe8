//! `anyy` with no command: the terminal chat.

use std::process::ExitCode;

use anyhow::Result;
use anyy_protocol::Origin;

pub use super::run::SessionArgs as Args;
use crate::context::Context;

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    anyy_terminal::chat(&context.profile, args.choice(Origin::Cli)?).await
}
