//! `anyy skills`: listing, showing, installing and removing skills.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use anyy_host::spawn::{Command, Environment};
use anyy_protocol::{CallRequest, Decision, DecisionRequest, GrantSpan, Origin, Toolsets, TurnEnd, TurnStatus};
use serde_json::{Value, json};

use crate::context::{Context, misuse, new_session, workspace};
use crate::output::{self, cell};

const MANAGE: (&str, &str) = ("skills", "skill_manage");
const CLONE_TIME: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the skills that this directory sees, and those that cannot load
    List,
    /// Print a skill's instructions
    Show { name: String },
    /// Copy skills into the profile, after showing the plan
    Install {
        /// A folder or a git URL, with one skill or several
        source: String,
        /// Only these skills
        #[arg(long, value_name = "LIST")]
        only: Option<String>,
        /// Approve the plan without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete a skill, after showing the plan
    Remove {
        name: String,
        /// Approve the plan without asking
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let listing = context.call("skills.list", json!({ "workspace": workspace()? })).await?;
            if args.json { output::json(&listing) } else { list(&listing) }?;
        }
        Action::Show { name } => {
            let skill: Value = context.call("skills.get", json!({"name": name, "workspace": workspace()?})).await?;
            if args.json { output::json(&skill) } else { output::line(cell(&skill["instructions"])) }?;
        }
        Action::Install { source, only, yes } => {
            let scratch = tempfile::tempdir()?;
            let folder = fetch(&source, scratch.path()).await?;
            return plan_and_ask(
                context,
                MANAGE,
                json!({"action": "install", "file": folder, "name": only}),
                yes,
                args.json,
            )
            .await;
        }
        Action::Remove { name, yes } => {
            return plan_and_ask(context, MANAGE, json!({"action": "delete", "name": name}), yes, args.json).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(listing: &Value) -> Result<()> {
    let all = |key: &str| listing[key].as_array().into_iter().flatten();
    let rows = all("skills").map(|skill| ["name", "source", "description"].map(|field| cell(&skill[field])));
    output::table(["NAME", "FROM", "DESCRIPTION"], rows, "No skills. Add some with `anyy skills install`.")?;
    all("problems").try_for_each(|problem| {
        let [file, line, reason] = ["file", "line", "reason"].map(|field| cell(&problem[field]));
        output::line(format_args!("Cannot load {file}:{line}: {reason}"))
    })
}

/// Calls a tool, shows its plan and asks. With nobody to ask, the plan waits among the approvals.
pub(super) async fn plan_and_ask(
    context: &Context,
    (toolset, tool): (&str, &str),
    arguments: Value,
    yes: bool,
    json: bool,
) -> Result<ExitCode> {
    let (client, can_ask) = (context.client().await?, std::io::stdin().is_terminal());
    let request = CallRequest {
        session: new_session(Origin::Call)?,
        name: tool.to_owned(),
        arguments: Some(arguments),
        toolsets: Some(Toolsets::parse(toolset)),
        attended: yes || can_ask,
        ..CallRequest::default()
    };
    let mut end: TurnEnd = client.call("tools.call", request).await?;
    if let Some(approval) = end.approvals.first() {
        output::note(&approval.plan);
        if yes || can_ask {
            let decision = if yes || output::confirm("Go ahead?")? { Decision::Approve } else { Decision::Deny };
            let answer =
                DecisionRequest { id: approval.id.clone(), decision, scope: GrantSpan::Once, text: None, env: None };
            end = client.call("approvals.decide", answer).await?;
            ensure!(decision == Decision::Approve, "nothing was changed");
        }
    }
    match end.status {
        TurnStatus::Failed | TurnStatus::Cancelled => bail!(end.text),
        _ if json => output::json(&end)?,
        _ => output::line(&end.text)?,
    }
    Ok(ExitCode::from(if end.status == TurnStatus::Waiting { 3 } else { 0 }))
}

/// The folder that `source` names, cloned into `scratch` if it is a repository's address.
async fn fetch(source: &str, scratch: &Path) -> Result<PathBuf> {
    if let Ok(local) = Path::new(source).canonicalize() {
        return Ok(if local.is_file() { local.parent().unwrap_or(&local).to_owned() } else { local });
    }
    let Some(remote) = Remote::parse(source) else {
        bail!(misuse(format!("{source} is neither a folder nor a git URL")));
    };
    // A skill at the root of a repository may take its name from this folder.
    let name = remote.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
    let clone =
        scratch.canonicalize()?.join(name.filter(|name| !name.starts_with('.') && !name.is_empty()).unwrap_or("skill"));
    let git = Command::new("git", Environment::of_this_process()).args(["clone", "--quiet", "--depth=1"]);
    let git = git.args(remote.branch.map(|branch| format!("--branch={branch}"))).args(["--", &remote.url]).arg(&clone);
    let cloned = git.run(&[], CLONE_TIME, 10_000).await?;
    ensure!(cloned.status.success(), "git cannot clone it: {}", anyy_text::decode(&cloned.stderr).trim());
    let folder = clone.join(remote.folder).canonicalize().ok().filter(|folder| folder.starts_with(&clone));
    folder.with_context(|| format!("the repository has no folder {}", remote.folder))
}

struct Remote<'a> {
    url: String,
    branch: Option<&'a str>,
    folder: &'a str,
}

impl<'a> Remote<'a> {
    /// Takes what git does, and the address of a GitHub page that shows a folder or its `SKILL.md`.
    fn parse(source: &'a str) -> Option<Self> {
        let page = source.strip_prefix("https://github.com/").and_then(|rest| rest.split(['?', '#']).next());
        if let [owner, repository, "tree" | "blob", branch, rest @ ..] =
            page.unwrap_or_default().splitn(5, '/').collect::<Vec<_>>().as_slice()
        {
            let folder = rest.first().map_or("", |folder| folder.trim_end_matches("SKILL.md"));
            return Some(Self {
                url: format!("https://github.com/{owner}/{repository}"),
                branch: Some(branch),
                folder,
            });
        }
        let is_ssh = source.split_once(':').is_some_and(|(login, _)| login.contains('@') && !login.contains('/'));
        (source.contains("://") || is_ssh).then(|| Self { url: source.to_owned(), branch: None, folder: "" })
    }
}
