//! `tool_governance.rules`: the built-in policy hook.

use std::{cell::OnceCell, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    Access, CommandPattern, Facts, HostPattern, PathPattern, Problem, nearest,
    pattern::{Match, wildcard},
    shell::Script,
};

/// What a rule or the external hook answers. A later variant beats an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Go ahead.
    Allow,
    /// A person decides.
    Ask,
    /// Refuse.
    Deny,
}

/// One rule. It applies when all the conditions that it names hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A tool's visible name, with `*` for any run of characters. Absent means every tool.
    pub tool: Option<String>,
    /// One command of a shell line.
    pub command: Option<CommandPattern>,
    /// A file that the call touches.
    pub path: Option<PathPattern>,
    /// A host that the call reaches.
    pub host: Option<HostPattern>,
    /// For `allow`, the most that a command gets (`workspace` if absent). Otherwise, the least that the rule is about.
    pub access: Option<Access>,
    /// The answer.
    pub decision: Decision,
    /// Shown to the model and the user when the rule denies or asks.
    pub reason: Option<String>,
}

/// A call under judgement. Its command is parsed only if a rule or grant needs that, and then once.
pub(crate) struct Call<'a> {
    pub tool: &'a str,
    pub facts: &'a Facts,
    script: OnceCell<Option<Script>>,
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, facts: &'a Facts) -> Self {
        Self { tool, facts, script: OnceCell::new() }
    }

    pub fn script(&self) -> Option<&Script> {
        self.script.get_or_init(|| self.facts.command.as_deref().map(Script::parse)).as_ref()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.script().into_iter().flat_map(Script::operands)
    }

    /// The call's paths, and each word of its command read as a path.
    fn named_paths(&self) -> impl Iterator<Item = PathBuf> {
        let Facts { paths, directory, workspace, home, .. } = self.facts;
        paths.iter().cloned().chain(self.words().map(move |word| match (word.strip_prefix("~/"), home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => directory.as_ref().unwrap_or(workspace).join(word),
        }))
    }

    /// The call's hosts, and each word of its command read as an address.
    fn named_hosts(&self) -> impl Iterator<Item = &str> {
        let in_words = self.words().filter_map(|word| {
            let authority = word.split_once("://").map_or(word, |(_, rest)| rest).split(['/', '?', '#']).next()?;
            authority.rsplit('@').next().filter(|host| word.contains("://") || host.contains('.'))
        });
        self.facts.hosts.iter().chain(&self.facts.unvouched_hosts).map(String::as_str).chain(in_words)
    }
}

impl Rule {
    /// Checks what the types cannot.
    pub fn validate(&self) -> Result<(), Problem> {
        let fix = "Name a tool, or write `tool: \"*\"` for every tool.";
        let unconditional =
            self.command.is_none() && self.path.is_none() && self.host.is_none() && self.access.is_none();
        match &self.tool {
            Some(tool) if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c)) => {
                Err(Problem::new("tool", format!("`{tool}` is not one tool name or pattern"), fix))
            }
            None if unconditional => Err(Problem::new("", "the rule does not say what it is about", fix)),
            _ => Ok(()),
        }
    }

    /// Refuses a rule that is about none of the `known` built-in tools and cannot be about an MCP tool, since a typo
    /// would leave a tool ungoverned.
    pub fn check_tool_name(&self, known: &[&str]) -> Result<(), Problem> {
        let Some(tool) = &self.tool else { return Ok(()) };
        let may_be_mcp =
            tool.starts_with("mcp_") || tool.split_once('*').is_some_and(|(start, _)| "mcp_".starts_with(start));
        if may_be_mcp || known.iter().any(|name| self.is_for(name)) {
            return Ok(());
        }
        let closest = nearest(tool, known.iter().copied()).unwrap_or("*");
        Err(Problem::new(
            "tool",
            format!("there is no tool `{tool}`"),
            format!("Name a tool, not a toolset. Did you mean `{closest}`?"),
        ))
    }

    /// Whether the rule is about the tool of that name.
    pub fn is_for(&self, tool: &str) -> bool {
        self.tool.as_ref().is_none_or(|pattern| wildcard(pattern, tool))
    }

    /// Whether this deny or ask rule applies to any part of the call, were it to run with `access`.
    pub(crate) fn catches(&self, call: &Call<'_>, access: Access) -> Match {
        let Facts { workspace, home, .. } = call.facts;
        let applies = self.is_for(call.tool)
            && self.access.is_none_or(|least| access >= least)
            && self
                .path
                .as_ref()
                .is_none_or(|glob| call.named_paths().any(|path| glob.catches(&path, workspace, home.as_deref())))
            && self.host.as_ref().is_none_or(|pattern| call.named_hosts().any(|host| pattern.matches(host)));
        match &self.command {
            Some(pattern) if applies => call.script().map_or(Match::No, |script| script.is_caught_by(pattern)),
            _ => applies.into(),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions = [
            self.tool.as_ref().map(|tool| format!("tool: {tool}")),
            self.command.as_ref().map(|command| format!("command: {command}")),
            self.path.as_ref().map(|path| format!("path: {path}")),
            self.host.as_ref().map(|host| format!("host: {host}")),
            self.access.map(|access| format!("access: {access}")),
        ];
        write!(f, "{{{}}}", conditions.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
