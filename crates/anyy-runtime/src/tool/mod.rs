//! What a tool is.

mod arguments;
mod context;
mod output;
mod plan;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use anyy_policy::{Descriptor, Governance, Source};
use async_trait::async_trait;
pub(crate) use context::Bounded;
pub use context::Call;
pub use output::Output;
pub use plan::Plan;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Session, Settings, error};

/// A function that a model can call. Approval, timeouts, budgets, masking, audit and events are not its concern.
///
/// A call goes through [`outline`](Self::outline), the deny and ask rules, [`prepare`](Self::prepare), the decision,
/// and [`run`](Self::run). If a person must be asked, the plan is stored, and `run` may get it days later in another
/// process.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// Gives the schema and the parser. Doc comments on its fields are sent to the model.
    type Args: DeserializeOwned + JsonSchema + Send + Sync + 'static;

    fn spec(&self) -> Spec;

    /// Why the tool cannot be offered, such as that its service is not set up. Asked at each turn, so it is cheap.
    fn unavailable(&self, _settings: &Settings, _session: &Session) -> Option<String> {
        None
    }

    /// The name and arguments of another tool that this call stands for, which is then governed as that tool.
    fn forward(&self, _args: &Self::Args) -> Option<(String, Value)> {
        None
    }

    /// What the arguments alone show: the command, paths and addresses that rules are about.
    fn outline(&self, _call: &Call, _args: &Self::Args) -> Result<Plan> {
        Ok(Plan::default())
    }

    /// Works out what the call would do, without doing it. It may be called again for the same call.
    async fn prepare(&self, _call: &Call, _args: &Self::Args, outline: Plan) -> Result<Plan> {
        Ok(outline)
    }

    /// Does it, at most once. The plan's `changes` have been applied by then.
    async fn run(&self, call: &Call, args: Self::Args, plan: Plan) -> Result<Output>;
}

/// A tool's declaration.
#[derive(Debug, Clone)]
pub struct Spec {
    pub name: Cow<'static, str>,
    pub toolset: Cow<'static, str>,
    pub description: Cow<'static, str>,
    pub governance: Governance,
    pub source: Source,
    /// For a tool whose `Args` is a plain JSON value: the schema to offer, and to check arguments against.
    pub schema: Option<Value>,
    /// It can be called, but is not sent to the model, which finds it through another tool.
    pub deferred: bool,
    /// `prepare` may find that the call is harmless, so it is tried together with the reads around it.
    pub probes: bool,
    /// It watches [`Call::stopped`] and then returns what it has. Other tools are simply dropped.
    pub winds_down: bool,
}

impl Spec {
    /// A built-in tool.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        toolset: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        governance: Governance,
    ) -> Self {
        Self {
            name: name.into(),
            toolset: toolset.into(),
            description: description.into(),
            governance,
            source: Source::Builtin,
            schema: None,
            deferred: false,
            probes: false,
            winds_down: false,
        }
    }
}

/// A tool of any type. Clones share it.
#[derive(Clone)]
pub struct AnyTool(Arc<Declared>);

struct Declared {
    spec: Spec,
    descriptor: OnceLock<Arc<Descriptor>>,
    validator: OnceLock<Option<jsonschema::Validator>>,
    tool: Box<dyn Erased>,
}

impl AnyTool {
    pub fn new(tool: impl Tool) -> Self {
        let (spec, tool) = (tool.spec(), Box::new(Arc::new(tool)));
        Self(Arc::new(Declared { spec, descriptor: OnceLock::new(), validator: OnceLock::new(), tool }))
    }

    pub fn spec(&self) -> &Spec {
        &self.0.spec
    }

    /// The descriptor as declared, before overrides.
    pub fn descriptor(&self) -> &Arc<Descriptor> {
        self.0.descriptor.get_or_init(|| {
            let Spec { name, toolset, description, governance, source, schema, .. } = self.spec().clone();
            let schema = schema.unwrap_or_else(|| self.0.tool.schema());
            Arc::new(Descriptor { source, ..Descriptor::new(name, toolset, description, schema, governance) })
        })
    }

    pub(crate) fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        self.0.tool.unavailable(settings, session)
    }

    /// Cleans and checks the arguments.
    pub(crate) fn invoke(&self, arguments: &mut Value) -> Result<Box<dyn Invocation>> {
        let schema = &self.descriptor().input_schema;
        arguments::clean(arguments, schema, self.spec().schema.is_none())?;
        if self.spec().schema.is_some()
            // A schema that does not compile leaves the checking to the tool's own server.
            && let Some(validator) = self.0.validator.get_or_init(|| jsonschema::validator_for(schema).ok())
        {
            arguments::validate(arguments, validator)?;
        }
        self.0.tool.invoke(arguments)
    }
}

trait Erased: Send + Sync {
    fn schema(&self) -> Value;
    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String>;
    fn invoke(&self, arguments: &Value) -> Result<Box<dyn Invocation>>;
}

impl<T: Tool> Erased for Arc<T> {
    fn schema(&self) -> Value {
        arguments::schema::<T::Args>()
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        T::unavailable(self, settings, session)
    }

    fn invoke(&self, arguments: &Value) -> Result<Box<dyn Invocation>> {
        Ok(Box::new(Bound { tool: self.clone(), args: error::parse(arguments)? }))
    }
}

/// A tool together with its parsed arguments.
#[async_trait]
pub(crate) trait Invocation: Send + Sync {
    fn forward(&self) -> Option<(String, Value)>;
    async fn outline(&self, call: &Call) -> Result<Plan>;
    async fn prepare(&self, call: &Call, outline: Plan) -> Result<Plan>;
    async fn run(self: Box<Self>, call: &Call, plan: Plan) -> Result<Output>;
}

struct Bound<T: Tool> {
    tool: Arc<T>,
    args: T::Args,
}

#[async_trait]
impl<T: Tool> Invocation for Bound<T> {
    fn forward(&self) -> Option<(String, Value)> {
        self.tool.forward(&self.args)
    }

    async fn outline(&self, call: &Call) -> Result<Plan> {
        self.tool.outline(call, &self.args)
    }

    async fn prepare(&self, call: &Call, outline: Plan) -> Result<Plan> {
        self.tool.prepare(call, &self.args, outline).await
    }

    async fn run(self: Box<Self>, call: &Call, plan: Plan) -> Result<Output> {
        self.tool.run(call, self.args, plan).await
    }
}
