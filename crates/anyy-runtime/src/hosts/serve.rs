//! The host's end: carrying out a gateway's requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use anyy_protocol::EventKind;
use anyy_store::Query;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Site;
use super::news::{News, Reported};
use super::wire::{Errand, Finished, Greeting, Outbox, Phase, Request, Task, ToGateway, ToHost, read_line};
use crate::call::{Scope, protect};
use crate::catalog::Toolbox;
use crate::error::{contain, status_of};
use crate::plans::{self, Awaited};
use crate::tool::{Bounded, Invocation};
use crate::{Blocked, Call, Need, Output, Plan, Runtime, Session, Settings, Status, ToolsetList, blocking, chores};

/// How long the calls under way get to wind down once the gateway has gone.
const WIND_DOWN: Duration = Duration::from_secs(5);

struct Server {
    runtime: Runtime,
    identity: String,
    outbox: Outbox,
    reported: Mutex<Reported>,
    config: Mutex<Value>,
    stops: Mutex<HashMap<u64, CancellationToken>>,
}

impl Runtime {
    /// Serves a gateway until its input ends or `dismissed` resolves, then stops every command.
    pub async fn serve_gateway(
        &self,
        greeting: Greeting,
        mut input: impl AsyncBufRead + Unpin,
        output: impl AsyncWrite + Unpin + Send + 'static,
        dismissed: impl Future<Output = ()>,
    ) -> Result<()> {
        self.state::<Awaited>().0.lock().extend(greeting.awaited);
        let (outbox, write) = Outbox::new(output);
        let writing = tokio::spawn(write);
        let server = Arc::new(Server {
            runtime: self.clone(),
            identity: super::identity(self.profile())?,
            outbox,
            reported: Mutex::new(Reported { plan: greeting.last_plan, expiry: 0 }),
            config: Mutex::default(),
            stops: Mutex::default(),
        });
        // This line is no message. It ends whatever a login shell has printed without a newline.
        server.outbox.send(&())?;
        server.report()?;
        server.outbox.send(&ToGateway::Ready)?;

        let calls = TaskTracker::new();
        let listen = async {
            while let Some(line) = read_line(&mut input).await? {
                match serde_json::from_slice(&line)? {
                    ToHost::Ask(id, request) => {
                        let stop = server.stops.lock().entry(id).or_default().clone();
                        calls.spawn(server.clone().answer(id, *request, stop));
                    }
                    ToHost::Stop(id) => server.stops.lock().get(&id).into_iter().for_each(CancellationToken::cancel),
                }
            }
            Ok(())
        };
        let outcome = tokio::select! {
            outcome = listen => outcome,
            outcome = server.report_jobs() => outcome,
            () = dismissed => Ok(()),
        };
        server.stops.lock().values().for_each(CancellationToken::cancel);
        calls.close();
        let _ = tokio::join!(tokio::time::timeout(WIND_DOWN, calls.wait()), self.shut_down());
        server.report()?;
        drop(server);
        let _ = tokio::time::timeout(Duration::from_secs(1), writing).await;
        outcome
    }
}

impl Server {
    fn report(&self) -> Result<()> {
        let mut reported = self.reported.lock();
        self.outbox.send(&ToGateway::News(News::gather(&self.runtime, &mut reported)?))
    }

    async fn report_jobs(&self) -> Result<()> {
        let mut busy = self.runtime.watch_busy();
        loop {
            busy.changed().await?;
            self.report()?;
        }
    }

    async fn answer(self: Arc<Self>, id: u64, Request { config, task }: Request, stop: CancellationToken) {
        let has_effects = matches!(task, Task::Undo(_) | Task::Call(_, Phase::Run(_)));
        let work = async {
            let settings = self.configure(config)?;
            match task {
                Task::Call(errand, phase) => self.call(id, *errand, phase, settings, stop).await,
                Task::Undo(plan_id) => {
                    let runtime = self.runtime.clone();
                    blocking(move || plans::undo_by_id(&runtime, plan_id)).await
                }
            }
        };
        let result = contain(work).await.map_err(|error| (status_of(&error), format!("{error:#}")));
        self.stops.lock().remove(&id);
        if has_effects {
            self.report().unwrap_or_else(|error| tracing::error!("cannot report to the gateway: {error:#}"));
            chores::run_if_due(&self.runtime);
        }
        let _ = self.outbox.send(&ToGateway::Reply(id, result));
    }

    fn configure(&self, wanted: Value) -> Result<Arc<Settings>> {
        let mut config = self.config.lock();
        if *config != wanted {
            anyy_host::atomic::write_private(self.runtime.profile().config_path(), wanted.to_string().as_bytes())?;
            *config = wanted;
        }
        let settings = self.runtime.settings();
        match &settings.config_error {
            Some(error) => bail!("the host refused the gateway's settings: {error}"),
            None => Ok(settings),
        }
    }

