//! `config.yaml`, checked and typed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyy_policy::{Override, ToolsetList};
use jiff::tz::TimeZone;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{ConfigError, MissingVariable, Problem, Profile, Secrets, blocks::*, error, file, outline::Node};

/// A valid configuration. The default is that of an empty file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How far a turn, a session and a child agent may go.
    pub limits: Limits,
    /// An IANA zone name. See [`Config::time_zone`].
    pub timezone: Option<String>,
    /// Where channels, automations and the dashboard work. See [`Config::workspace_dir`].
    pub workspace: Option<PathBuf>,
    /// Which tools new sessions see.
    pub toolsets: ToolsetsConfig,
    /// Overrides, rules and the external hook.
    pub tool_governance: ToolGovernance,
    /// The gateway's listener.
    pub gateway: GatewayConfig,
    /// Which model answers, and where it is.
    pub model: ModelConfig,
    /// Search and page reading.
    pub web: WebConfig,
    /// Long-term memory.
    pub memory: MemoryConfig,
    /// Scheduled runs.
    pub automation: AutomationConfig,
    /// MCP servers.
    pub mcp: McpConfig,
    /// The managed browser.
    pub browser: BrowserConfig,
    /// Chat channels.
    pub channels: ChannelsConfig,
    /// The mail account.
    pub email: EmailConfig,
    /// The calendar account.
    pub calendar: CalendarConfig,
    /// Speech output.
    pub tts: TtsConfig,
    /// Image generation.
    pub media_generation: MediaGenerationConfig,
    /// Desktop control.
    pub computer_use: ComputerUseConfig,
    /// Shell commands.
    pub terminal: TerminalConfig,
    /// What is kept so that changes can be undone.
    pub undo: UndoConfig,
    /// Speech to text.
    pub transcription: TranscriptionConfig,
    /// Skills.
    pub skills: SkillsConfig,
    /// Other machines.
    pub hosts: HostsConfig,
    /// Trace export.
    pub tracing: TracingConfig,
    /// How long records are kept.
    pub retention: RetentionConfig,
    #[serde(skip)]
    origin: Arc<Origin>,
}

/// Where a configuration came from, so that a fault found later can be given its line.
#[derive(Default)]
struct Origin {
    path: PathBuf,
    outline: Option<Node>,
}

impl std::fmt::Debug for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl Config {
    /// Reads the profile's `config.yaml`, which may be missing.
    pub fn load(profile: &Profile) -> Result<Self, ConfigError> {
        let path = profile.config_path();
        Self::parse(&anyy_text::decode(&file::read(&path)?), &path)
    }

