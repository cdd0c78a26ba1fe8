//! Puts a reply together from its pieces. Lenient about how they are labelled, exact about what they say.

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::markup::TextFilter;
use crate::{AssistantMessage, Block, Delta, Opaque, OpaqueCall, Stop, ToolCall, ToolSpec, Usage};

/// No real reply comes near this.
pub(crate) const MAX_CALLS: usize = 512;

pub(crate) type Sink<'a> = dyn FnMut(Delta<'_>) + Send + 'a;

/// A reply in the making.
pub(crate) struct Assembly<'a> {
    tools: &'a [ToolSpec],
    pub sink: &'a mut Sink<'a>,
    filter: TextFilter,
    /// Where the text of the current Responses item starts, if any of it has come.
    item_start: Option<usize>,
    drafts: Vec<Draft>,
    blocks: Vec<Block>,
    fields: Map<String, Value>,
    begun: bool,
    /// How many Responses items have been reported as finished.
    pub items_done: usize,
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// The stream's last event has come.
    pub ended: bool,
    /// An event that reports a failure.
    pub error: Option<Value>,
}

/// A piece of a call. Any part may be missing.
#[derive(Default, Clone, Copy)]
pub(crate) struct Fragment<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
    pub extra: Option<&'a Value>,
}

#[derive(Default)]
struct Draft {
    index: Option<u64>,
    name: String,
    arguments: String,
    data: OpaqueCall,
    finished: bool,
}

impl Draft {
    fn add(&mut self, fragment: Fragment) {
        self.arguments.push_str(fragment.arguments);
        if self.name.is_empty() {
            self.name = fragment.name.into();
        }
        if self.data.id.is_empty() {
            self.data.id = fragment.id.into();
        }
        if let Some(extra) = fragment.extra {
            self.data.extra = Some(extra.clone());
        }
    }

    /// Whether a fragment that claims this call's place is really the next call. Some servers give every call the
    /// same index, or id, or neither; others repeat the name, or invent an id, with each piece.
    fn is_followed_by(&self, fragment: Fragment) -> bool {
        if fragment.name.is_empty() || self.name.is_empty() {
            return false;
        }
        let new_id = !fragment.id.is_empty() && !self.data.id.is_empty() && fragment.id != self.data.id;
        let arguments = fragment.arguments.trim();
        let may_open = arguments.is_empty() || arguments.starts_with('{');
        let is_whole =
            || self.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        fragment.name != self.name
            || (new_id && may_open && fragment.index.is_none())
            || ((new_id || !arguments.is_empty()) && is_whole())
    }
}

impl<'a> Assembly<'a> {
    pub fn new(tools: &'a [ToolSpec], sink: &'a mut Sink<'a>) -> Self {
        Self {
            tools,
            sink,
            filter: TextFilter::new(!tools.is_empty()),
            item_start: None,
            drafts: Vec::new(),
            blocks: Vec::new(),
            fields: Map::new(),
            begun: false,
            items_done: 0,
            usage: Usage::default(),
            stop: None,
            ended: false,
            error: None,
        }
    }

    /// Whether the model has produced anything. Headers, pings and an opening event do not count.
    pub fn has_begun(&self) -> bool {
        self.begun
    }

