//! A turn: asking the model, running its calls, and asking again until it answers.
//!
//! A turn lives in the database. [`Turn`] is one stretch of it in memory, which lasts until the turn ends or must wait
//! for the owner.

mod calls;
mod compaction;
mod driver;
mod ending;
mod opening;
mod prompt;
mod repetition;
mod row;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use anyy_models::{Delta, Endpoint, ErrorKind, Message, ModelError, Reply, Request, Stop, ToolSpec};
use anyy_protocol::{EventKind, Origin};
use anyy_store::Query;
pub(crate) use driver::recover;
use ending::Ending;
use opening::Opening;
use repetition::Repetition;
use row::State;
pub(crate) use row::{abandon_all, begin, exists, is_attended};
use rusqlite::Connection;
use tokio_util::sync::CancellationToken;

use crate::call::Scope;
use crate::catalog::Toolbox;
use crate::history::{Entry, History, Stored};
use crate::{Input, Need, Runtime, Session, Settings, endpoints, inputs, usage};

/// A turn's stored side: all that is needed to open, park and end it.
struct Turn {
    runtime: Runtime,
    session_id: String,
    state: State,
    history: History,
}

/// A turn that has its model and tools.
struct Active<'a> {
    turn: &'a mut Turn,
    scope: Scope,
    /// Without a model, an approved call can still run. The turn fails when it has to ask.
    endpoints: Result<Vec<Endpoint>, String>,
    tools: Arc<[ToolSpec]>,
    /// Whether the tools were chosen knowing of an attachment.
    chosen_with_attachment: bool,
    /// Whether the provider has counted this history, with the prompt and tools.
    measured: bool,
    compaction_failed: bool,
    repetition: Repetition,
}

impl Turn {
    /// Runs the turn until it ends or waits. An error means that not even this could be stored.
    async fn run(runtime: &Runtime, session_id: &str, row: row::Row, stop: CancellationToken) -> Result<()> {
        let history = runtime.store().read(|db| History::load(db, session_id))?;
        let mut turn = Self { runtime: runtime.clone(), session_id: session_id.to_owned(), state: row.state, history };
        let ending = match row.stopped_at_input {
            Some(_) => Ok(Ending::Stopped),
            None => crate::error::contain(turn.work(stop)).await,
        };
        turn.conclude(ending.unwrap_or_else(|error| Ending::Failed(format!("{error:#}"))))
    }

    async fn work(&mut self, stop: CancellationToken) -> Result<Ending> {
        let opening = self.open()?;
        match opening {
            Opening::StillWaiting => return Ok(Ending::Waits(None)),
            Opening::Clear => _ = self.take_inputs()?,
            Opening::Answered(_) | Opening::Joining => {}
        }
        match stop.run_until_cancelled(Active::new(self, stop.clone())).await {
            Some(active) => active?.work(opening).await,
            None => Ok(Ending::Stopped),
        }
    }

    /// Takes what was sent since the last step, if anything. A message that asks for other tools waits for its own turn.
    fn take_inputs(&mut self) -> Result<bool> {
        if !self.runtime.store().read(|db| inputs::any_pending(db, &self.session_id))? {
            return Ok(false);
        }
        self.step(|step| {
            for (id, input) in step.pending()? {
                let ours = &mut step.state.options;
                match &input.turn {
                    Some(theirs) if !ours.admits(theirs) => break,
                    Some(theirs) if input.is_from_a_person() => *ours = theirs.clone(),
                    _ => {}
                }
                step.take(id, &input)?;
            }
            step.save().map(|()| true)
        })
    }

    fn emit(&self, kind: EventKind) {
        self.runtime.emit(&self.session_id, kind);
    }

    fn notice(&self, text: impl Into<String>) {
        self.emit(EventKind::Notice { text: text.into() });
    }

    /// Runs a transaction whose messages join the history, and whose events are sent, once it has committed.
    fn step<T>(&mut self, change: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        let Self { runtime, session_id, state, history } = self;
        let (value, stored, events) = runtime.store().write(|tx| {
            let mut step = Step { tx, runtime, session_id, state, history, stored: Vec::new(), events: Vec::new() };
            Ok((change(&mut step)?, step.stored, step.events))
        })?;
        history.push(stored);
        events.into_iter().for_each(|event| runtime.emit(session_id, event));
        Ok(value)
    }
}

/// One transaction of a turn.
struct Step<'a> {
    tx: &'a Connection,
    runtime: &'a Runtime,
    session_id: &'a str,
    state: &'a mut State,
    /// As it stood before this transaction.
    history: &'a History,
    stored: Vec<Stored>,
    events: Vec<EventKind>,
}

