//! The external policy hook: a program that gets a call as JSON and answers allow, ask or deny.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyy_config::HookConfig;
use anyy_host::spawn::Command;
use anyy_policy::{Decision, Facts};
use serde::Deserialize;
use serde_json::json;

use super::{Ask, Prepared, Ruling};

const MAX_ANSWER_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct Answer {
    decision: Decision,
    reason: Option<String>,
}

/// The hook's ruling. `None` if there is no hook, or it printed nothing.
pub(super) async fn consult(prepared: &Prepared, facts: &Facts) -> Option<Ruling> {
    let hook = prepared.call.settings.config.tool_governance.hook.as_ref()?;
    let answer = prepared.call.scope.stop.run_until_cancelled(run(hook, prepared, facts)).await?;
    let Answer { decision, reason } = match answer {
        Ok(answer) => answer?,
        Err(error) => return Some(Ruling::Ask(Ask::once(format!("the policy hook failed: {error:#}")))),
    };
    let because = reason.map(|reason| format!(": {}", anyy_text::one_line(&reason, 500))).unwrap_or_default();
    Some(match decision {
        Decision::Allow => Ruling::Allow("hook".to_owned()),
        Decision::Ask => Ruling::Ask(Ask::once(format!("the policy hook asks about it{because}"))),
        Decision::Deny => Ruling::Deny { reason: format!("the policy hook denies it{because}"), by: "hook".to_owned() },
    })
}

async fn run(hook: &HookConfig, prepared: &Prepared, facts: &Facts) -> Result<Option<Answer>> {
    let call = &prepared.call;
    let question = json!({
        "tool": call.tool.name,
        "source": call.tool.source,
        "toolset": call.tool.toolset,
        "arguments": prepared.arguments,
        "plan": prepared.view().await?,
        "paths": facts.paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "hosts": facts.hosts,
        "harmless": facts.harmless,
        "session": { "id": call.session.id, "origin": call.session.origin, "workspace": call.session.workspace },
    });
    let (program, arguments) = hook.command.split_first().context("its command is empty")?;
    let command = Command::new(program, call.settings.child_environment()).args(arguments);
    let command = command.current_dir(call.runtime.profile().dir());
    let timeout = Duration::from_millis(hook.timeout_ms);
    let output = command.run(question.to_string().as_bytes(), timeout, MAX_ANSWER_BYTES).await?;
    let complaint = anyy_text::one_line(&anyy_text::decode(&output.stderr), 300);
    ensure!(output.status.success(), "{}. {complaint}", output.status);
    let text = anyy_text::decode(&output.stdout);
    let answer = Some(text.trim()).filter(|text| !text.is_empty()).map(serde_json::from_str).transpose();
    answer.context(r#"its answer is not {"decision": "allow", "ask" or "deny"}"#)
}