    /// Checks `text` as a configuration. `path` only names it in errors.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let (path, text) = (path.as_ref(), text.trim_start_matches('\u{feff}'));
        let outline = Node::parse(text, path)?;
        let mut config: Self = deserialize(text, path, outline.as_ref())?;
        config.origin = Arc::new(Origin { path: path.to_owned(), outline });
        config.validate().map_err(|problem| config.locate(problem))?;
        Ok(config)
    }

    /// Gives a file and line to a problem found later. Its key is a path from the top: `mcp.servers.docs.args[0]`.
    pub fn locate(&self, problem: Problem) -> ConfigError {
        let line = self.origin.outline.as_ref().map(|outline| outline.line_of(&problem.key));
        ConfigError::new(&self.origin.path, line, problem)
    }

    /// Refuses a `builtin` override, or a rule, that names none of `known`.
    pub fn check_tool_names(&self, known: &[&str]) -> Result<(), ConfigError> {
        let ToolGovernance { overrides, rules, .. } = &self.tool_governance;
        Override::check_builtin_names(overrides, known).map_err(|problem| self.locate(problem))?;
        rules.iter().enumerate().try_for_each(|(index, rule)| {
            rule.check_tool_name(known)
                .map_err(|problem| self.locate(problem.under(format!("tool_governance.rules[{index}]"))))
        })
    }

    /// `toolsets.default`, or the built-in list.
    pub fn default_toolsets(&self) -> ToolsetList {
        self.toolsets.default.clone().unwrap_or_else(ToolsetList::defaults)
    }

    /// The configured zone, or the system's.
    pub fn time_zone(&self) -> TimeZone {
        self.timezone.as_deref().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system)
    }

    /// The workspace of channels, automations and the dashboard. It need not exist yet.
    pub fn workspace_dir(&self, profile: &Profile) -> PathBuf {
        profile.resolve(self.workspace.as_deref().unwrap_or(Path::new("workspace")))
    }

    /// The variables that the file names, in a `*_env` key or as `${NAME}`.
    pub fn variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(outline) = &self.origin.outline {
            outline.each_scalar("", &mut |key, value| {
                if key.ends_with("_env") && crate::dotenv::is_name(value) {
                    names.push(value.to_owned());
                }
                names.extend(crate::secrets::references(value).map(str::to_owned));
            });
        }
        names.sort();
        names.dedup();
        names
    }

    /// Those of [`Self::variables`] that have neither a value nor a default.
    pub fn missing_variables(&self, secrets: &Secrets) -> Vec<MissingVariable> {
        let mut missing = Vec::new();
        if let Some(outline) = &self.origin.outline {
            outline.each_scalar("", &mut |key, value| {
                let is_name = key.ends_with("_env") && crate::dotenv::is_name(value);
                let fault = if is_name { secrets.require(value).err() } else { secrets.expand(value).err() };
                missing.extend(fault.filter(|fault| !missing.contains(fault)));
            });
        }
        missing
    }

    fn validate(&self) -> Result<(), Problem> {
        if let Some(name) = self.timezone.as_deref().filter(|name| TimeZone::get(name).is_err()) {
            let fix = "Use an IANA name such as Europe/Berlin, or remove the key for the system's zone.";
            return Err(Problem::new("timezone", format!("`{name}` is not a time zone"), fix));
        }
        if self.workspace.as_ref().is_some_and(|path| path.as_os_str().is_empty()) {
            return Err(Problem::new("workspace", "the path is empty", "Name a directory or remove the key."));
        }
        let blocks = [
            ("limits", self.limits.validate()),
            ("tool_governance", self.tool_governance.validate()),
            ("gateway", self.gateway.validate()),
            ("model", self.model.validate()),
            ("web", self.web.validate()),
            ("memory", self.memory.validate()),
            ("automation", self.automation.validate()),
            ("mcp", self.mcp.validate()),
            ("browser", self.browser.validate()),
            ("channels", self.channels.validate()),
            ("email", self.email.validate()),
            ("calendar", self.calendar.validate()),
            ("tts", self.tts.validate()),
            ("media_generation", self.media_generation.validate()),
            ("computer_use", self.computer_use.validate()),
            ("terminal", self.terminal.validate()),
            ("undo", self.undo.validate()),
            ("transcription", self.transcription.validate()),
            ("skills", self.skills.validate()),
            ("hosts", self.hosts.validate()),
            ("tracing", self.tracing.validate()),
            ("retention", self.retention.validate()),
        ];
        blocks.into_iter().try_for_each(|(key, result)| result.map_err(|problem| problem.under(key)))
    }
}

/// Reads YAML whose `outline` is known. A document with nothing in it gives the default.
pub(crate) fn deserialize<T: DeserializeOwned + Default>(
    text: &str,
    path: &Path,
    outline: Option<&Node>,
) -> Result<T, ConfigError> {
    let Some(outline) = outline else { return Ok(T::default()) };
    // Only empty documents can follow, as after a closing `---`.
    let rest = text.get(outline.end..).unwrap_or_default();
    let text = rest.find("\n---").and_then(|at| text.get(..=outline.end + at)).unwrap_or(text);
    let mut track = serde_path_to_error::Track::new();
    // A snippet would quote neighbouring lines, which may hold secrets. The second option makes a block whose keys
    // are all commented out an empty one.
    let options = serde_saphyr::options! { with_snippet: false, null_as_string: true };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    })
    .map_err(|cause| error::from_yaml(&cause, &track.path(), outline, path))
}