impl Step<'_> {
    fn add(&mut self, entry: Entry) -> Result<()> {
        if let ("user" | "note", Some(text)) = (entry.role, &entry.text) {
            self.events.push(EventKind::Message { role: entry.role.to_owned(), text: text.clone() });
        }
        self.stored.push(entry.insert(self.tx, self.session_id, self.runtime.now_ms())?);
        Ok(())
    }

    fn save(&self) -> Result<()> {
        self.state.save(self.tx, self.session_id)
    }

    fn pending(&self) -> Result<Vec<(i64, Input)>> {
        inputs::pending(self.tx, self.session_id)
    }

    /// Marks an input as this turn's, and gives the message that it becomes.
    fn claim(&mut self, id: i64, input: &Input) -> Result<Option<Entry>> {
        self.state.last_input = self.state.last_input.max(id);
        self.state.has_attachment |= !input.attachments.is_empty();
        self.runtime.take_input(self.tx, self.session_id, id, input)
    }

    fn take(&mut self, id: i64, input: &Input) -> Result<()> {
        self.claim(id, input)?.map_or(Ok(()), |entry| self.add(entry))
    }

    fn add_reply(&mut self, session: &Session, reply: Reply) -> Result<()> {
        self.state.steps += 1;
        self.state.tokens += reply.usage.input + reply.usage.output;
        usage::record(self.runtime, self.tx, session, &reply)?;
        self.add(Entry { role: "assistant", text: None, message: Message::Assistant(reply.message), meta: None })
    }
}

impl<'a> Active<'a> {
    async fn new(turn: &'a mut Turn, stop: CancellationToken) -> Result<Self> {
        let runtime = turn.runtime.clone();
        let settings = runtime.settings_for(runtime.env_of(&turn.session_id));
        let session = runtime.session(&turn.session_id)?;
        let has_attachment = turn.state.has_attachment;
        let (endpoints, toolbox) = tokio::join!(
            endpoints::of_session(&settings, session.model.as_deref()),
            load_tools(&runtime, &settings, &session, &turn.state)
        );
        let endpoints = endpoints.map_err(|error| format!("{error:#}"));
        let window = endpoints.iter().flatten().next().map_or(u64::MAX, |endpoint| endpoint.context_tokens);
        let tools = toolbox.offers();
        let scope = Scope::new(&runtime, settings, session, toolbox, stop, Some(window));
        Ok(Self {
            turn,
            scope,
            endpoints,
            tools,
            chosen_with_attachment: has_attachment,
            measured: false,
            compaction_failed: false,
            repetition: Repetition::default(),
        })
    }

    async fn work(mut self, opening: Opening) -> Result<Ending> {
        self.introduce()?;
        let mut ending = self.resume_calls(opening).await?;
        loop {
            if let Some(ending) = ending.or_else(|| self.scope.stop.is_cancelled().then_some(Ending::Stopped)) {
                return Ok(ending);
            }
            self.catch_up().await?;
            let stop = self.scope.stop.clone();
            if self.turn.state.options.compacts {
                return stop.run_until_cancelled(self.compact_on_request()).await.unwrap_or(Ok(Ending::Stopped));
            }
            self.check_limits()?;
            let Some(reply) = stop.run_until_cancelled(self.ask()).await.transpose()? else {
                return Ok(Ending::Stopped);
            };
            if reply.message.calls.is_empty() {
                return Ok(Ending::Answer(Box::new(reply)));
            }
            let session = self.scope.session();
            self.turn.step(|step| step.add_reply(&session, reply).and_then(|()| step.save()))?;
            ending = self.run_calls().await?;
        }
    }

    /// Says what the turn runs with, and what it lacks.
    fn introduce(&self) -> Result<()> {
        let (turn, toolbox) = (&self.turn, self.scope.toolbox());
        let model = self.endpoints.iter().flatten().next().map(Endpoint::label).unwrap_or_default();
        turn.emit(EventKind::TurnStart { model, toolsets: toolbox.selection.names().into() });
        if let Some(error) = &self.scope.settings.config_error {
            turn.notice(format!("Keeping the last good configuration, because of {error}"));
        }
        for (toolset, why) in &toolbox.problems {
            let text = format!("The toolset {toolset} is not all there: {why}");
            let key = Some(format!("problem:{}:{}", turn.session_id, blake3::hash(text.as_bytes())));
            let note = Input { key, ..Input::note(&text) };
            turn.runtime.store().write(|tx| turn.runtime.submit(tx, &turn.session_id, note))?;
            turn.notice(text);
        }
        Ok(())
    }