    pub fn call_count(&self) -> usize {
        self.drafts.len()
    }

    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.begun = true;
            self.item_start.get_or_insert(self.filter.len());
            self.filter.push(text, self.sink);
        }
    }

    /// Closes a text item, whose `envelope` is kept in front of it. `whole` counts only if none of it was streamed.
    pub fn finish_text(&mut self, whole: &str, envelope: Value) {
        if self.item_start.is_none() {
            self.text(whole);
        }
        if let Some(after_text) = self.item_start.take() {
            self.blocks.push(Block { after_text, after_calls: self.drafts.len(), data: envelope });
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.begun = true;
            (self.sink)(Delta::Reasoning(text));
        }
    }

    pub fn block(&mut self, data: Value) {
        let after_text = self.item_start.filter(|_| data["type"] == "reasoning").unwrap_or(self.filter.len());
        self.blocks.push(Block { after_text, after_calls: self.drafts.len(), data });
    }

    pub fn last_block(&mut self) -> Option<&mut Value> {
        self.blocks.last_mut().map(|block| &mut block.data)
    }

    /// A member of the message that goes back to the provider.
    pub fn field(&mut self, key: &str) -> &mut Value {
        self.fields.entry(key).or_insert(Value::Null)
    }

    pub fn start_call(&mut self, fragment: Fragment) {
        self.begun = true;
        let mut draft = Draft { index: fragment.index, ..Draft::default() };
        draft.add(fragment);
        self.drafts.push(draft);
    }

    /// Adds to the call that the fragment belongs to, or starts one.
    pub fn continue_call(&mut self, fragment: Fragment) {
        let found = match fragment.index {
            Some(_) => self.drafts.iter().rposition(|draft| draft.index == fragment.index),
            None => self.drafts.iter().rposition(|draft| !fragment.id.is_empty() && draft.data.id == fragment.id),
        };
        let found = found.or(self.drafts.len().checked_sub(1).filter(|_| fragment.index.is_none()));
        let Some(draft) = found.map(|at| &mut self.drafts[at]) else { return self.start_call(fragment) };

        let repeated = !fragment.id.is_empty() && (fragment.id, fragment.name) == (&*draft.data.id, &*draft.name);
        if repeated && fragment.arguments == draft.arguments && draft.is_followed_by(fragment) {
            return;
        }
        if draft.arguments.is_empty() && !fragment.name.is_empty() && !draft.name.is_empty() {
            // The name itself may come in pieces.
            let joined = format!("{}{}", draft.name, fragment.name);
            if self.tools.iter().any(|tool| tool.name.starts_with(&joined)) {
                draft.name = joined;
                return draft.add(fragment);
            }
        }
        if draft.is_followed_by(fragment) { self.start_call(fragment) } else { draft.add(fragment) }
    }

    /// Takes the final form of a call, in place of its streamed pieces.
    pub fn finish_call(&mut self, fragment: Fragment) {
        let same_place = |draft: &Draft| draft.index.zip(fragment.index).is_none_or(|(ours, theirs)| ours == theirs);
        let same_id = |draft: &Draft| fragment.index.is_some() || draft.data.id == fragment.id;
        let found = self.drafts.iter().position(|draft| !draft.finished && same_place(draft) && same_id(draft));
        let at = found.unwrap_or_else(|| {
            self.start_call(Fragment { index: fragment.index, ..Fragment::default() });
            self.drafts.len() - 1
        });
        let draft = &mut self.drafts[at];
        if !fragment.arguments.is_empty() {
            draft.arguments.clear();
        }
        draft.add(fragment);
        draft.finished = true;
    }

    /// The finished message, and whether its calls had to be read out of its text.
    pub fn finish(mut self, model: &str) -> (AssistantMessage, bool) {
        let (text, written) = self.filter.finish(self.tools, self.sink);
        self.drafts.retain(|draft| !draft.name.is_empty() || !draft.arguments.trim().is_empty());
        let from_text = self.drafts.is_empty() && !written.is_empty();
        if from_text {
            self.drafts.extend(written.into_iter().map(|(name, arguments)| Draft {
                name,
                arguments,
                ..Draft::default()
            }));
        }

        let stopped_early = self.stop.is_some_and(|stop| stop != Stop::Done);
        let last = self.drafts.len().saturating_sub(1);
        let (mut calls, mut data) = (Vec::new(), Vec::new());
        for (position, draft) in self.drafts.into_iter().enumerate() {
            let mut call = ToolCall::new(draft.name.trim(), draft.arguments);
            let interrupted = stopped_early && position == last;
            if call.arguments.trim().is_empty() && !interrupted {
                call.arguments = "{}".into();
            }
            // Not every server admits to a length limit, but JSON that ends too soon shows it.
            call.cut_off =
                serde_json::from_str::<IgnoredAny>(&call.arguments).is_err_and(|error| interrupted || error.is_eof());
            calls.push(call);
            data.push(draft.data);
        }

        let needed = !self.blocks.is_empty()
            || !self.fields.is_empty()
            || data.iter().any(|data| *data != OpaqueCall::default());
        let opaque =
            needed.then(|| Opaque { model: model.into(), blocks: self.blocks, fields: self.fields, calls: data });
        (AssistantMessage { text, calls, opaque }, from_text)
    }
}
