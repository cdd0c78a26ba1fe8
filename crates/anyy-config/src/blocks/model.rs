//! The `model` block.

use serde::Deserialize;

use crate::Problem;

/// Which model answers, and where it is.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// A wire format or a named preset.
    pub provider: Option<String>,
    /// The model's name at that provider.
    pub name: Option<String>,
    /// Where the API is.
    pub base_url: Option<String>,
    /// The variable that holds the key. Local servers need none.
    pub api_key_env: Option<String>,
    /// The size of the model's context window.
    pub context_tokens: Option<u64>,
}

impl ModelConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
