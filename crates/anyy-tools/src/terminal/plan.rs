//! The plans that a command can become.

use std::path::PathBuf;

use anyhow::Result;
use anyy_host::guard::Support;
use anyy_host::shell::{Ran, Trial};
use anyy_runtime::{Access, Call, Facts, Plan, blocking};
use serde::{Deserialize, Serialize};

/// What is left to do once a plan is allowed.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// Nothing but to give the result.
    Report {
        ran: Ran,
        note: Option<String>,
    },
    Run {
        directory: PathBuf,
        access: Access,
    },
}

/// What rules see of a command that is to run with at least `access`.
pub(super) fn facts(call: &Call, command: &str, access: Access) -> Facts {
    let access = Support::get().enforceable(access);
    Facts {
        command: Some(command.to_owned()),
        directory: call.session.cwd.clone(),
        access,
        confined: access < Access::Full,
        ..Facts::default()
    }
}

/// The plan of a command that has run and changed nothing.
pub(super) fn finished(mut outline: Plan, ran: Ran, note: Option<String>) -> Result<Plan> {
    outline.facts.harmless = true;
    outline.with_payload(Step::Report { ran, note })
}

/// The plan that follows from trying a command out.
pub(super) async fn after(call: &Call, command: &str, outline: Plan, trial: Trial) -> Result<Plan> {
    match trial {
        Trial::Done(ran) => finished(outline, ran, None),
        Trial::Failed(ran) => {
            let note = "It failed in a rehearsal, so none of its changes were applied. \
                        To keep them although it fails, call again with access=\"workspace\".";
            finished(outline, ran, Some(note.to_owned()))
        }
        Trial::Staged(ran, changes) => {
            let note = Some(format!("Applied {}.", anyy_text::counted(changes.changes().len(), "change")));
            let facts = Facts { rehearsed: true, ..facts(call, command, Access::Workspace) };
            Plan { facts, changes: Some(changes), ..Plan::default() }.with_payload(Step::Report { ran, note })
        }
        Trial::MustRun { need, reason, mut forecast } => {
            let access = need.as_ref().map_or(Access::Workspace, |need| need.access);
            let mut plan = to_run(call, command, access, false).await?;
            if let Some(need) = need {
                // Inside the workspace, only protected files take full access.
                if need.rehearsable && need.access == Access::Full {
                    plan.facts.needs_person = Some(format!("it tried to {}", need.attempt));
                }
                plan = plan.detail("It tried to", need.attempt);
            }
            plan.details.extend(reason.map(|reason| ("Runs for real because".to_owned(), reason)));
            for file in forecast.iter_mut().flat_map(|forecast| &mut forecast.files) {
                file.diff = call.settings.masker().mask(&file.diff).into_owned();
            }
            Ok(Plan { forecast, ..plan })
        }
    }
}

/// The plan to run a command for real.
pub(super) async fn to_run(call: &Call, command: &str, access: Access, background: bool) -> Result<Plan> {
    let mut plan = Plan { facts: facts(call, command, access), ..Plan::default() };
    let access = plan.facts.access;
    plan.facts.harmless = access == Access::Read;
    if background {
        plan = plan.detail("Runs", "in the background, until it ends or is stopped");
    }
    let obstacle = if !is_recorded(access, background) {
        Some("its changes cannot be told from others made while it runs".to_owned())
    } else if access == Access::Read || call.preauthorised(&plan)?.is_some() {
        None
    } else {
        // A person is about to read that it can be undone, so find out. The run then has little left to save.
        let recorder = call.recorder(command);
        blocking(move || recorder.checkpoint().map(drop)).await.err().map(|error| format!("{error:#}"))
    };
    const FILES: &str = "workspace files only, apart from ignored ones and .git";
    plan.undo = Some(match (access, obstacle) {
        (Access::Read, _) => "nothing to undo".to_owned(),
        (_, Some(obstacle)) => format!("cannot be undone: {obstacle}"),
        (Access::Workspace, None) => FILES.to_owned(),
        (Access::Network, None) => format!("{FILES}; not what it does over the network"),
        (Access::Full, None) => format!("{FILES}; not what it does anywhere else"),
    });
    plan.with_payload(Step::Run { directory: call.session.directory().to_owned(), access })
}

/// Whether a run's changes are recorded for undo. An unwatched job would get the blame for hours of other people's work.
pub(super) fn is_recorded(access: Access, background: bool) -> bool {
    !background || Support::get().observes_at(access)
}
