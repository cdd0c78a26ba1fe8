//! What a connector takes from this machine: secrets, and the output of programs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use anyy_config::{Config, Profile, Secrets};
use anyy_host::spawn::{self, Command, Environment};
use anyy_runtime::Call;

/// The surroundings of a tool call or of a set-up command.
#[derive(Clone)]
pub struct Local {
    pub profile: Profile,
    pub secrets: Secrets,
    /// What programs are started with. It holds no secrets.
    pub environment: Environment,
}

/// What logs in to a mail or calendar server.
pub enum Credential {
    Password(String),
    Token(String),
}

impl Local {
    /// The surroundings of this process.
    pub fn here(profile: &Profile, config: &Config) -> Result<Self> {
        let secrets = Secrets::load(profile)?.over_this_process();
        let known: Vec<String> = secrets.known(config).into_iter().map(|(_, value)| value.to_owned()).collect();
        let environment = Environment::of_this_process().without_secrets(&known, &[]);
        Ok(Self { profile: profile.clone(), secrets, environment })
    }

    pub(crate) fn of(call: &Call) -> Self {
        let (profile, settings) = (call.runtime.profile().clone(), &call.settings);
        Self { profile, secrets: settings.secrets.clone(), environment: settings.child_environment() }
    }

    /// A program that starts in the profile, so that a relative path in the configuration means what it does elsewhere.
    pub(crate) fn command(&self, program: &str) -> Command {
        Command::new(program, self.environment.clone()).current_dir(self.profile.dir())
    }

    /// Whether a program is installed.
    pub fn has(&self, program: &str) -> bool {
        spawn::find(program, &self.environment, self.profile.dir()).is_ok()
    }

    /// The password, or a fresh token. The token command runs for every login, as it knows when to renew.
    pub(crate) async fn credential(
        &self,
        password_env: Option<&str>,
        command: Option<&[String]>,
    ) -> Result<Credential> {
        let Some([program, args @ ..]) = command else {
            let name = password_env.context("the account has no way to log in")?;
            return Ok(Credential::Password(self.secrets.require(name)?.to_owned()));
        };
        let printed =
            output(self.command(program).args(args), "the token command", b"", Duration::from_secs(30)).await?;
        let token = printed.trim();
        let plain = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(plain, "the token command must print the access token and nothing else");
        Ok(Credential::Token(token.to_owned()))
    }
}

impl Credential {
    /// What to say when a login fails.
    pub fn refused_by(&self, host: &str, user: &str) -> String {
        let hint = match self {
            Self::Password(_) => "most providers want an app password, not the account's own",
            Self::Token(_) => "check that the token is current and has the scope for mail",
        };
        format!("{user} cannot log in to {host} ({hint})")
    }
}

/// What a program prints, if it succeeds.
pub async fn output(command: Command, name: &str, input: &[u8], timeout: Duration) -> Result<String> {
    let output = command.run(input, timeout, 64_000).await.with_context(|| format!("cannot run {name}"))?;
    let complaint = anyy_text::one_line(anyy_text::tail(&anyy_text::decode(&output.stderr), 400), 400);
    ensure!(output.status.success(), "{name} failed ({}): {complaint}", output.status);
    Ok(anyy_text::decode(&output.stdout).into_owned())
}
