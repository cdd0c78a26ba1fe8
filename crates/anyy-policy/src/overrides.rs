//! `tool_governance.overrides`: their validation, and the effective descriptor.

use serde::{Deserialize, Serialize};

use crate::{ApprovalPolicy, Descriptor, ExecutionPolicy, OutputBudget, Problem, Risk, Source, nearest};

/// A change to one tool's descriptor. The toolset is not among the things it can change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// Where the tool comes from.
    pub source: Source,
    /// Its visible name.
    pub name: String,
    /// `false` hides the tool.
    pub enabled: Option<bool>,
    /// Replaces the risk, unless that is `force-required`.
    pub risk: Option<Risk>,
    /// Replaces the approval policy.
    pub approval_policy: Option<ApprovalPolicy>,
    /// Replaces the execution policy.
    pub execution_policy: Option<ExecutionPolicy>,
    /// Replaces either cap.
    pub output_budget: Option<BudgetOverride>,
    /// Replaces the timeout. Zero counts as not set; signed so that a negative value gets a clear refusal.
    pub timeout_ms: Option<i64>,
    /// Replaces the audit stream.
    pub audit_category: Option<String>,
}

/// New caps on a result. Zero counts as not set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BudgetOverride {
    /// What the model and the surface get.
    pub visible_chars: Option<i64>,
    /// What history and audit keep.
    pub stored_chars: Option<i64>,
}

fn positive<T: TryFrom<i64>>(value: Option<i64>) -> Option<T> {
    value.filter(|value| *value > 0).and_then(|value| value.try_into().ok())
}

fn in_range(key: &str, value: Option<i64>, max: i64) -> Result<(), Problem> {
    match value {
        Some(value) if !(0..=max).contains(&value) => {
            let fault = if value < 0 { "is negative".to_owned() } else { format!("is larger than {max}") };
            Err(Problem::new(key, format!("{value} {fault}"), format!("Use 1 to {max}, or 0 for the tool's default.")))
        }
        _ => Ok(()),
    }
}

impl BudgetOverride {
    /// Checks the range of each cap and their order.
    pub fn validate(&self) -> Result<(), Problem> {
        in_range("visible_chars", self.visible_chars, OutputBudget::MAX as i64)?;
        in_range("stored_chars", self.stored_chars, OutputBudget::MAX as i64)?;
        match (positive::<usize>(self.visible_chars), positive::<usize>(self.stored_chars)) {
            (Some(visible), Some(stored)) if stored < visible => Err(Problem::new(
                "stored_chars",
                format!("stored_chars ({stored}) is less than visible_chars ({visible})"),
                "Raise stored_chars or lower visible_chars.",
            )),
            _ => Ok(()),
        }
    }

    /// A cap that is set holds, and the other moves if it must to keep stored at or above visible.
    fn apply(&self, base: OutputBudget) -> OutputBudget {
        let (visible, stored) = (positive(self.visible_chars), positive(self.stored_chars));
        let visible_chars = visible.unwrap_or(base.visible_chars.min(stored.unwrap_or(usize::MAX)));
        OutputBudget { visible_chars, stored_chars: stored.unwrap_or(base.stored_chars).max(visible_chars) }
    }
}

impl Override {
    /// The longest timeout: a week.
    pub const MAX_TIMEOUT_MS: i64 = 7 * 24 * 3_600_000;

    /// Whether this override is for that tool.
    pub fn names(&self, tool: &Descriptor) -> bool {
        self.source == tool.source && self.name == tool.name
    }

    /// Checks one override by itself.
    pub fn validate(&self) -> Result<(), Problem> {
        if self.name.trim().is_empty() {
            return Err(Problem::new("name", "the name is empty", "Name a tool as /tools shows it."));
        }
        if self.audit_category.as_ref().is_some_and(|category| category.trim().is_empty()) {
            return Err(Problem::new("audit_category", "the category is empty", "Name a category or remove the key."));
        }
        in_range("timeout_ms", self.timeout_ms, Self::MAX_TIMEOUT_MS)?;
        self.output_budget.unwrap_or_default().validate().map_err(|problem| problem.under("output_budget"))
    }

