//! The fixed vocabularies of governance. Each word is spelt the same in YAML, JSON, the database and on screen.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word for this value.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = UnknownWord;

            fn from_str(word: &str) -> Result<Self, UnknownWord> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(UnknownWord { word: word.to_owned(), known: &[$($word),+] }),
                }
            }
        }
    };
}

/// A word outside its vocabulary.
#[derive(Debug, thiserror::Error)]
#[error("`{word}` is not one of {}", known.join(", "))]
pub struct UnknownWord {
    word: String,
    known: &'static [&'static str],
}

vocabulary! {
    /// How much harm a tool can do, from least to most.
    Risk {
        /// Changes nothing.
        Read = "read",
        /// Changes Anyy's own records.
        RuntimeLow = "runtime-low",
        /// Changes the user's files or accounts.
        RuntimeHigh = "runtime-high",
        /// Changes how the agent behaves, but not what it may do.
        ConfigLow = "config-low",
        /// Changes what the agent may do.
        ConfigHigh = "config-high",
        /// Touches secrets.
        CredentialHigh = "credential-high",
        /// Can do anything.
        Dangerous = "dangerous",
        /// A person decides each call, and no override changes that.
        ForceRequired = "force-required",
    }
}

vocabulary! {
    /// Whom a tool asks on its own account.
    ApprovalPolicy {
        /// Nobody.
        None = "none",
        /// Rules, grants and the external hook; a person if they do not allow it.
        Hook = "hook",
        /// A person, each time.
        Always = "always",
    }
}

vocabulary! {
    /// How a call is carried out.
    ExecutionPolicy {
        /// It runs.
        Direct = "direct",
        /// It runs and is recorded.
        Audit = "audit",
        /// It waits for approval unless the hook allows it.
        Confirm = "confirm",
        /// It becomes a plan first.
        ChangePlan = "change_plan",
        /// It becomes a plan that a person decides.
        ForceChangePlan = "force_change_plan",
    }
}

vocabulary! {
    /// What a command may do. Each level includes those before it.
    #[derive(Default)]
    Access {
        /// Read, secrets excepted.
        #[default]
        Read = "read",
        /// Also write the workspace, temporary files and build caches.
        Workspace = "workspace",
        /// Also reach the network.
        Network = "network",
        /// All that the user can.
        Full = "full",
    }
}

vocabulary! {
    /// How a call ended.
    Status {
        /// It did what was asked.
        Success = "success",
        /// It ran and failed.
        Error = "error",
        /// It waits for approval.
        NeedsApproval = "needs_approval",
        /// Its plan waits for approval.
        ChangePlanCreated = "change_plan_created",
        /// It ran out of time.
        Timeout = "timeout",
        /// It was stopped.
        Cancelled = "cancelled",
        /// Its arguments were bad.
        Invalid = "invalid",
        /// The tool is unknown, hidden, disabled or without its service.
        Unavailable = "unavailable",
        /// A rule or a person denied it.
        Unauthorized = "unauthorized",
    }
}

/// A bare list of words: a derived schema would spend the model's tokens on each variant's description.
impl schemars::JsonSchema for Access {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Access".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": Self::ALL})
    }
}

impl Status {
    /// Whether the call waits for a decision.
    pub const fn is_pending(self) -> bool {
        matches!(self, Self::NeedsApproval | Self::ChangePlanCreated)
    }

    /// Whether the call was stopped before it began.
    pub const fn is_blocked(self) -> bool {
        matches!(self, Self::Invalid | Self::Unavailable | Self::Unauthorized)
    }
}

impl ExecutionPolicy {
    /// Whether a call becomes a ChangePlan before it has any effect.
    pub const fn makes_plan(self) -> bool {
        matches!(self, Self::ChangePlan | Self::ForceChangePlan)
    }
}
