//! Finding out what a command would change, without letting it: first under the guard, then in a rehearsal.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use anyy_policy::{Access, PathClass};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::process::Shell;
use super::{Console, Ending, Ran, Request};
use crate::changes::{ChangeSet, Preview, Vault};
use crate::guard::{Guarded, Mode, Need, Support};
use crate::rehearsal::{Rehearsed, Stage};

/// What trying a command out showed. Nothing but its scratch directory has changed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Trial {
    /// It needed nothing more than to read, so this is its result.
    Done(Ran),
    /// It was rehearsed, and applying the changes is all that is left to do.
    Staged(Ran, ChangeSet),
    /// It failed in a rehearsal.
    Failed(Ran),
    /// It has to run for real.
    MustRun {
        /// The most that it was seen to need. `None` where attempts cannot be seen.
        need: Option<Need>,
        /// Why a rehearsal could not stand in for it.
        reason: Option<String>,
        /// What a rehearsal changed, as far as it got.
        forecast: Option<Preview>,
    },
}

/// Tries a command out. A rehearsal may take `patience`, and is staged in a new directory in `stages`.
pub async fn try_out(
    request: &Request,
    patience: Duration,
    stages: &Path,
    vault: &Arc<Vault>,
    console: &Console,
) -> Result<Trial> {
    if !Support::get().observes_at(Access::Read) {
        return by_its_text(request, console).await;
    }
    let started = Instant::now();
    let (command, shell) = Shell::prepare(request, console)?;
    let (ran, findings) = shell.follow(Guarded::start(command, &request.bounds, Mode::Probe)?, None).await?;
    let Some(need) = ran.lacked.clone().filter(|_| !console.is_stopped()) else { return Ok(Trial::Done(ran)) };
    spawn_blocking(move || findings.scratch.roll_back()).await?;
    console.clear();
    let reason = match () {
        () if !need.rehearsable => None,
        () if patience.is_zero() => Some("rehearsals are turned off".to_owned()),
        () if started.elapsed() > patience => Some(too_slow(patience)),
        () => match rehearse(request, &need, patience, stages, vault, console).await {
            Ok(trial) => return Ok(trial),
            Err(error) => Some(format!("{error:#}")),
        },
    };
    Ok(Trial::MustRun { need: Some(need), reason, forecast: None })
}

async fn rehearse(
    request: &Request,
    first: &Need,
    patience: Duration,
    stages: &Path,
    vault: &Arc<Vault>,
    console: &Console,
) -> Result<Trial> {
    let stage = Stage::new(stages, &request.bounds)?;
    let (command, shell) = Shell::prepare(request, console)?;
    let guarded = Guarded::start(command, &request.bounds, stage.mode())
        .map_err(|error| anyhow::anyhow!("no copy-on-write view can be made here ({error})"))?;
    let (ran, findings) = shell.follow(guarded, Some(patience)).await?;

    let (vault, workspace, first) = (vault.clone(), request.bounds.workspace.clone(), first.clone());
    let judge = move || {
        let reason = match (&ran.lacked, ran.ending) {
            (Some(_), _) => Some("it does more than change the workspace".to_owned()),
            (None, Ending::Stopped) => Some(too_slow(patience)),
            (None, Ending::Exit(0)) if ran.left_running => Some("it leaves processes running".to_owned()),
            (None, ending) if !ending.is_success() && findings.unfaithful.is_none() => {
                findings.scratch.roll_back();
                return Trial::Failed(Ran { moved_to: None, ..ran });
            }
            (None, _) => None,
        };
        let (reason, set) = match (reason, stage.read(&vault, &findings)) {
            (None, Ok(Rehearsed { set, unfaithful: None })) if set.is_empty() => return Trial::Done(ran),
            (None, Ok(Rehearsed { set, unfaithful: None })) => return Trial::Staged(ran, set),
            (reason, Ok(Rehearsed { set, unfaithful })) => (reason.or(unfaithful.map(|why| format!("it {why}"))), set),
            (reason, Err(error)) => (reason.or_else(|| Some(format!("{error:#}"))), ChangeSet::default()),
        };
        findings.scratch.roll_back();
        let forecast = (!set.is_empty()).then(|| vault.preview(&set, &workspace));
        vault.release(&set);
        // Of equal needs, the last one here is the most telling.
        let need = [Some(first), findings.protected, ran.lacked].into_iter().flatten().max_by_key(|need| need.access);
        Trial::MustRun { need, reason, forecast }
    };
    Ok(spawn_blocking(judge).await?)
}

fn too_slow(patience: Duration) -> String {
    format!("it takes longer than {patience:?}")
}

/// Where attempts cannot be seen, only a command that plainly reads is run.
async fn by_its_text(request: &Request, console: &Console) -> Result<Trial> {
    let access = Support::get().enforceable(Access::Read);
    if !anyy_policy::plainly_read_only(&request.command) || (access == Access::Full && may_meet_secrets(request)) {
        return Ok(Trial::MustRun { need: None, reason: None, forecast: None });
    }
    let ran = super::run(request, access, Box::new(|| ()), console).await?;
    Ok(Trial::Done(Ran { used_network: false, ..ran }))
}

/// For a command that names only places below its directory, and from which nothing is hidden.
fn may_meet_secrets(Request { command, directory, bounds }: &Request) -> bool {
    let classify = bounds.places.classifier();
    let leads_out = |word: &str| {
        let path = directory.join(word.trim_matches(['\'', '"'])).canonicalize();
        let is_outside = |path: &Path| word != "/dev/null" && !path.starts_with(&bounds.workspace);
        path.is_ok_and(|path| is_outside(&path) || classify(&path) == Some(PathClass::Secret))
    };
    let words = command.split(|c: char| c.is_whitespace() || ";|&<>()".contains(c));
    bounds.workspace_holds_secrets() || words.chain(["."]).any(leads_out)
}
