//! What systemd and launchd are told about the gateway.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use anyy_config::Profile;

/// A service starts with next to no environment. Keys are left out, since they belong in the profile's `.env`.
const RECORDED: [&str; 12] = [
    "PATH",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "ANYY_TOOL_RESULTS_DIR",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub fn of_this_system() -> Self {
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd }
    }
}

pub struct Service {
    manager: Manager,
    name: String,
    home: PathBuf,
    command: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Service {
    pub fn new(manager: Manager, profile: &Profile) -> Result<Self> {
        let text =
            |path: &Path| path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()));
        let mut command = vec![text(&program()?)?, "gateway".into(), "run".into()];
        command.extend(profile.name().into_iter().flat_map(|name| ["--profile".to_owned(), name.to_owned()]));
        let mut environment: Vec<_> = anyy_client::environment().into_iter().collect();
        environment.retain(|(name, _)| RECORDED.contains(&name.to_ascii_uppercase().as_str()));
        environment.push(("ANYY_HOME".to_owned(), text(profile.root())?));
        environment.sort();
        let suffix = |joint: char| profile.name().map(|name| format!("{joint}{name}")).unwrap_or_default();
        let name = match manager {
            Manager::Systemd => format!("anyy{}.service", suffix('-')),
            Manager::Launchd => format!("anyy.gateway{}", suffix('.')),
        };
        Ok(Self {
            manager,
            name,
            home: profile.user_home().context("HOME is not set")?.to_owned(),
            command,
            environment,
        })
    }

    pub fn path(&self) -> PathBuf {
        match self.manager {
            Manager::Systemd => {
                let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
                config.unwrap_or_else(|| self.home.join(".config")).join("systemd/user").join(&self.name)
            }
            Manager::Launchd => self.home.join(format!("Library/LaunchAgents/{}.plist", self.name)),
        }
    }

    /// The content of its file.
    pub fn definition(&self) -> Result<String> {
        for value in self.command.iter().chain(self.environment.iter().map(|(_, value)| value)) {
            ensure!(!value.contains(char::is_control), "a service cannot record {value:?}: it has a control character");
        }
        Ok(match self.manager {
            Manager::Systemd => self.unit(),
            Manager::Launchd => self.property_list(),
        })
    }

    fn unit(&self) -> String {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
        let command: Vec<_> = self.command.iter().map(|word| quote(word)).collect();
        let variable =
            |(name, value): &(String, String)| format!("Environment={}\n", quote(&format!("{name}={value}")));
        // `mixed` lets the gateway end its own children, in order, before systemd kills whatever is left.
        format!(
            "[Unit]\nDescription=Anyy's gateway\n\n[Service]\nExecStart={}\n{}KillMode=mixed\nRestart=on-failure\n\
             RestartSec=5\n\n[Install]\nWantedBy=default.target\n",
            command.join(" "),
            self.environment.iter().map(variable).collect::<String>()
        )
    }

    fn property_list(&self) -> String {
        let string = |text: &str| {
            format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        };
        let command: String = self.command.iter().map(|word| format!("    {}\n", string(word))).collect();
        let variable = |(name, value): &(String, String)| format!("    <key>{name}</key>{}\n", string(value));
        let (label, environment) = (string(&self.name), self.environment.iter().map(variable).collect::<String>());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key>
  <array>
{command}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#
        )
    }

    /// A command that succeeds if the manager can be reached.
    pub fn probe(&self) -> Vec<String> {
        match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"]),
            Manager::Launchd => launchctl(&["print", &login_domain()]),
        }
    }

    pub fn start(&self) -> Vec<Vec<String>> {
        match self.manager {
            Manager::Systemd => vec![systemctl(&["daemon-reload"]), systemctl(&["enable", "--now", &self.name])],
            Manager::Launchd => vec![launchctl(&["bootstrap", &login_domain(), &self.path().to_string_lossy()])],
        }
    }

    pub fn stop(&self) -> Vec<String> {
        match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", &self.name]),
            Manager::Launchd => launchctl(&["bootout", &format!("{}/{}", login_domain(), self.name)]),
        }
    }

    pub fn advice(&self) -> &'static str {
        match self.manager {
            Manager::Systemd => "It runs while you are logged in. To run it from boot on: loginctl enable-linger",
            Manager::Launchd => "It runs while you are logged in.",
        }
    }
}

/// This program. A link to it on `PATH` is preferred, since a package manager moves the file itself at each upgrade.
fn program() -> Result<PathBuf> {
    let real = std::env::current_exe()?.canonicalize()?;
    let leads_here = |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|target| target == real);
    Ok(which::which("anyy").ok().filter(leads_here).unwrap_or(real))
}

fn systemctl(arguments: &[&str]) -> Vec<String> {
    ["systemctl", "--user"].iter().chain(arguments).map(ToString::to_string).collect()
}

fn launchctl(arguments: &[&str]) -> Vec<String> {
    ["launchctl"].iter().chain(arguments).map(ToString::to_string).collect()
}

fn login_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}
