//! Running the calls of one reply: reads together, a change only after all that precedes it, results in order.

use anyhow::{Result, bail};
use anyy_models::ToolCall;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use serde_json::Value;

use super::repetition::Verdict;
use super::{Active, Ending, Opening};
use crate::call::{Next, Outcome, Scope, arguments_of};
use crate::history::Entry;
use crate::{Output, children};

/// How many reads run at once.
const AT_ONCE: usize = 16;

impl Active<'_> {
    /// Finishes the reply that the turn was in the middle of.
    pub(super) async fn resume_calls(&mut self, opening: Opening) -> Result<Option<Ending>> {
        let Some(call) = self.turn.history.open_calls().first().cloned() else { return Ok(None) };
        let outcome = match opening {
            Opening::Answered(row) => self.scope.carry_out(&row).await,
            _ => {
                announce(&self.scope, &call);
                let mut trace = self.scope.trace(&call.id, &call.name);
                trace.arguments = self.scope.shown(&arguments_of(&call).unwrap_or_default());
                Outcome::plain(trace, Output { joins: true, ..Output::text("") })
            }
        };
        match self.record(&call, outcome).await? {
            None => self.run_calls().await,
            waits => Ok(waits),
        }
    }

    /// Runs the open calls. Gives an ending if the turn cannot go on to its next step.
    pub(super) async fn run_calls(&mut self) -> Result<Option<Ending>> {
        while !self.turn.history.open_calls().is_empty() {
            if self.scope.stop.is_cancelled() {
                return Ok(Some(Ending::Stopped));
            }
            if let Some(ending) = self.run_batch().await? {
                return Ok(Some(ending));
            }
        }
        match self.repetition.verdict() {
            Verdict::Fine => {}
            Verdict::Warn => {
                let note =
                    "You keep making the same call and getting the same result. Try another way, or tell the user.";
                self.turn.step(|step| step.add(Entry::note(note)))?;
            }
            Verdict::Stop => bail!("Stopped, because the model kept repeating a call that gave the same result."),
        }
        Ok(None)
    }

    /// Runs the first open call, with the reads that follow it if it is one itself.
    async fn run_batch(&mut self) -> Result<Option<Ending>> {
        let (scope, toolbox) = (self.scope.clone(), self.scope.toolbox());
        let open = self.turn.history.open_calls();
        let may_read = |call: &&ToolCall| toolbox.entry(&call.name).is_some_and(|entry| entry.may_only_read());
        let batch = open[..open.iter().take(AT_ONCE).take_while(may_read).count().max(1)].to_vec();
        let cwd = scope.session().cwd.clone();

        announce(&scope, &batch[0]);
        let mut preparing = FuturesOrdered::new();
        for (at, call) in batch.iter().enumerate() {
            preparing.push_back(scope.prepare(&call.id, &call.name, arguments_of(call), at == 0));
        }
        // What follows a change was prepared on files that are about to differ, so it is dropped, and prepared again.
        let mut groups = vec![Vec::new()];
        for call in &batch {
            let Some(next) = preparing.next().await else { break };
            if !next.only_reads() {
                groups.push(vec![(call, next)]);
                break;
            }
            let may_move_shell = next.probes();
            groups.last_mut().expect("there is a first group").push((call, next));
            if may_move_shell {
                groups.push(Vec::new());
            }
        }
        drop(preparing);

        for group in groups {
            if scope.session().cwd != cwd {
                break;
            }
            let mut running = FuturesOrdered::new();
            for (call, next) in group {
                if call.id != batch[0].id {
                    announce(&scope, call);
                }
                if let Next::Ask(prepared, ask) = next {
                    return Ok(Some(Ending::Waits(Some(Box::new(prepared.into_request(ask).await?)))));
                }
                running.push_back(finish(call, next));
            }
            while let Some((call, outcome)) = running.next().await {
                if let Some(ending) = self.record(call, outcome).await? {
                    return Ok(Some(ending));
                }
            }
        }
        Ok(None)
    }

    /// Stores a call's result, once its children have given theirs. Gives an ending if they wait for the owner.
    async fn record(&mut self, call: &ToolCall, mut outcome: Outcome) -> Result<Option<Ending>> {
        let joins = outcome.joins;
        if joins {
            match children::join(&self.scope, outcome).await? {
                Some(joined) => outcome = joined,
                None => return Ok(Some(Ending::Waits(None))),
            }
        }
        self.repetition.note(call, &outcome.end.content);
        self.turn.step(|step| {
            outcome.record(step.runtime, step.tx, step.session_id)?;
            step.add(outcome.entry())?;
            step.events.push(outcome.event());
            if outcome.artifacts.is_empty() {
                return Ok(());
            }
            step.state.has_attachment = true;
            step.state.artifacts.extend_from_slice(&outcome.artifacts);
            step.save()
        })?;
        if (joins || outcome.outside.is_some()) && self.scope.session().outside.is_none() {
            self.scope.refresh_session()?;
        }
        Ok(None)
    }
}

async fn finish(call: &ToolCall, next: Next) -> (&ToolCall, Outcome) {
    match next {
        Next::Over(outcome) => (call, *outcome),
        Next::Run(prepared, by) => (call, prepared.run(by).await),
        Next::Ask(..) => unreachable!("a call that needs the owner parks its turn"),
    }
}

fn announce(scope: &Scope, call: &ToolCall) {
    scope.announce(&call.id, &call.name, &arguments_of(call).unwrap_or_else(|_| Value::String(call.arguments.clone())));
}