    async fn call(
        &self,
        id: u64,
        mut errand: Errand,
        phase: Phase,
        settings: Arc<Settings>,
        stop: CancellationToken,
    ) -> Result<Value> {
        let runtime = &self.runtime;
        let tool = runtime.builtin(&errand.tool.name).context("the host has no such tool")?;
        let (invocation, session) = (tool.invoke(&mut errand.arguments)?, self.session(&errand, &settings)?);
        let none = runtime.select(&settings, &session, Some(&ToolsetList::default()), false);
        let toolbox = Toolbox::load(runtime, &settings, &session, none, Need::Known).await;
        let scope = Scope::new(runtime, settings, session, toolbox, stop, None);
        let mut call = Call::new(&scope, &errand.call_id, Arc::new(errand.tool), true);
        (call.plan_id, call.may_probe, call.given) = (errand.plan_id, errand.may_probe, errand.preauthorised);

        let winds_down = tool.spec().winds_down;
        let work = async {
            let plan = match phase {
                Phase::Outline => invocation.outline(&call).await?,
                Phase::Prepare(outline) => bounded(&call, winds_down, invocation.prepare(&call, *outline)).await?.0,
                Phase::Run(plan) => {
                    return Ok(serde_json::to_value(self.run(&call, invocation, *plan, winds_down).await?)?);
                }
            };
            Ok(serde_json::to_value(self.sign(&call, plan).await?)?)
        };
        let mut events = runtime.watch(vec![call.session.id.clone()]);
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                reply = &mut work => return reply,
                Some(event) = events.next() => {
                    if let EventKind::ToolExecutionUpdate { tool_call_id, content, .. } = &event.kind
                        && *tool_call_id == call.id
                    {
                        self.outbox.send(&ToGateway::Progress(id, content.clone()))?;
                    }
                }
            }
        }
    }

    /// This machine's side of the gateway's session: its workspace here, and where its shell stands.
    fn session(&self, errand: &Errand, settings: &Settings) -> Result<Session> {
        let given = match (errand.workspace.strip_prefix("~"), settings.home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => errand.workspace.clone(),
        };
        let workspace = given.canonicalize().ok().filter(|real| real.is_dir()).with_context(|| {
            format!("the host has no directory {}. Create it, or set the host's `workspace`", given.display())
        })?;
        let id = &errand.session.id;
        self.runtime.store().write(|tx| {
            if !tx.any("SELECT 1 FROM sessions WHERE id = ?", [id])? {
                Session { host: None, parent_id: None, job: None, ..errand.session.clone() }.insert(tx)?;
            }
            let moved = "UPDATE sessions SET workspace = ?1, cwd = NULL WHERE id = ?2 AND workspace != ?1";
            tx.run(moved, (workspace.to_str().context("a workspace's path must be UTF-8")?, id))?;
            Session::load(tx, id)
        })
    }

    /// Adds what only this machine can tell: which of the plan's files are protected, and how its changes look.
    async fn sign(&self, call: &Call, mut plan: Plan) -> Result<Plan> {
        protect(call, &mut plan)?;
        let (runtime, settings, session) = (call.runtime.clone(), call.settings.clone(), call.session.clone());
        let preview = match plan.changes.clone() {
            Some(set) => {
                runtime.state::<Awaited>().0.lock().extend(set.contents());
                Some(blocking(move || Ok(plans::preview(&runtime, &settings, &session, &set))).await?)
            }
            None => None,
        };
        let (workspace, home) = (call.session.workspace.clone(), call.settings.home().map(Into::into));
        Ok(Plan { site: Some(Site { identity: self.identity.clone(), workspace, home, preview }), ..plan })
    }

    async fn run(&self, call: &Call, tool: Box<dyn Invocation>, plan: Plan, winds_down: bool) -> Result<Finished> {
        ensure!(
            plan.site.as_ref().is_some_and(|at| at.identity == self.identity && at.workspace == call.session.workspace),
            "The plan was made for another machine or workspace than the host is now. Nothing was done."
        );
        let mut output: Output = match plan.changes.clone().filter(|set| !set.is_empty()) {
            Some(set) => {
                let summary = plan.facts.command.as_ref().filter(|_| plan.summary.is_empty()).unwrap_or(&plan.summary);
                plans::apply(call, summary, &set).await?;
                set.contents().for_each(|(hash, _)| _ = self.runtime.state::<Awaited>().0.lock().remove(&hash));
                tool.run(call, plan).await.unwrap_or_else(Output::from).meta("plan_id", call.plan_id.clone())
            }
            None => {
                let (output, stopped) = bounded(call, winds_down, tool.run(call, plan)).await?;
                Output { status: stopped.unwrap_or(output.status), ..output }
            }
        };
        // A picture is shown from an artifact's file, which the gateway needs a copy of.
        if !std::mem::take(&mut output.images).is_empty() {
            output.artifacts = self.runtime.artifacts_of(&call.session.id, 20)?;
            output.artifacts.retain(|artifact| output.text.contains(&artifact.id));
        }
        let read = |artifact: &crate::Artifact| Ok(BASE64_STANDARD.encode(std::fs::read(&artifact.path)?));
        let files = output.artifacts.iter().map(read).collect::<Result<_>>()?;
        Ok(Finished { output, files, cwd: call.scope.session().cwd.clone() })
    }
}

/// The result of a phase, or what it had to show when it was stopped, with the status that says so.
async fn bounded<T>(
    call: &Call,
    winds_down: bool,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Option<Status>)> {
    match call.bounded(winds_down, work).await {
        Bounded::Finished(result) => Ok((result?, None)),
        Bounded::Stopped(status, Some(partial)) => Ok((partial, Some(status))),
        Bounded::Stopped(status, _) => bail!(Blocked { status, message: "it was stopped.".to_owned() }),
    }
}
