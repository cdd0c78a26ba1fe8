//! The `transcription` and `skills` blocks.

use serde::Deserialize;
use url::Url;

use crate::Problem;

/// Speech to text, by an OpenAI-compatible endpoint (`model`) or by a program (`command`).
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TranscriptionConfig {
    pub model: Option<String>,
    /// OpenAI's, unless set.
    pub base_url: Option<Url>,
    pub api_key_env: Option<String>,
    /// An ISO 639-1 code, for an endpoint that should not guess.
    pub language: Option<String>,
    /// It gets the recording's path in place of `{file}`, and prints the text.
    pub command: Vec<String>,
}

impl TranscriptionConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        let problem = |key: &str, message: &str, fix: &str| Err(Problem::new(key, message, fix));
        let has_command = !self.command.is_empty();
        if has_command && (self.model.is_some() || self.base_url.is_some()) {
            problem("command", "there is both a command and an endpoint", "Keep one of them.")
        } else if has_command && !self.command.iter().any(|word| word.contains("{file}")) {
            problem("command", "the command is not given the recording", "Add \"{file}\" as an argument.")
        } else if self.model.is_none() && (self.base_url.is_some() || self.api_key_env.is_some()) {
            problem("model", "the endpoint has no model", "Add one, such as `model: whisper-1`.")
        } else if self.base_url.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
            problem("base_url", "this is not an http or https address", "Write it like http://127.0.0.1:8000/v1.")
        } else {
            Ok(())
        }
    }
}

/// Where skills are looked for, and how much of the prompt they may take.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillsConfig {
    /// More folders of skills, after the workspace's and the profile's.
    pub dirs: Vec<String>,
    pub disabled: Vec<String>,
    pub from_workspace: bool,
    pub prompt_chars: usize,
}

impl Default for SkillsConfig {
    fn default() -> Self {
        Self { dirs: Vec::new(), disabled: Vec::new(), from_workspace: true, prompt_chars: 12_000 }
    }
}

impl SkillsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        match self.dirs.iter().position(|folder| folder.trim().is_empty()) {
            Some(index) => Err(Problem::new(format!("dirs[{index}]"), "this names no folder", "Remove it.")),
            None => Ok(()),
        }
    }
}
