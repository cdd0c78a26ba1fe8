//! What a tool knows of the call that it serves.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use anyy_policy::{Descriptor, Status, ToolsetList};
use anyy_protocol::{EventKind, Question};
use anyy_store::{Query, new_id};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::call::Scope;
use crate::{Runtime, Session, Settings, error};

/// How long a tool that winds down gets for that.
const GRACE: Duration = Duration::from_secs(5);
/// How long a running tool waits for the owner's answer.
const QUESTION_WAIT: Duration = Duration::from_secs(600);

/// One call of one tool.
pub struct Call {
    /// Anyy's id for the call. A replay has the same one.
    pub id: String,
    /// The id under which its changes are recorded for undo.
    pub plan_id: String,
    pub runtime: Runtime,
    /// The session as it stood when the call began.
    pub session: Arc<Session>,
    pub settings: Arc<Settings>,
    /// The tool's effective descriptor.
    pub tool: Arc<Descriptor>,
    pub(crate) scope: Scope,
    pub(crate) may_probe: bool,
    /// On a host: the access that the gateway's rules and grants give the command.
    pub(crate) given: Option<crate::Access>,
    /// Whether surfaces know of the call. One that is being tried ahead of its turn shows no progress.
    pub(crate) announced: AtomicBool,
    stop: CancellationToken,
    /// Stops the blocking work of a call that is dropped.
    _ends: DropGuard,
    deadline: watch::Sender<Instant>,
}

impl Call {
    pub(crate) fn new(scope: &Scope, id: &str, tool: Arc<Descriptor>, announced: bool) -> Self {
        let stop = scope.stop.child_token();
        Self {
            id: id.to_owned(),
            plan_id: new_id("p"),
            runtime: scope.runtime.clone(),
            session: scope.session(),
            settings: scope.settings.clone(),
            tool,
            scope: scope.clone(),
            may_probe: false,
            given: None,
            announced: announced.into(),
            _ends: stop.clone().drop_guard(),
            stop,
            deadline: watch::Sender::new(Instant::now()),
        }
    }

    /// The toolsets of this turn: the most that a child or an automation made here may have.
    pub fn toolsets(&self) -> ToolsetList {
        self.scope.toolbox().selection.names()
    }

    /// The owner typed this call; no model composed it.
    pub fn is_by_hand(&self) -> bool {
        self.scope.by_hand
    }

    /// How many characters of the result the model will see. A tool that pages should fill no more.
    pub fn visible_chars(&self) -> usize {
        self.scope.budget(Some(&self.tool)).visible_chars
    }

    /// A path as a model gives it: absolute, from the home directory, or from the workspace. Links are not followed.
    pub fn path(&self, given: impl AsRef<Path>) -> PathBuf {
        match (given.as_ref().strip_prefix("~"), self.settings.home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.session.workspace.join(given),
        }
    }

    /// Tells surfaces how the call is getting on. Send a few a second at most.
    pub fn progress(&self, text: &str) {
        if self.announced.load(Ordering::Relaxed) {
            let content = anyy_text::tail(&self.settings.masker().mask(text), self.visible_chars()).to_owned();
            let (tool_call_id, tool_name) = (self.id.clone(), self.tool.name.clone());
            self.runtime.emit(&self.session.id, EventKind::ToolExecutionUpdate { tool_call_id, tool_name, content });
        }
    }

    /// Resolves when the call has timed out or its turn was stopped.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// For blocking work, which cannot be dropped: cancelled when [`Call::stopped`] resolves or the call is over.
    pub fn stop_token(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// Asks the owner while the tool runs, with its timeout paused. `None` if they decline or do not answer in ten
    /// minutes. Unlike [`Plan::question`](crate::Plan::question), this does not survive a restart.
    pub async fn ask(&self, question: Question) -> Result<Option<String>> {
        let asked = Instant::now();
        self.deadline.send_modify(|deadline| *deadline += QUESTION_WAIT);
        let answer = crate::approvals::ask_live(self, question, QUESTION_WAIT).await;
        self.deadline.send_modify(|deadline| *deadline -= QUESTION_WAIT.saturating_sub(asked.elapsed()));
        answer
    }

    /// Moves the session's shell to another directory. `None` is the workspace.
    pub fn set_cwd(&self, cwd: Option<&Path>) -> Result<()> {
        let cwd = cwd.filter(|path| *path != self.session.workspace);
        if cwd != self.scope.session().cwd.as_deref() {
            let values = (cwd.map(Path::to_string_lossy), &self.session.id);
            self.runtime.store().write(|tx| tx.run("UPDATE sessions SET cwd = ? WHERE id = ?", values))?;
            self.scope.refresh_session()?;
        }
        Ok(())
    }

    /// Runs one phase of the tool under its timeout and the turn's stop. If either came first, the status says which,
    /// and the result is whatever a tool that winds down returned.
    pub(crate) async fn bounded<T>(&self, winds_down: bool, work: impl Future<Output = Result<T>>) -> Bounded<T> {
        self.deadline.send_replace(Instant::now() + Duration::from_millis(self.tool.timeout_ms));
        let mut work = std::pin::pin!(error::contain(work));
        if self.stop.is_cancelled() {
            return Bounded::Stopped(Status::Cancelled, None);
        }
        let status = tokio::select! {
            biased;
            result = &mut work => match self.stop.is_cancelled() && winds_down {
                true => return Bounded::Stopped(Status::Cancelled, result.ok()),
                false => return Bounded::Finished(result),
            },
            () = self.stop.cancelled() => Status::Cancelled,
            () = self.timed_out() => Status::Timeout,
        };
        self.stop.cancel();
        let partial = if winds_down { tokio::time::timeout(GRACE, work).await.ok() } else { None };
        Bounded::Stopped(status, partial.and_then(Result::ok))
    }

    async fn timed_out(&self) {
        let mut deadline = self.deadline.subscribe();
        loop {
            let at = *deadline.borrow_and_update();
            if tokio::time::timeout_at(at, deadline.changed()).await.is_err() {
                return;
            }
        }
    }
}

pub(crate) enum Bounded<T> {
    Finished(Result<T>),
    Stopped(Status, Option<T>),
}
