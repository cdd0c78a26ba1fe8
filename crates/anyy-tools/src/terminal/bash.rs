//! `bash`: one command line, asked about only if it changes something.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, anyhow};
use anyy_host::guard::Support;
use anyy_host::shell::{self, Console, Ending, Request, STAGES, Trial};
use anyy_policy::plainly_read_only;
use anyy_runtime::{Access, Call, Governance, Output, Plan, Risk, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::plan::{self, Step};
use super::report::{Report, run_recorded};
use super::{jobs, show_progress, surroundings};

/// Linux passes no longer argument to a program than 128 KiB.
const LONGEST_COMMAND: usize = 130_000;

pub(super) struct Bash;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    command: String,
    /// For servers and long jobs; see process
    #[serde(default)]
    background: bool,
    /// Omit unless it was refused or listens on a port (network)
    access: Option<Access>,
}

#[async_trait]
impl Tool for Bash {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Run a bash command. No terminal or stdin. The directory persists, variables do not. \
                           Put temporary files in $TMPDIR.";
        let governance = Governance::CHANGE_PLAN.risk(Risk::Dangerous).timeout_ms(600_000);
        Spec { probes: true, winds_down: true, ..Spec::new("bash", "terminal", description, governance) }
    }

    fn outline(&self, call: &Call, Args { command, access, .. }: &Args) -> Result<Plan> {
        if command.trim().is_empty() {
            return Err(invalid("`command` is empty"));
        }
        if command.contains('\0') {
            return Err(invalid("`command` holds a NUL character. Use printf '\\0' to write one"));
        }
        if command.len() > LONGEST_COMMAND {
            return Err(invalid(format!(
                "`command` is longer than {LONGEST_COMMAND} bytes. Put it in a file and run that"
            )));
        }
        if let Some(mask) =
            command.contains(anyy_text::MASK_PREFIX).then(|| call.settings.masker().find_mask(command)).flatten()
        {
            return Err(invalid(format!("`command` holds {mask}, which only stands for a secret in results")));
        }
        Ok(Plan { facts: plan::facts(call, command, access.unwrap_or_default()), ..Plan::default() })
    }

    async fn prepare(&self, call: &Call, args: &Args, outline: Plan) -> Result<Plan> {
        let Args { command, background, access } = args;
        let may_probe = call.may_probe() && access.is_none() && !background;
        let mut request = surroundings::request(call, command, call.session.directory())?;
        if call.session.cwd.is_some() && request.directory_is_gone() {
            // It was meant for another directory, so it may look around in the workspace but change nothing.
            let lost = std::mem::replace(&mut request.directory, call.session.workspace.clone());
            if may_probe && let Trial::Done(mut ran) = try_out(call, &request, Duration::ZERO).await? {
                ran.moved_to.get_or_insert(request.directory);
                return plan::finished(outline, ran, Some(format!("The directory {} is gone.", lost.display())));
            }
            return Err(leave(call, &lost));
        }

        let access = match *access {
            Some(named) => Some(named),
            None => match call.preauthorised(&outline)?.filter(|&given| given > Access::Read) {
                // Reading needs none of what was granted, and runs beside other reads.
                Some(_) if may_probe && plainly_read_only(command) => None,
                Some(given) if Support::get().enforceable(given) == given => Some(given),
                // Where `network` cannot be enforced, a grant of it must not grow into `full`.
                Some(_) => Some(Access::Workspace),
                None if may_probe => None,
                None => Some(if plainly_read_only(command) { Access::Read } else { Access::Workspace }),
            },
        };
        if let Some(access) = access {
            return plan::to_run(call, command, access, *background).await;
        }
        match try_out(call, &request, Duration::from_millis(call.settings.config.terminal.rehearsal_ms)).await? {
            Trial::Done(ran) if ran.ending == Ending::Stopped => Ok(Plan { partial: Some(ran.output), ..outline }),
            trial => plan::after(call, command, outline, trial).await,
        }
    }

    async fn run(&self, call: &Call, args: Args, mut plan: Plan) -> Result<Output> {
        let (ran, report) = match plan.take_payload()? {
            Step::Report { ran, note } => {
                let report = Report::of(&ran, plan.facts.access, note);
                (ran, report)
            }
            Step::Run { directory, access } => {
                let request = surroundings::request(call, &args.command, &directory)?;
                if request.directory_is_gone() {
                    return Err(leave(call, &directory));
                }
                let recorder = plan::is_recorded(access, args.background).then(|| call.recorder(&args.command));
                if args.background {
                    return jobs::start(call, request, access, recorder).await;
                }
                let console = Console::default();
                attend(call, &console, run_recorded(&request, access, recorder, &console)).await?
            }
        };
        let mut output = report.after(ran.output);
        if let Some(directory) = ran.moved_to {
            call.set_cwd(Some(&directory))?;
            super::report::append(&mut output.text, &format!("Now in {}", directory.display()));
        }
        Ok(output)
    }
}

/// Moves the shell out of a directory that is gone, and says so.
fn leave(call: &Call, lost: &Path) -> anyhow::Error {
    let is_there = call.session.cwd.as_deref() == Some(lost);
    let now = if is_there { &call.session.workspace } else { call.session.directory() };
    call.set_cwd(Some(now)).err().unwrap_or_else(|| {
        anyhow!(
            "The directory {} is gone, so the command was not run. The shell is in {}.",
            lost.display(),
            now.display()
        )
    })
}

/// For each session, the queue of its commands that use the scratch directory.
#[derive(Default)]
struct ScratchQueues(parking_lot::Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl ScratchQueues {
    fn of(&self, session_id: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(session_id).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(session_id.to_owned(), Arc::downgrade(&queue));
        queue
    }
}

async fn try_out(call: &Call, request: &Request, patience: Duration) -> Result<Trial> {
    // The commands of one reply are tried together, but one may read what an earlier one wrote to `$TMPDIR`.
    let _turn = match request.command.contains("TMPDIR") {
        true => Some(call.runtime.state::<ScratchQueues>().of(&call.session.id).lock_owned().await),
        false => None,
    };
    let (console, stages) = (Console::default(), call.runtime.profile().dir().join(STAGES));
    attend(call, &console, shell::try_out(request, patience, &stages, call.runtime.vault(), &console)).await
}

/// Waits for a command, showing its progress, and stops it when the call is stopped.
async fn attend<T>(call: &Call, console: &Console, command: impl Future<Output = T>) -> T {
    let stop = async {
        call.stopped().await;
        console.stop();
        std::future::pending::<std::convert::Infallible>().await
    };
    tokio::select! {
        biased;
        never = show_progress(call, console) => match never {},
        never = stop => match never {},
        result = command => result,
    }
}
