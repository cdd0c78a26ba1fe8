//! A finished call: masked, cut to its budgets, and recorded.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use anyy_models::{Image, Message, ToolResult};
use anyy_policy::{Descriptor, Status};
use anyy_protocol::{EventKind, ToolEnd};
use anyy_store::{Query, audit};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{Scope, results};
use crate::history::Entry;
use crate::{Output, Runtime, outside};

/// What the audit log says of a call, apart from its result.
pub(crate) struct Trace {
    pub id: String,
    pub name: String,
    pub tool: Option<Arc<Descriptor>>,
    pub arguments: Value,
    pub composed: outside::Composed,
    pub summary: String,
    /// Who allowed or denied it.
    pub by: Option<String>,
    pub spent: Duration,
}

impl Trace {
    /// For a call that did not get as far as a plan.
    pub fn bare(id: &str, name: &str, tool: Option<Arc<Descriptor>>) -> Self {
        let (id, name) = (id.to_owned(), anyy_text::one_line(name, 100));
        Self {
            id,
            name,
            tool,
            arguments: Value::Null,
            composed: outside::Composed::default(),
            summary: String::new(),
            by: None,
            spent: Duration::ZERO,
        }
    }
}

pub(crate) struct Outcome {
    pub end: ToolEnd,
    /// Ids of the artifacts that the call made.
    pub artifacts: Vec<String>,
    /// Where its text comes from, if that is outside.
    pub outside: Option<String>,
    /// The call started children, and its real result is theirs.
    pub joins: bool,
    pub trace: Trace,
    recalled: bool,
    stored: String,
    images: Vec<Image>,
}

impl Scope {
    pub fn trace(&self, id: &str, name: &str) -> Trace {
        Trace::bare(id, name, self.toolbox().entry(name).map(|entry| entry.descriptor.clone()))
    }

    pub fn conclude(&self, trace: Trace, mut output: Output) -> Outcome {
        let budget = self.budget(trace.tool.as_deref());
        let text = self.settings.masker().mask(&labelled(&output)).into_owned();
        let too_long = anyy_text::exceeds(&text, budget.visible_chars);
        let saved = match output.persisted.take() {
            Some(path) => Some(path),
            None if too_long => results::save(&self.runtime, &self.settings, &text)
                .inspect_err(|error| tracing::warn!("cannot save a long result: {error:#}"))
                .ok(),
            None => None,
        };
        let mut note = "[… cut …]".to_owned();
        if let Some(path) = saved {
            let bytes = path.metadata().map_or(0, |file| file.len());
            note = format!(
                "[… cut. read_file and search_files reach all {} in {} …]",
                anyy_text::byte_size(bytes),
                path.display()
            );
            output = output.meta("persisted_output_path", path.to_string_lossy()).meta("persisted_output_bytes", bytes);
        }
        let [visible, stored] = [budget.visible_chars, budget.stored_chars]
            .map(|chars| anyy_text::preview(&text, chars, &note).into_owned());
        output.metadata.values_mut().for_each(|value| *value = self.shown(value));
        Outcome::new(trace, output, visible, stored)
    }
}

/// The text with its status in front, since most providers have nowhere else to put one.
fn labelled(output: &Output) -> std::borrow::Cow<'_, str> {
    match output.status {
        Status::Success | Status::Error if output.text.is_empty() => "(no output)".into(),
        Status::Success | Status::Error => output.text.as_str().into(),
        status => format!("{status}: {}", output.text).into(),
    }
}

impl Outcome {
    fn new(trace: Trace, output: Output, content: String, stored: String) -> Self {
        let Output { status, mut metadata, images, artifacts, outside, recalled, joins, .. } = output;
        if !artifacts.is_empty() {
            metadata.insert("artifacts".to_owned(), json!(artifacts));
        }
        let end = ToolEnd { tool_call_id: trace.id.clone(), tool_name: trace.name.clone(), status, content, metadata };
        let artifacts = artifacts.into_iter().map(|artifact| artifact.id).collect();
        Self { end, artifacts, outside, joins, trace, recalled, stored, images }
    }

    /// For a short result in the runtime's own words, which needs no masking or cutting.
    pub fn plain(trace: Trace, output: Output) -> Self {
        let text = labelled(&output).into_owned();
        Self::new(trace, output, text.clone(), text)
    }

    #[must_use]
    pub fn of_approval(mut self, approval_id: &str) -> Self {
        self.end.metadata.insert("approval_id".to_owned(), approval_id.into());
        self
    }

    /// Writes down all that follows from the call, except its place in the conversation.
    pub fn record(&self, runtime: &Runtime, tx: &Connection, session_id: &str) -> Result<()> {
        let (Self { end, trace, .. }, now) = (self, runtime.now_ms());
        if let Some(source) = &self.outside {
            outside::mark(tx, session_id, source)?;
            if !self.recalled {
                outside::vouch_for_links(tx, session_id, &self.stored, &trace.composed)?;
            }
        }
        let approval_id = end.metadata.get("approval_id");
        if let Some(id) = approval_id.and_then(Value::as_str).filter(|_| !end.status.is_pending()) {
            crate::approvals::settle(tx, id)?;
        }
        if trace.tool.is_some() && !end.status.is_pending() {
            let values = params![now, session_id, trace.name, end.status.as_str(), trace.spent.as_micros() as i64];
            tx.run("INSERT INTO calls (at, session_id, tool, status, micros) VALUES (?, ?, ?, ?, ?)", values)?;
        }
        let was_decided = approval_id.is_some() || end.status == Status::Unauthorized;
        if end.status.is_pending() || !(was_decided || trace.tool.as_ref().is_some_and(|tool| tool.is_audited())) {
            return Ok(());
        }
        let detail = json!({
            "tool_call_id": trace.id, "status": end.status, "by": trace.by, "summary": trace.summary,
            "arguments": trace.arguments, "metadata": end.metadata, "result": self.stored,
        });
        let category = trace.tool.as_ref().map_or("approval", |tool| &tool.audit_category);
        let (session_id, tool) = (Some(session_id), Some(trace.name.as_str()));
        audit::append(tx, &audit::Entry { at: now, category, event: "call", session_id, tool, detail })
    }

    /// The result as a message of the conversation.
    pub fn entry(&self) -> Entry {
        let ToolEnd { tool_call_id, tool_name, status, content, metadata } = &self.end;
        let is_error = *status != Status::Success && !status.is_pending();
        let result =
            ToolResult { call_id: tool_call_id.clone(), text: content.clone(), images: self.images.clone(), is_error };
        let meta =
            json!({ "tool_call_id": tool_call_id, "tool_name": tool_name, "status": status, "metadata": metadata });
        Entry { role: "tool", text: Some(self.stored.clone()), message: Message::Tool(result), meta: Some(meta) }
    }

    pub fn event(&self) -> EventKind {
        EventKind::ToolExecutionEnd(self.end.clone())
    }
}
