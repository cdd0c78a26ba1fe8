//! `anyy completions`: shell completions and manual pages, generated from the command line's own declaration.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::context::Context;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// Print completions for this shell
    shell: Option<Shell>,
    /// Print the manual page, or write one for every command into DIR
    #[arg(long, value_name = "DIR")]
    man: Option<Option<PathBuf>>,
}

pub async fn run(args: Args, _: &Context) -> Result<ExitCode> {
    // The generator panics if it cannot write, as when a pipe closes early.
    let mut text = Vec::new();
    match (args.shell, args.man.flatten()) {
        (Some(shell), _) => clap_complete::generate(shell, &mut Cli::command(), "anyy", &mut text),
        (None, None) => clap_mangen::Man::new(Cli::command()).render(&mut text)?,
        (None, Some(directory)) => std::fs::create_dir_all(&directory)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &directory))
            .with_context(|| format!("cannot write to {}", directory.display()))?,
    }
    std::io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}
