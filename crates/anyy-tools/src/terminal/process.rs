//! `process`: looking after background jobs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_runtime::{Access, Call, Facts, Governance, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::jobs::{self, Job, Part};
use super::show_progress;

const USUAL_WAIT_SECONDS: u64 = 60;
/// How long `write` waits for the job to answer, and then for the rest of its answer.
const ANSWER_WAIT: Duration = Duration::from_millis(500);
const ANSWER_REST: Duration = Duration::from_millis(50);

pub(super) struct Process;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Poll,
    Log,
    Wait,
    Write,
    Kill,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    action: Action,
    id: Option<String>,
    /// Line to write; empty closes stdin
    input: Option<String>,
    /// Longest wait
    seconds: Option<u64>,
}

impl Args {
    fn id(&self) -> Result<&str> {
        self.id.as_deref().map(str::trim).ok_or_else(|| invalid("this action needs the `id` of a job"))
    }

    /// The job to write to, and what to write.
    fn writing(&self, call: &Call) -> Result<(Arc<Job>, &str)> {
        let input = self.input.as_deref().ok_or_else(|| invalid("write needs `input`"))?;
        let id = self.id()?;
        Ok((jobs::find(call, id)?.with_context(|| format!("Job {id} has ended, so nothing was written."))?, input))
    }
}

#[async_trait]
impl Tool for Process {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Manage background bash jobs. poll gives new output, log all of it.";
        Spec::new("process", "terminal", description, Governance::AUDITED.timeout_ms(600_000))
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        if args.action != Action::Write {
            return Ok(Plan::default());
        }
        let (job, input) = args.writing(call)?;
        let facts = Facts {
            // The job may be a shell, so rules and grants have to allow both it and its input.
            command: Some(format!("{}\n{input}", job.command)),
            access: job.access,
            confined: job.access < Access::Full,
            harmless: job.access == Access::Read,
            ..Facts::default()
        };
        let summary =
            format!("Type into job {}: {}", args.id()?, if input.is_empty() { "end of input" } else { input });
        let undo = Some("only together with the job's other changes, after its end".to_owned());
        Ok(Plan { facts, undo, governed_like: Some("bash".to_owned()), ..Plan::new(summary) })
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        match args.action {
            Action::List => {
                let lines = jobs::list(call)?;
                return Ok(Output::text(if lines.is_empty() {
                    "There are no jobs.".to_owned()
                } else {
                    lines.join("\n")
                }));
            }
            Action::Log => return jobs::output(call, args.id()?, Part::Whole),
            Action::Poll => {}
            Action::Wait => {
                if let Some(job) = jobs::find(call, args.id()?)? {
                    // A wait that is too long still ends with the job's output, not with a timeout.
                    let longest = Duration::from_millis(call.tool.timeout_ms).mul_f64(0.9);
                    let wait = Duration::from_secs(args.seconds.unwrap_or(USUAL_WAIT_SECONDS)).min(longest);
                    tokio::select! {
                        never = show_progress(call, &job.console) => match never {},
                        _ = tokio::time::timeout(wait, job.ended()) => {}
                    }
                }
            }
            Action::Write => {
                let (job, input) = args.writing(call)?;
                write(&job, input)
                    .await
                    .with_context(|| format!("Cannot write to job {}", args.id.as_deref().unwrap_or_default()))?;
            }
            Action::Kill => {
                if let Some(job) = jobs::find(call, args.id()?)? {
                    tokio::join!(biased; job.ended(), async { job.console.stop() });
                }
            }
        }
        jobs::output(call, args.id()?, Part::Unread)
    }
}

async fn write(job: &Job, input: &str) -> Result<()> {
    let mut printed = job.console.printed();
    match input {
        "" => job.console.close_input().await,
        line if line.ends_with('\n') => job.console.write(line.as_bytes()).await?,
        line => job.console.write(format!("{line}\n").as_bytes()).await?,
    }
    let answer = async {
        let _ = tokio::time::timeout(ANSWER_WAIT, printed.changed()).await;
        tokio::time::sleep(ANSWER_REST).await;
    };
    tokio::select! {
        () = answer => {}
        () = job.ended() => {}
    }
    Ok(())
}
