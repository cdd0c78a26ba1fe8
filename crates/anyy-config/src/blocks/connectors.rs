//! The `email`, `calendar`, `tts`, `media_generation` and `computer_use` blocks.

use serde::Deserialize;

use crate::Problem;

/// The mail account.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmailConfig {}

impl EmailConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// The calendar account.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CalendarConfig {}

impl CalendarConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Speech output.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TtsConfig {}

impl TtsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Image generation.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MediaGenerationConfig {}

impl MediaGenerationConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// Desktop control.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ComputerUseConfig {
    /// Whether the tool is wired at all.
    pub enabled: bool,
}

impl ComputerUseConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }
}
