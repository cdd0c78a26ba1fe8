//! A call whose tool runs on the session's host, as the gateway's call path sees it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use anyy_policy::{Access, Facts, Risk};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::link::{self, Lost};
use super::wire::{Errand, Finished, Phase, Task};
use crate::tool::Invocation;
use crate::{Blocked, Call, Output, Plan, Session, Status, blocking, invalid, unavailable};

/// How long a host gets to wind a call down. The call path allows a little more.
const WIND_DOWN: Duration = Duration::from_secs(4);

struct Remote {
    host: String,
    arguments: Value,
}

/// The invocation that serves a call: `local`, unless the call belongs on a host.
pub(crate) fn route(call: &Call, arguments: &Value, local: Box<dyn Invocation>) -> Box<dyn Invocation> {
    match &call.session.host {
        Some(host) if super::is_hosted(&call.tool) && !reads_a_result(call, arguments) => {
            Box::new(Remote { host: host.clone(), arguments: arguments.clone() })
        }
        _ => local,
    }
}

/// Long results and artifacts are kept by the gateway, and the model is told their paths here.
fn reads_a_result(call: &Call, arguments: &Value) -> bool {
    let path = arguments["path"].as_str().map(Path::new).filter(|path| path.is_absolute());
    let Some(path) = path.filter(|_| call.tool.risk == Risk::Read).and_then(|path| path.canonicalize().ok()) else {
        return false;
    };
    let kept = crate::call::result_directories(&call.runtime, &call.settings).into_iter();
    let mut kept = kept.chain([call.runtime.profile().dir().join("artifacts")]);
    kept.any(|directory| directory.canonicalize().is_ok_and(|directory| path.starts_with(directory)))
}

impl Remote {
    async fn ask<T: DeserializeOwned>(&self, call: &Call, phase: Phase, preauthorised: Option<Access>) -> Result<T> {
        let Call { runtime, settings, session, .. } = call;
        let link = tokio::select! {
            link = super::connect(runtime, settings, &self.host, Some(session)) => link?,
            () = call.stopped() => return Err(Blocked { status: Status::Cancelled, message: "the turn was stopped.".into() }.into()),
        };
        let mut tool = anyy_policy::Descriptor { input_schema: Value::Null, ..(*call.tool).clone() };
        tool.output_budget.visible_chars = call.visible_chars();
        let errand = Errand {
            call_id: call.id.clone(),
            plan_id: call.plan_id.clone(),
            tool,
            arguments: self.arguments.clone(),
            session: Session { title: String::new(), address: None, outside: None, ..Session::clone(session) },
            workspace: super::workspace_of(settings, session),
            may_probe: call.may_probe(),
            preauthorised,
        };
        let pending = link.ask(super::request(runtime, settings, Task::Call(Box::new(errand), phase)))?;
        let silent = async {
            // The call path times the later phases, but not an outline, which is usually instant.
            let _ = tokio::time::timeout(Duration::from_millis(call.tool.timeout_ms) + WIND_DOWN, call.stopped()).await;
            pending.stop();
            tokio::time::sleep(WIND_DOWN).await;
        };
        tokio::select! {
            reply = pending.reply(|text| call.progress(text)) => reply,
            () = silent => {
                link.close();
                Err(Lost::silent(&self.host).into())
            }
        }
    }

    /// Asks for a plan, and keeps only what a host can know of.
    async fn plan(&self, call: &Call, phase: Phase, preauthorised: Option<Access>) -> Result<Plan> {
        let plan: Plan = self.ask(call, phase, preauthorised).await.map_err(harmless_loss)?;
        plan.site.as_ref().context("the host did not say where its plan was made")?;
        if plan.partial.is_some() && !call.stop_token().is_cancelled() {
            return Err(unavailable(format!("the host {} stopped it. Nothing was changed.", self.host)));
        }
        let facts = Facts { hosts: Vec::new(), grant_key: None, session_key: false, ..plan.facts };
        Ok(Plan { facts, urls: Vec::new(), question: None, ..plan })
    }
}

fn harmless_loss(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Lost>() { unavailable(format!("{error}. Nothing was changed.")) } else { error }
}

#[async_trait]
impl Invocation for Remote {
    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    async fn outline(&self, call: &Call) -> Result<Plan> {
        // The host is told none of the gateway's secrets, so it cannot know their masks.
        let command = self.arguments["command"].as_str().filter(|command| command.contains(anyy_text::MASK_PREFIX));
        if let Some(mask) = command.and_then(|command| call.settings.masker().find_mask(command)) {
            return Err(invalid(format!("`command` holds {mask}, which only stands for a secret in results")));
        }
        self.plan(call, Phase::Outline, None).await
    }

    async fn prepare(&self, call: &Call, outline: Plan) -> Result<Plan> {
        let given = if outline.facts.command.is_some() { call.preauthorised(&outline)? } else { None };
        self.plan(call, Phase::Prepare(Box::new(outline)), given).await
    }

    async fn run(self: Box<Self>, call: &Call, plan: Plan) -> Result<Output> {
        let only_reads = call.tool.risk == Risk::Read || plan.facts.harmless;
        match self.ask(call, Phase::Run(Box::new(plan)), None).await {
            Ok(finished) => take_over(call, finished).await,
            Err(error) if error.is::<Lost>() && !only_reads => Ok(Output::error(format!(
                "Interrupted, outcome unknown: {error}. It was not run again. Check what happened before you repeat it."
            ))
            .meta("outcome", "unknown")),
            Err(error) => Err(harmless_loss(error)),
        }
    }
}

/// The host's result, with copies of its artifacts. No path in it is ever opened here.
async fn take_over(call: &Call, Finished { output: theirs, files, cwd }: Finished) -> Result<Output> {
    const OURS: [&str; 4] = ["approval_id", "artifacts", "persisted_output_path", "persisted_output_bytes"];
    call.set_cwd(cwd.as_deref())?;
    let mut output = Output::with_status(link::ended(theirs.status), theirs.text);
    output.metadata.extend(theirs.metadata.into_iter().filter(|(key, _)| !OURS.contains(&key.as_str())));
    output.outside = theirs.outside;
    for (original, content) in theirs.artifacts.into_iter().zip(files) {
        let (runtime, session, name) = (call.runtime.clone(), call.session.clone(), original.name.clone());
        let add = move || runtime.add_artifact(Some(&session.id), &name, None, &BASE64_STANDARD.decode(content)?);
        let copy = blocking(add).await?;
        output.text = output.text.replace(&original.to_string(), &copy.to_string());
        output = output.showing(&copy);
    }
    Ok(output)
}