    /// Brings in new messages, and the tools for any attachment.
    async fn catch_up(&mut self) -> Result<()> {
        let turn = &mut *self.turn;
        if turn.take_inputs()? {
            self.scope.refresh_session()?;
        }
        if turn.state.has_attachment && !std::mem::replace(&mut self.chosen_with_attachment, true) {
            let toolbox = load_tools(&turn.runtime, &self.scope.settings, &self.scope.session(), &turn.state).await;
            self.tools = toolbox.offers();
            self.scope.set_toolbox(toolbox);
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        let (session, limits, state) = (self.scope.session(), &self.scope.settings.config.limits, &self.turn.state);
        let selected = || self.scope.toolbox().selection.names();
        if session.origin == Origin::Automation && self.tools.is_empty() && !selected().is_empty() {
            bail!("None of this job's toolsets ({}) has a tool that is available.", selected());
        }
        let (steps, setting) = match session.origin {
            Origin::Child => (limits.child_steps, "child_steps"),
            _ => (limits.steps_per_turn, "steps_per_turn"),
        };
        if state.steps >= steps {
            bail!("Stopped after {steps} steps, the most that limits.{setting} allows. Send a message to go on.");
        }
        usage::check(&self.turn.runtime, &self.scope.settings.config, &session, state.tokens)
    }

    fn endpoints(&self) -> Result<&[Endpoint]> {
        self.endpoints.as_deref().map_err(|why| anyhow!("{why}"))
    }

    /// The model's next reply, with room made for it if need be.
    async fn ask(&mut self) -> Result<Reply> {
        self.endpoints()?;
        self.compact_if_full().await?;
        let mut overflows = 0;
        let reply = loop {
            match self.complete().await? {
                Err(error) if error.kind == ErrorKind::Overflow && overflows < 3 => {
                    overflows += 1;
                    if !self.compact(true).await.with_context(|| format!("{error}. Compacting failed too"))? {
                        bail!(error);
                    }
                }
                reply => break reply?,
            }
        };
        self.measured = true;
        reply.warnings.iter().for_each(|warning| self.turn.notice(warning));
        if reply.stop == Stop::Length {
            self.turn.notice("The reply was cut off at the model's output limit.");
        }
        let answered = self.endpoints()?.iter().find(|endpoint| endpoint.label() == reply.model);
        self.turn.emit(EventKind::Usage {
            model: reply.model.clone(),
            input: reply.usage.input,
            output: reply.usage.output,
            cache_read: reply.usage.cache_read,
            context_used: self.turn.history.transcript.tokens() + reply.usage.output,
            context_tokens: answered.map_or(0, |endpoint| endpoint.context_tokens),
        });
        Ok(reply)
    }

    async fn complete(&mut self) -> Result<Result<Reply, ModelError>> {
        self.fix_prompt()?;
        let Turn { runtime, session_id, history: History { transcript, prompt, .. }, .. } = &mut *self.turn;
        let (endpoints, system) =
            (self.endpoints.as_deref().unwrap_or_default(), prompt.as_deref().unwrap_or_default());
        let mut forward = |delta: Delta<'_>| {
            let event = match delta {
                Delta::Text(text) => EventKind::TextDelta { text: text.to_owned() },
                Delta::Reasoning(text) => EventKind::ReasoningDelta { text: text.to_owned() },
                Delta::Reset => EventKind::TextReset,
                Delta::Notice(notice) => EventKind::Notice { text: notice.to_string() },
            };
            runtime.emit(session_id, event);
        };
        let request = Request { endpoints, system, tools: &self.tools, session: session_id };
        Ok(anyy_models::complete(request, transcript, &mut forward).await)
    }

    /// Writes the system prompt if the session has none. It then stays, so that the provider's cache holds.
    fn fix_prompt(&mut self) -> Result<()> {
        if self.turn.history.prompt.is_none() {
            let (text, id) = (prompt::write(&self.scope), &self.turn.session_id);
            self.turn.runtime.store().write(|tx| tx.run("UPDATE sessions SET prompt = ? WHERE id = ?", [&text, id]))?;
            self.turn.history.prompt = Some(text);
        }
        Ok(())
    }
}

async fn load_tools(runtime: &Runtime, settings: &Arc<Settings>, session: &Session, state: &State) -> Toolbox {
    let selection = runtime.select(settings, session, state.options.toolsets.as_ref(), state.has_attachment);
    Toolbox::load(runtime, settings, session, selection, Need::Turn).await
}
