//! The `artifacts`, `transcription` and `skills` blocks.

use serde::Deserialize;

use crate::Problem;

/// Attachments and generated files.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactsConfig {}

impl ArtifactsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Speech to text.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TranscriptionConfig {}

impl TranscriptionConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Skills.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillsConfig {}

impl SkillsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
