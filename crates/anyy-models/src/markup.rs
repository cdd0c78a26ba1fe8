//! Keeps a model's raw markup out of its answer.
//!
//! A server with the wrong chat template passes on `<think>` sections and tool calls as plain text. The first become
//! reasoning. The second become calls, with the arguments exactly as written; markup that is not plain JSON becomes a
//! call with unusable arguments, which is refused like any other and tells the model to try again.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::assembly::Sink;
use crate::{Delta, ToolSpec};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
const OPENERS: [&str; 7] = [
    "<tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<function=",
    "<function_calls>",
    "<|tool_calls_section_begin|>",
    "<｜tool▁calls▁begin｜>",
];
const CLOSER: &str = "</tool_call>";

#[derive(PartialEq)]
enum State {
    /// Nothing but white space has come.
    Start,
    Thinking,
    Prose,
    /// The rest may be calls, which only its end will show.
    Holding,
}

/// Passes text on as it streams, holding back what may be markup.
pub(crate) struct TextFilter {
    state: State,
    has_tools: bool,
    /// Inside backticks, markup is being quoted.
    in_code: bool,
    shown: String,
    held: String,
}

impl TextFilter {
    pub fn new(has_tools: bool) -> Self {
        Self { state: State::Start, has_tools, in_code: false, shown: String::new(), held: String::new() }
    }

    /// The length of the answer so far, if nothing held turns out to be markup.
    pub fn len(&self) -> usize {
        self.shown.len() + self.held.len()
    }

    pub fn push(&mut self, text: &str, sink: &mut Sink) {
        self.held.push_str(text);
        while self.advance(sink) {}
    }

    /// Releases what it can. True if the state changed, so that more may follow.
    fn advance(&mut self, sink: &mut Sink) -> bool {
        match self.state {
            State::Start => {
                self.held.drain(..self.held.len() - self.held.trim_start().len());
                if self.held.starts_with(THINK) {
                    self.held.drain(..THINK.len());
                    self.state = State::Thinking;
                } else if self.has_tools && (self.held.starts_with('{') || self.held.starts_with("[{")) {
                    self.state = State::Holding;
                } else if !THINK.starts_with(&self.held) && self.held != "[" {
                    self.state = State::Prose;
                }
                self.state != State::Start
            }
            State::Thinking => {
                let end = self.held.match_indices('<').map(|(at, _)| at).find(|&at| {
                    let rest = self.held.split_at(at).1;
                    rest.starts_with(THINK_END) || THINK_END.starts_with(rest)
                });
                let rest = self.held.split_off(end.unwrap_or(self.held.len()));
                if !self.held.is_empty() {
                    sink(Delta::Reasoning(&self.held));
                }
                let after = rest.strip_prefix(THINK_END);
                self.state = if after.is_some() { State::Start } else { State::Thinking };
                self.held = after.unwrap_or(&rest).into();
                after.is_some()
            }
            State::Prose => {
                let end = self.scan();
                let rest = self.held.split_off(end);
                let prose = std::mem::replace(&mut self.held, rest);
                self.show(&prose, sink);
                false
            }
            State::Holding => false,
        }
    }

    /// How much of the held text is certainly prose.
    fn scan(&mut self) -> usize {
        for (at, mark) in self.held.match_indices(['`', '<', '[']) {
            let rest = self.held.split_at(at).1;
            if mark == "`" {
                self.in_code = !self.in_code;
            } else if self.in_code || !self.has_tools {
                continue;
            } else if OPENERS.iter().any(|opener| rest.starts_with(opener)) {
                self.state = State::Holding;
                return at;
            } else if OPENERS.iter().any(|opener| opener.starts_with(rest)) {
                return at;
            }
        }
        self.held.len()
    }

    fn show(&mut self, text: &str, sink: &mut Sink) {
        if !text.is_empty() {
            self.shown.push_str(text);
            sink(Delta::Text(text));
        }
    }

    /// The answer, and the name and arguments of each call that was written as text.
    pub fn finish(mut self, tools: &[ToolSpec], sink: &mut Sink) -> (String, Vec<(String, String)>) {
        let held = std::mem::take(&mut self.held);
        let calls = if self.state == State::Holding { written_calls(&held, tools) } else { Vec::new() };
        if calls.is_empty() && self.state != State::Thinking {
            self.show(&held, sink);
        }
        (self.shown, calls)
    }
}

#[derive(Deserialize)]
struct Written<'a> {
    name: String,
    #[serde(borrow, alias = "parameters")]
    arguments: &'a RawValue,
}

fn written_calls(markup: &str, tools: &[ToolSpec]) -> Vec<(String, String)> {
    let Some(opener) = OPENERS.iter().find(|opener| markup.starts_with(*opener)) else {
        // Bare JSON is an answer like any other, unless it is nothing but calls of tools on offer.
        let offered =
            |calls: &Vec<(String, String)>| calls.iter().all(|call| tools.iter().any(|tool| tool.name == call.0));
        return parse(markup).filter(offered).unwrap_or_default();
    };
    let mut calls = Vec::new();
    for section in markup.split(opener).skip(1) {
        let body = section.rsplit_once(CLOSER).map_or(section, |(body, _)| body).trim();
        // The longest of the names that come first, since one name can start another.
        let named = tools.iter().filter_map(|tool| Some((body.find(&tool.name)?, &tool.name)));
        let named = named.min_by_key(|(at, name)| (*at, std::cmp::Reverse(name.len())));
        match (parse(body), named) {
            (Some(parsed), _) => calls.extend(parsed),
            (None, Some((at, name))) if at == 0 || body.starts_with(['{', '[', '<']) => {
                calls.push((name.clone(), format!("{opener}{section}")));
            }
            _ => {}
        }
    }
    calls
}

fn parse(json: &str) -> Option<Vec<(String, String)>> {
    let calls: Vec<Written> =
        serde_json::from_str(json).or_else(|_| serde_json::from_str(json).map(|one| vec![one])).ok()?;
    let text = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
    Some(calls.into_iter().map(|call| (call.name, text(call.arguments))).collect())
}
