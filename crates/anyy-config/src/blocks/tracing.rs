//! The `tracing` block.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use crate::{Problem, Template};

const TRACES_PATH: &str = "/v1/traces";

/// Export of OpenTelemetry traces.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TracingConfig {
    /// A collector's OTLP/HTTP address. Without it, nothing is traced.
    pub endpoint: Option<Url>,
    /// Headers to send it.
    pub headers: BTreeMap<String, Template>,
    /// The `service.name` of the spans. Not set means `anyy`.
    pub service_name: Option<String>,
    /// Whether spans carry messages, arguments and results.
    pub content: bool,
}

impl TracingConfig {
    /// Where spans are posted.
    pub fn url(&self) -> Option<Url> {
        let mut url = self.endpoint.clone()?;
        let path = url.path().trim_end_matches('/');
        url.set_path(&format!("{}{TRACES_PATH}", path.strip_suffix(TRACES_PATH).unwrap_or(path)));
        Some(url)
    }

    pub(crate) fn validate(&self) -> Result<(), Problem> {
        if self.endpoint.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
            let fix = "Give the collector's OTLP/HTTP address, like http://127.0.0.1:4318.";
            return Err(Problem::new("endpoint", "it is not an http or https address", fix));
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match self.headers.keys().all(|name| is_name(name)) {
            true => Ok(()),
            false => Err(Problem::new("headers", "one of its keys is not a header's name", "Write `Name: value`.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_traces_path_is_added_once() {
        for path in ["/otel", "/otel/", "/otel/v1/traces", "/otel/v1/traces/"] {
            let endpoint = Some(format!("https://example.com{path}?a=b").parse().unwrap());
            let url = TracingConfig { endpoint, ..TracingConfig::default() }.url().unwrap();
            assert_eq!(url.as_str(), "https://example.com/otel/v1/traces?a=b");
        }
    }
}
