//! `import_profile`: an import as a plan, governed like any other call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use anyy_config::Secrets;
use anyy_runtime::{Call, Governance, Origin, Output, Plan, Risk, Runtime, Session, Settings, Spec, Tool, blocking};
use anyy_text::counted;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files::{Configured, Files};
use crate::history::{Batches, History};
use crate::rows::{Rows, Untouched};
use crate::source::{Agent, Part, Place, Skipped, Source};

/// How many memories a plan shows.
const MEMORIES_SHOWN: usize = 50;

pub struct ImportProfile;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    source: Agent,
    /// The profile's folder
    from: PathBuf,
    /// Which of OpenClaw's agents
    agent: Option<String>,
    #[serde(default)]
    skip: Vec<Part>,
    /// Copy keys and tokens to .env
    #[serde(default)]
    secrets: bool,
    /// Replace a persona, skill or setting that differs
    #[serde(default)]
    overwrite: bool,
    /// Delete the imported memories, jobs and conversations instead
    #[serde(default)]
    remove: bool,
    /// Only say what would be done
    #[serde(default)]
    dry_run: bool,
}

/// What is left to do once the plan's files are in place. It holds no secret.
#[derive(Default, Serialize, Deserialize)]
struct Work {
    /// What the files bring.
    files: Vec<String>,
    rows: Rows,
    batches: Batches,
    secrets: Vec<String>,
    skipped: Skipped,
    next: Vec<String>,
}

#[async_trait]
impl Tool for ImportProfile {
    type Args = Args;

    fn spec(&self) -> Spec {
        let governance = Governance::CHANGE_PLAN.risk(Risk::ConfigHigh).timeout_ms(600_000).budget(200_000, 200_000);
        Spec::new("import_profile", "import", "Bring a profile over from Hermes or OpenClaw.", governance)
    }

    fn unavailable(&self, _: &Settings, session: &Session) -> Option<String> {
        (session.origin != Origin::Call).then(|| "only `anyy import` calls it".into())
    }

    async fn prepare(&self, call: &Call, args: &Args, _: Plan) -> Result<Plan> {
        let (runtime, settings, place, dry_run) =
            (call.runtime.clone(), call.settings.clone(), args.place(call), args.dry_run);
        let args = args.clone();
        let mut plan = blocking(move || match args.remove {
            true => plan_removal(&runtime, args.source),
            false => plan_import(&runtime, &settings, &place, &args),
        })
        .await?;
        if dry_run {
            let details =
                plan.details.iter().map(|(label, text)| format!("\n{label}: {}", text.replace('\n', "\n    ")));
            let text = format!("{}{}\nNothing was changed.", plan.summary, details.collect::<String>());
            plan = Plan::new("Preview an import").with_payload(text)?;
            plan.facts.harmless = true;
        }
        plan.facts.needs_person = (!plan.facts.harmless).then(|| "an import changes your profile".to_owned());
        Ok(plan)
    }

    async fn run(&self, call: &Call, args: Args, mut plan: Plan) -> Result<Output> {
        let (runtime, place) = (call.runtime.clone(), args.place(call));
        blocking(move || match args.remove {
            _ if args.dry_run => plan.take_payload(),
            true => Ok(format!(
                "Removed {}.",
                list(&removal(&plan.take_payload::<Untouched>()?.remove(&runtime, args.source)?))
            )),
            false => import(&runtime, &place, plan.take_payload()?),
        })
        .await
        .map(Output::text)
    }
}

impl Args {
    fn place(&self, call: &Call) -> Place {
        let home = call.settings.home().map(Path::to_owned).unwrap_or_default();
        Place { agent: self.source, root: call.path(&self.from), member: self.agent.clone(), home }
    }

    fn leave_out(&self, source: &mut Source) {
        for part in &self.skip {
            match part {
                Part::Persona => source.persona = None,
                Part::Memory => source.memories.clear(),
                Part::Skills => source.skill_places.clear(),
                Part::Mcp => source.servers.clear(),
                Part::Model => source.model = None,
                Part::Jobs => source.jobs.clear(),
                Part::History => {}
            }
        }
    }
}

