//! How features plug into the runtime.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use anyy_config::Profile;
use anyy_policy::ToolsetList;
use anyy_protocol::{Approval, TurnEnd};
use futures_util::future::BoxFuture;
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{AnyTool, Caller, Provider, Runtime, Session, Tool, blocking, error};

type Method = Box<dyn Fn(Caller, Value) -> BoxFuture<'static, Result<Value>> + Send + Sync>;
type Task = Box<dyn Fn(Runtime) -> BoxFuture<'static, Result<()>> + Send + Sync>;
type PromptSection = fn(&Runtime, &Session, &ToolsetList) -> Result<Option<String>>;
type TurnEndHook = fn(&Runtime, &Connection, &Session, &TurnEnd) -> Result<()>;
type LiveState = fn(&Runtime, &Session) -> Result<Vec<String>>;

/// Something for the owner to read, wherever they are.
#[derive(Debug, Clone, Default)]
pub struct Notice {
    pub text: String,
    /// The chat to send it to. Without one, it goes to wherever the owner is usually reached.
    pub address: Option<String>,
    /// The session that it comes from.
    pub session_id: Option<String>,
    /// A second notice with the same key is dropped.
    pub key: Option<String>,
    /// What the owner can answer from the notice.
    pub approval: Option<Approval>,
    /// Ids of artifacts to send with it.
    pub artifacts: Vec<String>,
}

/// Delivers notices.
pub trait Notifier: Send + Sync {
    /// Queues a notice inside the caller's transaction, and returns the id of its receipt.
    fn notify(&self, runtime: &Runtime, tx: &Connection, notice: Notice) -> Result<String>;
}

/// What the runtime needs to know of a skill.
pub struct Skill {
    pub instructions: String,
    pub toolsets: ToolsetList,
}

/// Finds skills.
pub trait Skills: Send + Sync {
    /// The skill of that name as the session sees it, or an error that says why there is none.
    fn load(&self, runtime: &Runtime, session: &Session, name: &str) -> Result<Skill>;
}

/// Collects what features register. Registering does no work: everything runs when it is first needed.
#[derive(Default)]
pub struct Builder {
    pub(crate) tools: Vec<AnyTool>,
    pub(crate) providers: Vec<Box<dyn Provider>>,
    pub(crate) methods: BTreeMap<&'static str, Method>,
    pub(crate) prompt_sections: Vec<PromptSection>,
    pub(crate) live_state: Vec<LiveState>,
    pub(crate) on_start: Vec<fn(&Runtime) -> Result<()>>,
    pub(crate) services: Vec<(&'static str, Task)>,
    pub(crate) on_stop: Vec<Task>,
    pub(crate) on_turn_end: Vec<TurnEndHook>,
    pub(crate) chores: Vec<fn(&Runtime) -> Result<()>>,
    pub(crate) notifier: Option<Box<dyn Notifier>>,
    pub(crate) skills: Option<Box<dyn Skills>>,
}

impl Builder {
    /// A builder with the runtime's own methods.
    pub fn new() -> Self {
        let mut builder = Self::default();
        crate::rpc::install(&mut builder);
        crate::plans::install(&mut builder);
        crate::hosts::install(&mut builder);
        crate::chores::install(&mut builder);
        builder
    }

    /// Adds a built-in tool.
    pub fn tool(&mut self, tool: impl Tool) -> &mut Self {
        self.tools.push(AnyTool::new(tool));
        self
    }

    /// The built-in tools, in the order in which models are offered them.
    pub fn tools(&self) -> &[AnyTool] {
        &self.tools
    }

    /// Adds toolsets whose tools are known only once a turn selects them.
    pub fn provider(&mut self, provider: impl Provider) -> &mut Self {
        self.providers.push(Box::new(provider));
        self
    }

    /// Adds an RPC method. Only the owner's surfaces can call it.
    pub fn method<P, R, F>(&mut self, name: &'static str, handler: fn(Caller, P) -> F) -> &mut Self
    where
        P: DeserializeOwned + 'static,
        R: Serialize,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.add_method(name, move |caller, params| {
            let work = error::parse(params).map(|params| handler(caller, params));
            Box::pin(async move { Ok(serde_json::to_value(work?.await?)?) })
        })
    }

    /// Adds an RPC method that runs on a blocking thread: the usual form for queries.
    pub fn blocking_method<P, R>(&mut self, name: &'static str, handler: fn(&Runtime, P) -> Result<R>) -> &mut Self
    where
        P: DeserializeOwned + 'static,
        R: Serialize + 'static,
    {
        self.add_method(name, move |caller, params| {
            Box::pin(blocking(move || Ok(serde_json::to_value(handler(&caller.runtime, error::parse(params)?)?)?)))
        })
    }

    fn add_method(
        &mut self,
        name: &'static str,
        method: impl Fn(Caller, Value) -> BoxFuture<'static, Result<Value>> + Send + Sync + 'static,
    ) -> &mut Self {
        assert!(self.methods.insert(name, Box::new(method)).is_none(), "two methods are named {name}");
        self
    }

    /// Adds a section to the system prompt. It is made at a session's first turn, and again after a compaction.
    pub fn prompt_section(&mut self, section: PromptSection) -> &mut Self {
        self.prompt_sections.push(section);
        self
    }

    /// Adds lines on what is still going on in a session, such as running jobs, to restate after a compaction.
    pub fn live_state(&mut self, lines: LiveState) -> &mut Self {
        self.live_state.push(lines);
        self
    }

    /// Runs before any client is served, to recover from a crash. It must be quick when there is nothing to do.
    pub fn on_start(&mut self, recover: fn(&Runtime) -> Result<()>) -> &mut Self {
        self.on_start.push(recover);
        self
    }

    /// Runs in the background while the gateway does. One that fails is logged, and started again after a pause.
    pub fn service<F>(&mut self, name: &'static str, service: fn(Runtime) -> F) -> &mut Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.services.push((name, Box::new(move |runtime| Box::pin(service(runtime)))));
        self
    }

    /// Runs as the gateway stops, for a few seconds at most.
    pub fn on_stop<F>(&mut self, stop: fn(Runtime) -> F) -> &mut Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.on_stop.push(Box::new(move |runtime| Box::pin(stop(runtime))));
        self
    }

    /// Runs inside the transaction that ends or parks any turn, so what it writes happens exactly once.
    pub fn on_turn_end(&mut self, hook: TurnEndHook) -> &mut Self {
        self.on_turn_end.push(hook);
        self
    }

    /// Adds tidying, such as expiring old files. It runs on a blocking thread after a turn, at most once an hour.
    pub fn chore(&mut self, chore: fn(&Runtime) -> Result<()>) -> &mut Self {
        self.chores.push(chore);
        self
    }

    /// Sets how notices reach the owner.
    pub fn notifier(&mut self, notifier: impl Notifier + 'static) -> &mut Self {
        self.notifier = Some(Box::new(notifier));
        self
    }

    /// Sets where skills come from.
    pub fn skills(&mut self, skills: impl Skills + 'static) -> &mut Self {
        self.skills = Some(Box::new(skills));
        self
    }

    /// Loads the profile's configuration and opens its database. The caller must hold the profile's lock.
    pub fn build(self, profile: Profile) -> Result<Runtime> {
        Ok(Runtime(Arc::new(crate::runtime::Shared::open(self, profile)?)))
    }
}
