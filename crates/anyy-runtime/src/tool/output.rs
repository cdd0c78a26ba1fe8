//! What a tool returns.

use std::path::PathBuf;

use anyy_models::Image;
use anyy_policy::Status;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Artifact;

/// A tool's result, before masking and budgets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Output {
    pub status: Status,
    pub text: String,
    /// For surfaces and the audit log. The model does not see it.
    pub metadata: Map<String, Value>,
    /// Shown to a model that sees.
    pub images: Vec<Image>,
    /// Files that the call made or received. They bring the `artifact` toolset into the turn.
    pub artifacts: Vec<Artifact>,
    /// Where the text comes from, if it is outside text: a page, a mail, another server.
    pub outside: Option<String>,
    /// A model may have written the text, so its links are no freer than any that a model composes.
    #[serde(default)]
    pub recalled: bool,
    /// A file from [`Call::result_file`](crate::Call::result_file) that holds more of the output than `text` does.
    pub persisted: Option<PathBuf>,
    /// Set by [`Call::fork`](crate::Call::fork): the call's real result is that of its children.
    #[serde(skip)]
    pub joins: bool,
}

impl Output {
    /// A success.
    pub fn text(text: impl Into<String>) -> Self {
        Self::with_status(Status::Success, text)
    }

    /// A call that ran and failed, with something to show for it.
    pub fn error(text: impl Into<String>) -> Self {
        Self::with_status(Status::Error, text)
    }

    pub fn with_status(status: Status, text: impl Into<String>) -> Self {
        let (metadata, images, artifacts) = Default::default();
        Self {
            status,
            text: text.into(),
            metadata,
            images,
            artifacts,
            outside: None,
            recalled: false,
            persisted: None,
            joins: false,
        }
    }

    #[must_use]
    pub fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata.insert(key.to_owned(), value.into());
        self
    }

    #[must_use]
    pub fn outside(self, source: impl Into<String>) -> Self {
        Self { outside: Some(source.into()), ..self }
    }

    /// For text that was stored by a session that had read outside text.
    #[must_use]
    pub fn recalled(self, source: impl Into<String>) -> Self {
        Self { recalled: true, ..self.outside(source) }
    }

    #[must_use]
    pub fn artifact(mut self, artifact: Artifact) -> Self {
        self.artifacts.push(artifact);
        self
    }

    /// Shows the artifact to the model, if it is an image.
    #[must_use]
    pub fn showing(mut self, artifact: &Artifact) -> Self {
        self.images.extend(artifact.image());
        self
    }
}

impl From<anyhow::Error> for Output {
    fn from(error: anyhow::Error) -> Self {
        Self::with_status(crate::error::status_of(&error), format!("{error:#}"))
    }
}