fn plan_import(runtime: &Runtime, settings: &Settings, place: &Place, args: &Args) -> Result<Plan> {
    let (agent, mut source) = (place.agent, place.agent.read(place)?);
    args.leave_out(&mut source);
    let (masker, mut work) = (source.keys.masker(), Work { skipped: source.skipped.clone(), ..Work::default() });

    let (draft, profile, overwrite) = (runtime.vault().draft(), runtime.profile(), args.overwrite);
    let mut files =
        Files { draft, profile, settings, source: &source, masker: &masker, overwrite, skipped: &mut work.skipped };
    let (persona, skills, configured) = (files.persona()?, files.skills()?, files.config()?);
    let changes = files.draft.finish();
    work.files.extend(persona.then(|| "the persona".to_owned()));
    work.files.extend(some(skills.len(), "skill").into_iter().chain(some(configured.changed.len(), "setting")));

    work.rows = Rows::new(&source.memories, &source.jobs, &masker).rehearse(runtime, agent, &mut work.skipped)?;
    if !args.skip.contains(&Part::History) {
        work.batches = History { runtime, agent, folder: &source.history, masker: &masker }.plan(&mut work.skipped);
    }
    work.plan_secrets(&source, &configured, &settings.secrets, args.secrets);
    for job in work.rows.jobs.iter().filter(|job| !job.lost.is_empty()) {
        work.skipped.add(format_args!("from the job {}", job.name), job.lost.join(", "));
    }
    work.next.extend(
        configured
            .without_tools
            .iter()
            .map(|id| format!("`anyy mcp configure {id} --activate-toolset` picks that server's tools.")),
    );
    work.next.extend(
        (!work.rows.jobs.is_empty()).then(|| "The jobs are paused. `anyy cron resume ID` starts one.".to_owned()),
    );
    work.skipped.0.iter_mut().for_each(|line| *line = masker.mask(line).into_owned());

    let brought = work.brought();
    let mut plan = Plan::new(format!("Import {} from {agent}", list(&brought)));
    plan.details = work.details(place, &skills, &configured);
    plan.facts.harmless = brought.is_empty();
    plan.facts.raised_risk = (!work.secrets.is_empty()).then_some(Risk::CredentialHigh);
    plan.changes = Some(changes).filter(|changes| !changes.is_empty());
    plan.undo = Some(format!(
        "`anyy undo` takes back the files, and `anyy import {} --remove` the memories, jobs and conversations.{}",
        agent.id(),
        if work.secrets.is_empty() { "" } else { " The secrets stay in .env." }
    ));
    plan.with_payload(work)
}

fn import(runtime: &Runtime, place: &Place, mut work: Work) -> Result<String> {
    let (agent, rows) = (place.agent, std::mem::take(&mut work.rows));
    // A job may name a server that the files have just brought.
    runtime.settings();
    work.rows = runtime.store().write(|tx| rows.add(runtime, tx, agent, &mut work.skipped))?;
    if work.batches.conversations() > 0 || !work.secrets.is_empty() {
        let source = agent.read(place).context("only the files, memories and jobs were imported")?;
        for name in &work.secrets {
            let value = source.keys.get(name).with_context(|| format!("{agent} no longer has {name}. Import again"))?;
            Secrets::set(runtime.profile(), name, value)?;
        }
        let history = History { runtime, agent, folder: &source.history, masker: &source.keys.masker() };
        work.batches = history.add(std::mem::take(&mut work.batches), &mut work.skipped);
    }
    let mut text = match work.brought().as_slice() {
        [] => format!("{agent} has nothing new to import."),
        brought => format!("Imported {} from {agent}.", list(brought)),
    };
    for (heading, lines) in
        [("Skipped", &work.skipped.0), ("Next", &work.next)].into_iter().filter(|(_, lines)| !lines.is_empty())
    {
        text += &format!("\n{heading}:\n- {}", lines.join("\n- "));
    }
    Ok(text)
}

