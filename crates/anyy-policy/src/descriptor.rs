//! A tool as plain data: its name, its schema and how it is governed.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ApprovalPolicy, ExecutionPolicy, Problem, Risk, Status};

/// Where a tool comes from. Written `builtin` or `mcp:ID`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    /// Part of Anyy.
    #[default]
    Builtin,
    /// The MCP server with this id, spelt as in the configuration.
    Mcp(String),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin => f.pad("builtin"),
            Self::Mcp(id) => f.pad(&format!("mcp:{id}")),
        }
    }
}

impl FromStr for Source {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text.trim().strip_prefix("mcp:").map(str::trim) {
            Some(id) if !id.is_empty() => Ok(Self::Mcp(id.to_owned())),
            None if text.trim() == "builtin" => Ok(Self::Builtin),
            _ => {
                Err(Problem::new("", format!("`{text}` is not a tool source"), "Write `builtin` or `mcp:<server id>`."))
            }
        }
    }
}

impl TryFrom<String> for Source {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

/// Caps on a result, in Unicode characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputBudget {
    /// What the model and the surface get.
    pub visible_chars: usize,
    /// What history and audit keep.
    pub stored_chars: usize,
}

impl OutputBudget {
    /// The largest value of either cap.
    pub const MAX: usize = 1_000_000;
    /// The caps of a tool that names none.
    pub const DEFAULT: Self = Self { visible_chars: 20_000, stored_chars: 200_000 };
}

/// The policy that a tool declares: a preset, adjusted with the `const` builders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Governance {
    /// How much harm it can do.
    pub risk: Risk,
    /// Whom it asks.
    pub approval_policy: ApprovalPolicy,
    /// How it is carried out.
    pub execution_policy: ExecutionPolicy,
    /// Caps on its result.
    pub output_budget: OutputBudget,
    /// How long it may run.
    pub timeout_ms: u64,
    /// Its audit stream. By default, the name of its toolset.
    pub audit_category: Option<&'static str>,
}

impl Governance {
    /// Changes nothing: `read`, `none`, `direct`.
    pub const READ: Self = Self {
        risk: Risk::Read,
        approval_policy: ApprovalPolicy::None,
        execution_policy: ExecutionPolicy::Direct,
        output_budget: OutputBudget::DEFAULT,
        timeout_ms: 60_000,
        audit_category: None,
    };
    /// A small write that is recorded: `runtime-low`, `none`, `audit`.
    pub const AUDITED: Self = Self { risk: Risk::RuntimeLow, execution_policy: ExecutionPolicy::Audit, ..Self::READ };
    /// An outside effect that a rule or grant may allow: `runtime-high`, `hook`, `confirm`.
    pub const CONFIRM: Self = Self {
        risk: Risk::RuntimeHigh,
        approval_policy: ApprovalPolicy::Hook,
        execution_policy: ExecutionPolicy::Confirm,
        ..Self::READ
    };
    /// An outside effect that a person decides each time: `runtime-high`, `always`, `confirm`.
    pub const ALWAYS_CONFIRM: Self = Self { approval_policy: ApprovalPolicy::Always, ..Self::CONFIRM };
    /// A change to this machine: `runtime-high`, `hook`, `change_plan`.
    pub const CHANGE_PLAN: Self = Self { execution_policy: ExecutionPolicy::ChangePlan, ..Self::CONFIRM };

    /// With another risk.
    pub const fn risk(self, risk: Risk) -> Self {
        Self { risk, ..self }
    }

    /// With another timeout.
    pub const fn timeout_ms(self, timeout_ms: u64) -> Self {
        Self { timeout_ms, ..self }
    }

    /// With other caps on the result.
    pub const fn budget(self, visible_chars: usize, stored_chars: usize) -> Self {
        Self { output_budget: OutputBudget { visible_chars, stored_chars }, ..self }
    }

    /// With another audit stream.
    pub const fn audit(self, category: &'static str) -> Self {
        Self { audit_category: Some(category), ..self }
    }
}

/// Who must agree before a tool runs, going by its descriptor alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decider {
    /// It just runs.
    Nobody,
    /// Rules, grants and the external hook.
    Hook,
    /// The owner.
    Person,
}

/// One tool, as `tools.list` reports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    /// The name that the model calls.
    pub name: String,
    /// Where it comes from.
    pub source: Source,
    /// What the model is told about it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// A disabled tool is never visible.
    pub enabled: bool,
    /// The toolset that must be selected for it to be visible.
    pub toolset: String,
    /// How much harm it can do.
    pub risk: Risk,
    /// Whom it asks.
    pub approval_policy: ApprovalPolicy,
    /// How it is carried out.
    pub execution_policy: ExecutionPolicy,
    /// Caps on its result.
    pub output_budget: OutputBudget,
    /// How long it may run.
    pub timeout_ms: u64,
    /// The audit stream that records it.
    pub audit_category: String,
}

impl Descriptor {
    /// An enabled, built-in tool. For an MCP tool, set `source` afterwards.
    pub fn new(
        name: impl Into<String>,
        toolset: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        governance: Governance,
    ) -> Self {
        let toolset = toolset.into();
        Self {
            name: name.into(),
            source: Source::Builtin,
            description: description.into(),
            input_schema,
            enabled: true,
            audit_category: governance.audit_category.map_or_else(|| toolset.clone(), str::to_owned),
            toolset,
            risk: governance.risk,
            approval_policy: governance.approval_policy,
            execution_policy: governance.execution_policy,
            output_budget: governance.output_budget,
            timeout_ms: governance.timeout_ms,
        }
    }

    /// Who must agree before it runs.
    pub fn decider(&self) -> Decider {
        if self.is_forced() || self.approval_policy == ApprovalPolicy::Always {
            Decider::Person
        } else if self.approval_policy == ApprovalPolicy::Hook || self.execution_policy == ExecutionPolicy::Confirm {
            Decider::Hook
        } else {
            Decider::Nobody
        }
    }

    /// Whether a call is recorded even when nobody had to decide it.
    pub fn is_audited(&self) -> bool {
        self.execution_policy != ExecutionPolicy::Direct || self.decider() != Decider::Nobody
    }

    /// The status of a call that waits for a decision.
    pub fn pending_status(&self) -> Status {
        if self.execution_policy.makes_plan() { Status::ChangePlanCreated } else { Status::NeedsApproval }
    }

    pub(crate) fn is_forced(&self) -> bool {
        self.risk == Risk::ForceRequired || self.execution_policy == ExecutionPolicy::ForceChangePlan
    }
}