    /// Checks each override and refuses duplicates. Keys are relative to the list: `[2].name`.
    pub fn validate_all(overrides: &[Self]) -> Result<(), Problem> {
        let mut seen = std::collections::HashSet::new();
        for (index, entry) in overrides.iter().enumerate() {
            entry.validate().map_err(|problem| problem.under(format!("[{index}]")))?;
            if !seen.insert((&entry.source, &entry.name)) {
                let message = format!("duplicate override for `{}` from {}", entry.name, entry.source);
                return Err(Problem::new(format!("[{index}].name"), message, "Merge the two entries into one."));
            }
        }
        Ok(())
    }

    /// Refuses a `builtin` override that names none of `known`, since a typo would leave the tool ungoverned.
    /// Keys are paths from the top of the configuration.
    pub fn check_builtin_names(overrides: &[Self], known: &[&str]) -> Result<(), Problem> {
        let unknown = |entry: &&Self| entry.source == Source::Builtin && !known.contains(&entry.name.as_str());
        let Some((index, entry)) = overrides.iter().enumerate().find(|(_, entry)| unknown(entry)) else {
            return Ok(());
        };
        let fix = match nearest(&entry.name, known.iter().copied()) {
            _ if entry.name.starts_with("mcp_") => "For an MCP tool, write `source: mcp:<server id>`.".to_owned(),
            Some(name) => format!("Did you mean `{name}`?"),
            None => "Remove the entry.".to_owned(),
        };
        Err(Problem::new(name_key(index), format!("there is no built-in tool `{}`", entry.name), fix))
    }

    /// A warning for each MCP override that matches none of `tools`. Its server may simply not be running.
    /// Keys are paths from the top of the configuration.
    pub fn unmatched_mcp<'a>(overrides: &[Self], tools: impl IntoIterator<Item = &'a Descriptor>) -> Vec<Problem> {
        let tools: Vec<_> = tools.into_iter().collect();
        let mut warnings = Vec::new();
        for (index, entry) in overrides.iter().enumerate() {
            let Source::Mcp(server) = &entry.source else { continue };
            if tools.iter().any(|tool| entry.names(tool)) {
                continue;
            }
            let siblings = tools.iter().filter(|tool| tool.source == entry.source).map(|tool| tool.name.as_str());
            let fix = match nearest(&entry.name, siblings) {
                Some(name) => format!("Use the visible name, such as `{name}`."),
                None => format!("Check that server `{server}` is enabled and includes the tool."),
            };
            let message = format!("the override for `{}` matches no tool of {}", entry.name, entry.source);
            warnings.push(Problem::new(name_key(index), message, fix));
        }
        warnings
    }
}

fn name_key(index: usize) -> String {
    format!("tool_governance.overrides[{index}].name")
}

impl Descriptor {
    /// The effective descriptor: this one with its override, if it has one.
    #[must_use]
    pub fn with_overrides(mut self, overrides: &[Override]) -> Self {
        let Some(entry) = overrides.iter().find(|entry| entry.names(&self)) else { return self };
        let approval = entry.approval_policy.unwrap_or(self.approval_policy);
        let execution = entry.execution_policy.unwrap_or(self.execution_policy);
        if self.risk == Risk::ForceRequired {
            self.approval_policy = self.approval_policy.max(approval);
            self.execution_policy = self.execution_policy.max(execution);
        } else {
            self.risk = entry.risk.unwrap_or(self.risk);
            self.approval_policy = approval;
            self.execution_policy = execution;
        }
        self.enabled = entry.enabled.unwrap_or(self.enabled);
        self.timeout_ms = positive(entry.timeout_ms).unwrap_or(self.timeout_ms);
        self.output_budget = entry.output_budget.unwrap_or_default().apply(self.output_budget);
        if let Some(category) = &entry.audit_category {
            self.audit_category.clone_from(category);
        }
        self
    }
}