impl Work {
    /// No variable that Anyy's `.env` already has is replaced.
    fn plan_secrets(&mut self, source: &Source, configured: &Configured, ours: &Secrets, copies: bool) {
        let (mut left, mut different) = (Vec::new(), Vec::new());
        for name in source.keys.secrets().chain(&configured.variables).collect::<BTreeSet<_>>() {
            let stored = ours.stored().find(|(other, _)| other == name).map(|(_, value)| value);
            match (source.keys.get(name), stored) {
                (Some(theirs), Some(stored)) if theirs != stored => different.push(name),
                (Some(_), None) if copies => self.secrets.push(name.clone()),
                (Some(_), None) => left.push(name),
                _ => {}
            }
            if configured.variables.contains(name) && ours.get(name).is_none() && !self.secrets.contains(name) {
                self.next.push(format!("The settings need {name}, which is not in .env."));
            }
        }
        self.skipped.others("secrets, which --secrets copies", left, "");
        self.skipped.others("secrets that have another value in Anyy's .env", different, "");
    }

    fn brought(&self) -> Vec<String> {
        let counts = [
            (self.rows.jobs.len(), "job"),
            (self.batches.conversations(), "conversation"),
            (self.secrets.len(), "secret"),
        ];
        let counts = counts.into_iter().filter_map(|(count, noun)| some(count, noun));
        self.files.iter().cloned().chain(memories(self.rows.memories.len())).chain(counts).collect()
    }

    fn details(&self, place: &Place, skills: &[String], configured: &Configured) -> Vec<(String, String)> {
        let shown = self.rows.memories.iter().take(MEMORIES_SHOWN).map(|memory| anyy_text::one_line(&memory.text, 200));
        let more =
            self.rows.memories.len().checked_sub(MEMORIES_SHOWN + 1).map(|more| format!("and {} more", more + 1));
        let jobs = self
            .rows
            .jobs
            .iter()
            .map(|job| anyy_text::one_line(&format!("{} ({}): {}", job.name, job.schedule, job.text), 300));
        let conversations = some(self.batches.conversations(), "conversation");
        let conversations =
            conversations.map(|count| format!("{} in {count}", counted(self.batches.messages(), "message")));
        let details = [
            ("From", place.root.display().to_string()),
            ("Settings", configured.changed.join(", ")),
            ("Skills", skills.join(", ")),
            ("Memory", shown.chain(more).collect::<Vec<_>>().join("\n")),
            ("Jobs, paused", jobs.collect::<Vec<_>>().join("\n")),
            ("History", conversations.unwrap_or_default()),
            ("Copied to .env", self.secrets.join(", ")),
            ("Skipped", self.skipped.0.join("\n")),
        ];
        details.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| (label.to_owned(), text)).collect()
    }
}

fn plan_removal(runtime: &Runtime, agent: Agent) -> Result<Plan> {
    let untouched = runtime.store().scan(|db| Untouched::find(db, agent))?;
    let parts = removal(&untouched);
    let kept = "memories that you have edited, jobs that you have resumed, conversations that you have continued, and all files";
    let mut plan = Plan::new(format!("Remove {} from the import of {agent}", list(&parts))).detail("Kept", kept);
    plan.facts.harmless = parts.is_empty();
    plan.undo = Some(format!("`anyy import {}` brings them again.", agent.id()));
    plan.with_payload(untouched)
}

fn removal(untouched: &Untouched) -> Vec<String> {
    let parts = [
        memories(untouched.memories.len()),
        some(untouched.jobs.len(), "job"),
        some(untouched.sessions.len(), "conversation"),
    ];
    parts.into_iter().flatten().collect()
}

fn some(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| counted(count, noun))
}

fn memories(count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} {}", if count == 1 { "memory" } else { "memories" }))
}

fn list(parts: &[String]) -> String {
    match parts {
        [] => "nothing".to_owned(),
        [only] => only.clone(),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}
