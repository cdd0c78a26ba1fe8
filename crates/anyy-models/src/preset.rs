//! The providers that Anyy knows by name.

/// A kind of model server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    /// OpenAI's Chat Completions, and any server that copies it.
    OpenAi,
    OpenAiResponses,
    Anthropic,
    OpenRouter,
    Gemini,
    DeepSeek,
    Ollama,
    LmStudio,
    LlamaCpp,
    Vllm,
}

/// What a provider's name stands for.
#[derive(Debug, PartialEq, Eq)]
pub struct Preset {
    pub provider: Provider,
    /// The value of `model.provider`.
    pub id: &'static str,
    /// The name for people.
    pub title: &'static str,
    pub base_url: &'static str,
    /// Where its key is usually kept. Empty for a server that people run themselves.
    pub key_variables: &'static [&'static str],
    /// The model to use when none is named. A self-hosted server is asked instead.
    pub default_model: Option<&'static str>,
}

const fn hosted(
    provider: Provider,
    id: &'static str,
    title: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
    model: &'static str,
) -> Preset {
    Preset { provider, id, title, base_url, key_variables, default_model: Some(model) }
}

const fn local(provider: Provider, id: &'static str, title: &'static str, base_url: &'static str) -> Preset {
    Preset { provider, id, title, base_url, key_variables: &[], default_model: None }
}

/// Every preset, in the order that discovery tries them.
#[rustfmt::skip]
pub static PRESETS: [Preset; 10] = [
    hosted(Provider::Anthropic, "anthropic", "Anthropic", "https://api.anthropic.com/v1",
        &["ANTHROPIC_API_KEY"], "claude-sonnet-5-6"),
    hosted(Provider::OpenAiResponses, "openai-responses", "OpenAI", "https://api.openai.com/v1",
        &["OPENAI_API_KEY"], "gpt-6.2-sol"),
    hosted(Provider::OpenAi, "openai", "OpenAI-compatible server", "https://api.openai.com/v1",
        &["OPENAI_API_KEY"], "gpt-5.5"),
    hosted(Provider::OpenRouter, "openrouter", "OpenRouter", "https://openrouter.ai/api/v1",
        &["OPENROUTER_API_KEY"], "openrouter/auto"),
    hosted(Provider::Gemini, "gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "gemini-flash-latest"),
    hosted(Provider::DeepSeek, "deepseek", "DeepSeek", "https://api.deepseek.com/v1",
        &["DEEPSEEK_API_KEY"], "deepseek-flash"),
    local(Provider::Ollama, "ollama", "Ollama", "http://127.0.0.1:11434"),
    local(Provider::LmStudio, "lmstudio", "LM Studio", "http://127.0.0.1:1234/v1"),
    local(Provider::LlamaCpp, "llamacpp", "llama.cpp", "http://127.0.0.1:8080/v1"),
    local(Provider::Vllm, "vllm", "vLLM", "http://127.0.0.1:8000/v1"),
];

impl Provider {
    /// The provider that `model.provider` names.
    pub fn from_id(id: &str) -> Option<Self> {
        PRESETS.iter().find(|preset| preset.id == id).map(|preset| preset.provider)
    }

    /// Its defaults.
    pub fn preset(self) -> &'static Preset {
        PRESETS.iter().find(|preset| preset.provider == self).expect("every provider has a preset")
    }

    /// Whether people run this kind of server themselves.
    pub fn is_self_hosted(self) -> bool {
        self.preset().key_variables.is_empty()
    }
}

/// The context window to assume. Guessing too high is the cheaper mistake: the provider then reports an overflow,
/// and the history is compacted.
pub(crate) fn default_context_tokens(provider: Provider, model: &str) -> u64 {
    const FAMILIES: [(&str, u64); 7] = [
        ("claude", 200_000),
        ("gpt-5", 272_000),
        ("gpt-6", 272_000),
        ("gpt-4.1", 1_000_000),
        ("gemini", 1_000_000),
        ("deepseek-flash", 1_000_000),
        ("deepseek-v4", 1_000_000),
    ];
    if provider.is_self_hosted() {
        return 32_768;
    }
    FAMILIES.iter().find(|(family, _)| model.contains(family)).map_or(128_000, |(_, tokens)| *tokens)
}
