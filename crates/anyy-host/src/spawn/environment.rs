//! A child's environment, and the removal of secrets from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Words that mark a variable as a secret when they stand between underscores in its name.
const SECRET_WORDS: &[&str] = &["CREDENTIAL", "CREDENTIALS", "DSN", "KEYS", "PASS", "PAT", "SECRET", "SECRETS"];
/// Endings of such words, as in `PGPASSWORD` and `NGROK_AUTHTOKEN`.
const SECRET_ENDINGS: &[&str] = &["APIKEY", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN", "WEBHOOK"];
/// Endings of whole names.
const SECRET_SUFFIXES: &[&str] = &["_AUTH", "_KEY", "_KEY_ID", "_PWD"];
/// How the keys of well-known issuers begin.
const SECRET_PREFIXES: &[&str] =
    &["sk-", "sk_live_", "ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA"];
/// A shorter known secret is too likely to be part of an innocent value.
const SHORTEST_SECRET: usize = 8;

/// All the variables that a child gets. Nothing is inherited.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn empty() -> Self {
        Self::default()
    }

    /// This process's own variables, secrets included. Only the gateway itself should be started with them.
    pub fn of_this_process() -> Self {
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
    }

    /// Drops each variable whose name or value looks like a secret, or whose value contains one of `known_secrets`.
    /// Variables named in `pass` stay regardless.
    pub fn without_secrets(mut self, known_secrets: &[String], pass: &[String]) -> Self {
        let is_known = |value: &str| {
            known_secrets.iter().any(|secret| secret.len() >= SHORTEST_SECRET && value.contains(secret.as_str()))
        };
        self.0.retain(|name, value| {
            pass.contains(name) || !(is_secret_name(name) || is_secret_value(value) || is_known(value))
        });
        self
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<N: Into<String>, V: Into<String>> Extend<(N, V)> for Environment {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, variables: I) {
        self.0.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let mut environment = Self::empty();
        environment.extend(variables);
        environment
    }
}

/// Shows names only, so that no value reaches a log.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Whether a variable or an HTTP header with this name and value belongs in `.env` rather than in the settings.
pub fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_login = name.ends_with("AUTHORIZATION") || name == "COOKIE";
    !value.is_empty() && (is_login || is_secret_name(&name) || is_secret_value(value))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret = |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) || name.split(['_', '-', '.']).any(is_secret)
}

fn is_secret_value(value: &str) -> bool {
    let url_with_password = value.split_once("://").is_some_and(|(_, rest)| {
        let authority = rest.split('/').next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
    });
    url_with_password
        || value.contains("PRIVATE KEY-----")
        || (value.len() >= 20 && SECRET_PREFIXES.iter().any(|prefix| value.starts_with(prefix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_settings_stay() {
        let secret = [
            ("OPENAI_API_KEY", "x"),
            ("TELEGRAM_BOT_TOKEN", "x"),
            ("PGPASSWORD", "x"),
            ("AWS_SECRET_ACCESS_KEY", "x"),
            ("npm_config__authToken", "x"),
            ("DATABASE_URL", "postgres://me:hunter2@db/app"),
            ("INNOCENT", "Bearer the-known-secret"),
            ("ALSO_INNOCENT", "ghp_0123456789012345678901"),
        ];
        let plain = [
            ("PATH", "/bin"),
            ("PWD", "/srv"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("GIT_CONFIG_KEY_0", "user.name"),
            ("SSH_AUTH_SOCK", "/run/agent"),
            ("PIP_INDEX_URL", "http://mirror:8080/a@b"),
            ("WANTED_TOKEN", "x"),
        ];
        let all: Environment = secret.into_iter().chain(plain).collect();
        let kept = all.without_secrets(&["the-known-secret".into(), "bin".into()], &["WANTED_TOKEN".into()]);
        assert_eq!(kept, plain.into_iter().collect());
    }
}
