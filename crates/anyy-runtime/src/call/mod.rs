//! The one path that every tool call takes: visible? valid? allowed? Then it runs, is cut to its budgets, and is
//! recorded.

mod decision;
mod hook;
mod outcome;
mod results;
mod scope;

use std::time::{Duration, Instant};

use anyhow::Result;
use anyy_models::ToolCall;
use anyy_policy::{Risk, Source, Status};
use anyy_protocol::EventKind;
pub(crate) use decision::{Ask, Ruling, protect};
pub(crate) use outcome::{Outcome, Trace};
pub(crate) use results::{directories as result_directories, expire as expire_results};
pub(crate) use scope::Scope;
use serde_json::Value;

use crate::approvals::Claim;
use crate::catalog::Entry;
use crate::outside::Composed;
use crate::tool::{Bounded, Invocation};
use crate::{Call, Output, Plan, invalid, plans, unauthorized};

/// The most characters of one argument that events, approvals and the audit log repeat.
const SHOWN_ARGUMENT_CHARS: usize = 2_000;

/// A call whose plan is known.
pub(crate) struct Prepared {
    pub call: Call,
    pub arguments: Value,
    pub plan: Plan,
    entry: Entry,
    invocation: Box<dyn Invocation>,
    /// The time that it has taken, without any wait for its turn or for the owner.
    spent: Duration,
}

/// What is to become of a call.
pub(crate) enum Next {
    /// It failed or was refused before it could run.
    Over(Box<Outcome>),
    /// It may run, on the word of whoever is named.
    Run(Box<Prepared>, String),
    Ask(Box<Prepared>, Ask),
}

impl Next {
    /// Whether it changes nothing, so that it need not wait for the calls before it.
    pub fn only_reads(&self) -> bool {
        let Self::Run(prepared, _) = self else { return matches!(self, Self::Over(_)) };
        let Prepared { call, plan, entry, .. } = &**prepared;
        plan.changes.is_none() && (call.tool.risk == Risk::Read || (plan.facts.harmless && entry.may_only_read()))
    }

    /// Whether running it can move the session's shell.
    pub fn probes(&self) -> bool {
        matches!(self, Self::Run(prepared, _) if prepared.entry.tool.spec().probes)
    }
}

impl Entry {
    /// Whether a call of this tool can turn out to be a read, and is therefore prepared together with other reads.
    pub fn may_only_read(&self) -> bool {
        self.descriptor.risk == Risk::Read || self.tool.spec().probes || self.descriptor.source != Source::Builtin
    }
}

impl Scope {
    /// Tells surfaces that a call begins.
    pub fn announce(&self, id: &str, name: &str, arguments: &Value) {
        let (tool_call_id, tool_name, arguments) = (id.to_owned(), name.to_owned(), self.shown(arguments));
        self.runtime.emit(&self.session().id, EventKind::ToolExecutionStart { tool_call_id, tool_name, arguments });
    }

    /// Arguments as people get to see them: masked, with long values cut.
    pub fn shown(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => anyy_text::ellipsis(&self.settings.masker().mask(text), SHOWN_ARGUMENT_CHARS).into(),
            Value::Array(items) => items.iter().map(|item| self.shown(item)).collect(),
            Value::Object(members) => members.iter().map(|(name, value)| (name.clone(), self.shown(value))).collect(),
            other => other.clone(),
        }
    }

    /// Takes a call as far as it can go without any effect.
    pub async fn prepare(&self, id: &str, name: &str, arguments: Result<Value>, announced: bool) -> Next {
        let started = Instant::now();
        let mut prepared = match self.bind(id, name, arguments, announced) {
            Ok(prepared) => prepared,
            Err(error) => return Next::Over(Box::new(self.conclude(self.trace(id, name), error.into()))),
        };
        let ruling = prepared.work_out().await;
        prepared.spent = started.elapsed();
        match ruling {
            Ok(Ruling::Allow(by)) => Next::Run(prepared, by),
            Ok(Ruling::Ask(ask)) => Next::Ask(prepared, ask),
            Ok(Ruling::Deny { reason, by }) => {
                Next::Over(Box::new(self.conclude(prepared.trace(Some(by)), unauthorized(reason).into())))
            }
            Err(output) => Next::Over(Box::new(self.conclude(prepared.trace(None), output))),
        }
    }

    /// Runs what the owner approved, unless the policy has come to forbid it.
    pub async fn replay(&self, claim: Claim) -> Outcome {
        let (approval_id, id, by, replay) = claim.into_parts();
        self.announce(&id, &replay.tool, &replay.arguments);
        let outcome = match self.bind(&id, &replay.tool, Ok(replay.arguments), true) {
            Err(error) => self.conclude(self.trace(&id, &replay.tool), error.into()),
            Ok(mut prepared) => {
                (prepared.plan, prepared.call.plan_id) = (replay.plan, replay.plan_id);
                match decision::recheck(&prepared).await {
                    Some((reason, by)) => self.conclude(prepared.trace(Some(by)), unauthorized(reason).into()),
                    None => prepared.run(by).await,
                }
            }
        };
        outcome.of_approval(&approval_id)
    }

    /// Finds the tool and parses its arguments.
    fn bind(&self, id: &str, name: &str, arguments: Result<Value>, announced: bool) -> Result<Box<Prepared>> {
        let toolbox = self.toolbox();
        let mut entry = toolbox.find(&self.runtime, name)?;
        let mut arguments = arguments?;
        let mut invocation = entry.tool.invoke(&mut arguments)?;
        if let Some((name, forwarded)) = invocation.forward() {
            (entry, arguments) = (toolbox.find(&self.runtime, &name)?, forwarded);
            invocation = entry.tool.invoke(&mut arguments)?;
        }
        let call = Call::new(self, id, entry.descriptor.clone(), announced);
        let invocation = crate::hosts::route(&call, &arguments, invocation);
        let (plan, entry, spent) = (Plan::default(), entry.clone(), Duration::ZERO);
        Ok(Box::new(Prepared { call, arguments, plan, entry, invocation, spent }))
    }
}

