//! Which tools a turn has.

use std::sync::Arc;

use anyy_models::ToolSpec;
use anyy_policy::toolsets::{self, Selection};
use anyy_policy::{Descriptor, ToolsetList};
use async_trait::async_trait;
use futures_util::future::join_all;

use crate::{AnyTool, Runtime, Session, Settings, unavailable};

/// How much a caller depends on a provider's tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need<'a> {
    /// For a listing: give what is known, and start nothing.
    Known,
    /// For a turn: start what is selected, but do not hold the turn up for long.
    Turn,
    /// For a call of this one tool: wait for it as long as it may take.
    Tool(&'a str),
}

/// What a provider has for the selected toolsets.
#[derive(Default)]
pub struct Provided {
    pub tools: Vec<AnyTool>,
    /// A toolset's name, and why it or one of its tools is missing. The user and the model are both told.
    pub problems: Vec<(String, String)>,
}

/// Supplies toolsets whose tools are known only once something has been started, as with MCP servers.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// The toolsets that it could supply.
    fn toolsets(&self, settings: &Settings) -> Vec<String>;

    /// The tools of those of its toolsets that are in `selected`, in a stable order.
    async fn load(
        &self,
        runtime: &Runtime,
        settings: &Arc<Settings>,
        selected: &ToolsetList,
        need: Need<'_>,
    ) -> Provided;
}

/// A tool of a selected toolset.
#[derive(Clone)]
pub(crate) struct Entry {
    pub tool: AnyTool,
    /// With its override applied.
    pub descriptor: Arc<Descriptor>,
    /// Why it is not visible all the same.
    pub hidden: Option<String>,
}

impl Entry {
    pub fn new(tool: AnyTool, settings: &Settings, session: &Session) -> Self {
        let (declared, overrides) = (tool.descriptor(), &settings.config.tool_governance.overrides);
        let descriptor = match overrides.iter().any(|change| change.names(declared)) {
            true => Arc::new(Descriptor::clone(declared).with_overrides(overrides)),
            false => declared.clone(),
        };
        let hidden = match descriptor.enabled {
            true => tool.unavailable(settings, session),
            false => Some("an override in config.yaml disables it".to_owned()),
        };
        Self { tool, descriptor, hidden }
    }

    /// What the model is sent, if anything.
    pub fn offer(&self) -> Option<ToolSpec> {
        let Descriptor { name, description, input_schema, .. } = &*self.descriptor;
        (self.hidden.is_none() && !self.tool.spec().deferred).then(|| ToolSpec {
            name: name.clone(),
            description: description.clone(),
            schema: input_schema.clone(),
        })
    }
}

/// The tools of one turn.
pub(crate) struct Toolbox {
    pub selection: Selection,
    pub entries: Vec<Entry>,
    pub problems: Vec<(String, String)>,
}

impl Toolbox {
    pub async fn load(
        runtime: &Runtime,
        settings: &Arc<Settings>,
        session: &Session,
        selection: Selection,
        need: Need<'_>,
    ) -> Self {
        let (features, selected) = (&runtime.0.features, selection.names());
        let mut tools: Vec<_> =
            features.tools.iter().filter(|tool| selected.contains(&tool.spec().toolset)).cloned().collect();
        let mut problems = Vec::new();
        let found = matches!(need, Need::Tool(name) if tools.iter().any(|tool| tool.spec().name == name));
        let providers = features.providers.iter().filter(|_| !found);
        for provided in join_all(providers.map(|provider| provider.load(runtime, settings, &selected, need))).await {
            tools.extend(provided.tools);
            problems.extend(provided.problems);
        }
        let entries = tools.into_iter().map(|tool| Entry::new(tool, settings, session)).collect();
        Self { selection, entries, problems }
    }

    pub fn offers(&self) -> Arc<[ToolSpec]> {
        self.entries.iter().filter_map(Entry::offer).collect()
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.descriptor.name == name)
    }

    /// The visible tool of that name, or why there is none.
    pub fn find(&self, runtime: &Runtime, name: &str) -> anyhow::Result<&Entry> {
        let name_shown = anyy_text::one_line(name, 100);
        let why = match self.entry(name) {
            Some(entry @ Entry { hidden: None, .. }) => return Ok(entry),
            Some(Entry { hidden: Some(why), .. }) => format!(": {why}"),
            None => match runtime.builtin(name) {
                Some(tool) => format!(": its toolset, {}, is not selected", tool.spec().toolset),
                None => {
                    let visible = self.entries.iter().filter(|entry| entry.hidden.is_none());
                    let nearest =
                        anyy_policy::nearest(&name_shown, visible.map(|entry| entry.descriptor.name.as_str()));
                    let hint = nearest.map(|name| format!(". Did you mean {name}?")).unwrap_or_default();
                    let missing = self.problems.iter().map(|(toolset, why)| format!("\n{toolset}: {why}"));
                    format!(": there is no such tool in this turn{hint}{}", missing.collect::<String>())
                }
            },
        };
        Err(unavailable(format!("{name_shown} is not available{why}")))
    }
}

impl Runtime {
    pub(crate) fn builtin(&self, name: &str) -> Option<&AnyTool> {
        self.0.features.tools.iter().find(|tool| tool.spec().name == name)
    }

    /// The toolsets of a turn in `session`, given the turn's own list if it has one.
    pub(crate) fn select(
        &self,
        settings: &Settings,
        session: &Session,
        turn: Option<&ToolsetList>,
        has_attachment: bool,
    ) -> Selection {
        // A skill that was removed since it was activated adds nothing.
        let active =
            session.skills.iter().filter_map(|name| Some((name.clone(), self.skill(session, name).ok()?.toolsets)));
        toolsets::select(toolsets::Inputs {
            turn,
            session: session.toolsets.as_ref(),
            profile_default: settings.config.toolsets.default.as_ref(),
            skills: &active.collect::<Vec<_>>(),
            has_attachment,
        })
    }
}
