//! Models and MCP servers, as `config.yaml` has them. Both agents describe them in nearly the same words.

use anyhow::{Context, Result, bail, ensure};
use anyy_runtime::ToolsetList;
use serde_json::{Value, json};

use crate::keys::{Keys, variable_of};
use crate::read::Loose;
use crate::source::{Skipped, Source};

/// The agents' names for a service; Anyy's `provider` for it; its address; and the variables for its key.
/// Where the provider is one of those names, Anyy knows the address. Otherwise it is written out.
#[rustfmt::skip]
const SERVICES: [(&str, &str, &str, &str); 15] = [
    ("anthropic claude", "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    ("openai-responses openai openai-api", "openai-responses", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    ("openrouter", "openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    ("gemini google", "gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY GOOGLE_API_KEY"),
    ("deepseek", "deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    ("ollama", "ollama", "http://127.0.0.1:11434", ""),
    ("lmstudio", "lmstudio", "http://127.0.0.1:1234/v1", ""),
    ("zai", "openai", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY GLM_API_KEY Z_AI_API_KEY"),
    ("kimi-coding moonshot", "openai", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY KIMI_API_KEY"),
    ("alibaba", "openai", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    ("xai", "openai", "https://api.x.ai/v1", "XAI_API_KEY"),
    ("nvidia", "openai", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    ("huggingface", "openai", "https://router.huggingface.co/v1", "HF_TOKEN"),
    ("minimax", "anthropic", "https://api.minimax.io/anthropic/v1", "MINIMAX_API_KEY"),
    ("minimax-cn", "anthropic", "https://api.minimaxi.com/anthropic/v1", "MINIMAX_CN_API_KEY"),
];

/// Each of Anyy's toolsets, with the agents' names for it and for its tools.
const TOOLSETS: [(&str, &str); 14] = [
    ("web", "search web_search web_fetch group:web"),
    ("sessions", "session_search sessions_list sessions_history"),
    ("memory", "memory_search memory_get group:memory"),
    ("tasks", "todo"),
    ("automation", "cronjob cron automations"),
    ("clarify", ""),
    ("file", "read write edit apply_patch group:fs"),
    ("messaging", "message group:messaging"),
    ("skills", ""),
    ("subagents", "delegation sessions_spawn"),
    ("terminal", "exec process code_execution group:runtime"),
    ("tts", ""),
    ("media_generation", "image_gen image_generate"),
    ("browser", ""),
];

/// A model as an agent names it.
pub struct Model<'a> {
    pub provider: &'a str,
    pub name: &'a str,
    pub base_url: Option<&'a str>,
    /// The agent's name for the wire format.
    pub api: Option<&'a str>,
    /// The key itself, a reference to it, or `null`.
    pub key: Value,
    pub headers: &'a Value,
    pub context_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

impl Model<'_> {
    pub fn block(&self, keys: &mut Keys) -> Result<Value> {
        let is_usual = |usual: &str| self.base_url.is_none_or(|url| without_version(url) == without_version(usual));
        let named = SERVICES.iter().find(|(names, ..)| has_word(names, &self.provider.to_lowercase()));
        let at_address = || self.base_url.and_then(|_| SERVICES.iter().find(|(_, _, url, _)| is_usual(url)));
        let service = named.filter(|(_, _, url, _)| is_usual(url)).or_else(at_address);
        let mut block = match (service, self.base_url) {
            (Some((names, provider, ..)), _) if has_word(names, provider) => json!({"provider": provider}),
            (Some((_, provider, url, _)), _) => json!({"provider": provider, "base_url": url}),
            (None, Some(url)) => self.at(url, named.map(|service| service.1))?,
            (None, None) => bail!("Anyy cannot log in to {}. `anyy setup` connects another", self.provider),
        };
        block["name"] = self
            .name
            .strip_prefix("anthropic/")
            .filter(|_| block["provider"] == "anthropic")
            .unwrap_or(self.name)
            .into();

        let variables: Vec<_> =
            named.or(service).into_iter().flat_map(|service| service.3.split_whitespace()).collect();
        let usual = variables.iter().find(|name| keys.get(name).is_some()).or(variables.first()).copied();
        let label = format!("{}_api_key", self.provider);
        let variable = match (variable_of(&self.key), self.key.as_str().filter(|key| !key.is_empty())) {
            (None, Some(key)) => Some(keys.stash(&label, key)),
            (None, None) if self.key.is_object() => bail!("its key is in a secret store that Anyy cannot read"),
            (named, _) => named.or(usual).map(|name| {
                // The owner's key for a vendor must not go to another server because both have one name.
                let own = service.is_none().then(|| keys.rename(name, &label)).flatten();
                own.unwrap_or_else(|| name.to_owned())
            }),
        };
        block["api_key_env"] = json!(variable);
        block["context_tokens"] = json!(self.context_tokens);
        block["output_tokens"] = json!(self.output_tokens);
        block["headers"] = templates(keys, self.provider, self.headers)?;
        Ok(pruned(block))
    }

    fn at(&self, url: &str, usual: Option<&str>) -> Result<Value> {
        ensure!(!url.contains(['@', '?']), "its address may hold a secret, which config.yaml must not");
        let url = url.trim_end_matches('/');
        let provider = match self.api {
            Some("chat_completions" | "openai_chat" | "openai-completions") => "openai",
            Some("codex_responses" | "openai-responses") => "openai-responses",
            Some("anthropic_messages" | "anthropic-messages") => "anthropic",
            Some("ollama") => "ollama",
            Some(other) => bail!("Anyy does not speak the API `{other}`"),
            None if usual == Some("anthropic") || url.ends_with("/anthropic") => "anthropic",
            None => "openai",
        };
        // Anthropic's own libraries add the version to an address, and Anyy does not.
        let url = if provider == "anthropic" { format!("{}/v1", without_version(url)) } else { url.to_owned() };
        Ok(json!({"provider": provider, "base_url": url}))
    }
}

impl Source {
    /// Takes the main model and then its fallbacks, each by its name. The first that Anyy can use leads.
    pub fn set_models(&mut self, models: Vec<(String, Result<Value>)>) {
        let usable = |(name, block)| self.skipped.unless_failed(format_args!("the model {name}"), block);
        let mut blocks = models.into_iter().filter_map(usable);
        self.model = blocks.next().map(|mut main| {
            main["fallbacks"] = blocks.collect();
            pruned(main)
        });
    }

    pub fn set_servers(&mut self, servers: &Value) {
        for (id, entry) in servers.members() {
            let server = server(id, entry, &mut self.keys, &mut self.skipped);
            let server = self.skipped.unless_failed(format_args!("the MCP server {id}"), server);
            self.servers.extend(server.map(|server| (id.clone(), server)));
        }
    }
}

fn server(id: &str, entry: &Value, keys: &mut Keys, skipped: &mut Skipped) -> Result<Value> {
    let transport = entry.word(&["transport", "type"]);
    ensure!(transport != Some("sse"), "Anyy speaks streamable HTTP, and not the older SSE transport");
    let owner = format!("mcp_{id}");
    let mut server = match entry.word(&["url"]) {
        Some(_) => {
            json!({"url": keys.template(&owner, "url", &entry["url"]), "headers": templates(keys, &owner, &entry["headers"])?})
        }
        None => json!({
            "command": entry.word(&["command"]).context("it has no command and no url")?,
            "args": arguments(keys, &owner, &entry["args"].words()),
            "env": templates(keys, &owner, &entry["env"])?,
            "cwd": entry.word(&["cwd", "workingDirectory"]),
        }),
    };
    let filter = entry.get("toolFilter").unwrap_or(&entry["tools"]);
    let (excluded, mut included) = (filter["exclude"].words(), filter["include"].words());
    // Anyy takes names only, and which ones a pattern stands for is known once the server has started.
    if included.iter().chain(&excluded).any(|name| name.contains('*')) {
        included.clear();
    }
    included.retain(|name| !excluded.contains(name));
    server["include"] = json!(included);
    server["enabled"] = json!((entry["enabled"] == false).then_some(false));
    let timeout = entry["requestTimeoutMs"].as_f64().or(entry["timeout"].as_f64().map(|seconds| seconds * 1000.0));
    server["policy"] = pruned(json!({"timeout_ms": timeout.map(|millis| millis as u64)}));
    let known = "url headers command args env cwd workingDirectory transport type enabled tools toolFilter timeout requestTimeoutMs";
    skipped.others(format_args!("settings of the MCP server {id}"), entry.used_keys(), known);
    Ok(pruned(server))
}

/// A secret on a command line goes by the option in front of it, as in `--api-key VALUE` and `--api-key=VALUE`.
fn arguments(keys: &mut Keys, owner: &str, args: &[String]) -> Vec<String> {
    let convert = |(at, arg): (usize, &String)| {
        let is_label = |label: &str| label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let labelled = arg.split_once(['=', ':']).filter(|(label, rest)| is_label(label) && !rest.starts_with("//"));
        let (label, value) = match labelled {
            Some((label, value)) => (label, value.trim_start()),
            None if arg.starts_with('-') => return arg.clone(),
            None => {
                let option = args[..at].last().filter(|option| option.starts_with('-') && is_label(option));
                (option.map_or("argument", String::as_str), arg.as_str())
            }
        };
        let lead = arg.strip_suffix(value).unwrap_or_default();
        format!("{lead}{}", keys.template(owner, label.trim_start_matches('-'), &value.into()))
    };
    args.iter().enumerate().map(convert).collect()
}

fn templates(keys: &mut Keys, owner: &str, values: &Value) -> Result<Value> {
    let convert = |(key, value): (&String, &Value)| {
        ensure!(!value.is_object() || variable_of(value).is_some(), "{key} is in a secret store that Anyy cannot read");
        Ok((key.clone(), keys.template(owner, key, value)))
    };
    values.members().filter(|(_, value)| !value.is_null()).map(convert).collect()
}

/// The toolsets for a job that may use only these toolsets or tools. Without a limit, `None`.
pub fn toolsets(allowed: &Value, source: &Source, lost: &mut Vec<String>) -> Option<ToolsetList> {
    let names = allowed.words();
    if allowed.is_null() || names.iter().any(|name| ["*", "all", "hermes-cli"].contains(&name.as_str())) {
        return None;
    }
    let ours = |name: &String| {
        let built_in = TOOLSETS.iter().find(|(ours, theirs)| ours == name || has_word(theirs, name));
        let servers = || source.servers.keys().map(String::as_str);
        let server = servers().find(|id| *id == name.trim_start_matches("mcp-"));
        let found = built_in.map(|(ours, _)| (*ours).to_owned());
        let found = found.or(server.map(|id| anyy_policy::mcp::toolset_name(id, servers())));
        lost.extend(found.is_none().then(|| format!("the toolset {name}")));
        found
    };
    Some(names.iter().filter_map(ours).collect())
}

fn has_word(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|other| other == word)
}

fn without_version(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches("/v1")
}

/// Without the members that say nothing.
fn pruned(mut block: Value) -> Value {
    if let Some(members) = block.as_object_mut() {
        members.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
    block
}