impl Prepared {
    async fn work_out(&mut self) -> Result<Ruling, Output> {
        let outline = crate::error::contain(self.invocation.outline(&self.call)).await?;
        if let Some(denial) = decision::screen(&mut self.call, &outline) {
            self.plan = outline;
            return Ok(denial);
        }
        let winds_down = self.entry.tool.spec().winds_down;
        self.plan = match self.call.bounded(winds_down, self.invocation.prepare(&self.call, outline)).await {
            Bounded::Finished(plan) => plan?,
            Bounded::Stopped(status, plan) => {
                return Err(stopped(&self.call, status, plan.and_then(|plan| plan.partial).map(Output::text)));
            }
        };
        Ok(decision::decide(self).await?)
    }

    /// Applies the plan's changes and runs the tool.
    pub async fn run(self: Box<Self>, by: String) -> Outcome {
        let (started, mut trace) = (Instant::now(), self.trace(Some(by)));
        let Self { call, plan, entry, invocation, arguments, .. } = *self;
        let urls = plan.urls.clone();
        call.announced.store(true, std::sync::atomic::Ordering::Relaxed);
        let winds_down = entry.tool.spec().winds_down || plan.site.is_some();
        let applied = match plan.changes.as_ref().filter(|_| plan.site.is_none()) {
            Some(_) if call.scope.stop.is_cancelled() => Err(stopped(&call, Status::Cancelled, None)),
            Some(changes) => {
                plans::apply(&call, &trace.summary, changes).await.map(|()| !changes.is_empty()).map_err(Into::into)
            }
            None => Ok(false),
        };
        let output = match applied {
            Err(output) => output,
            // Files have changed, so the result must say so even if the turn was stopped meanwhile.
            Ok(true) => {
                let result = crate::error::contain(invocation.run(&call, plan)).await;
                result.unwrap_or_else(Into::into).meta("plan_id", call.plan_id.clone())
            }
            Ok(false) => match call.bounded(winds_down, invocation.run(&call, plan)).await {
                Bounded::Finished(result) => result.unwrap_or_else(Into::into),
                Bounded::Stopped(status, partial) => stopped(&call, status, partial),
            },
        };
        if output.outside.is_some() {
            trace.composed = Composed::new(&arguments, &urls);
        }
        trace.spent += started.elapsed();
        call.scope.conclude(trace, output)
    }

    /// One line that says what the call does.
    pub fn summary(&self) -> String {
        let Plan { summary, facts, question, .. } = &self.plan;
        let known = [Some(summary), facts.command.as_ref(), question.as_ref().map(|question| &question.text)];
        let line = match known.into_iter().flatten().find(|text| !text.is_empty()) {
            Some(text) => self.call.settings.masker().mask(text).into_owned(),
            None => self.call.scope.shown(&self.arguments).to_string(),
        };
        anyy_text::one_line(&line, 300)
    }

    pub fn trace(&self, by: Option<String>) -> Trace {
        Trace {
            id: self.call.id.clone(),
            name: self.call.tool.name.clone(),
            tool: Some(self.call.tool.clone()),
            arguments: self.call.scope.shown(&self.arguments),
            composed: Composed::default(),
            summary: self.summary(),
            by,
            spent: self.spent,
        }
    }
}

/// The result of a call that timed out or was stopped, with whatever it had to show by then.
pub(crate) fn stopped(call: &Call, status: Status, partial: Option<Output>) -> Output {
    let why = match status {
        Status::Timeout => format!("it was stopped after {} ms.", call.tool.timeout_ms),
        _ => "the turn was stopped.".to_owned(),
    };
    match partial {
        Some(partial) => Output { status, text: format!("{why}\n{}", partial.text), ..partial },
        None => Output::with_status(status, why),
    }
}

/// A model's arguments as JSON. Nothing is guessed at.
pub(crate) fn arguments_of(call: &ToolCall) -> Result<Value> {
    if call.cut_off {
        return Err(invalid(
            "your reply was cut off inside the arguments, so nothing ran. Send the call again, shorter",
        ));
    }
    serde_json::from_str(&call.arguments)
        .map_err(|error| invalid(format!("the arguments are not complete, valid JSON ({error}), so nothing ran")))
}
