//! An OpenClaw profile, as version 2026.9 writes it, and the files that older versions had in place of databases.

mod markdown;
mod sessions;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use anyy_runtime::invalid;
use anyy_tools::memory::entries::Kind;
use serde_json::{Value, json};
pub use sessions::conversations;

use crate::keys::Keys;
use crate::read::{self, Database, Loose};
use crate::settings::{self, Model};
use crate::source::{Job, Memory, Place, Source};

const CONFIGS: [&str; 3] = ["openclaw.json", "clawdbot.json", "moltbot.json"];
const AGENT_DATABASE: &str = "agent/openclaw-agent.sqlite";

/// One of the profile's agents.
struct Member<'a> {
    id: &'a str,
    entry: &'a Value,
    is_default: bool,
}

pub fn read(place: &Place) -> Result<Source> {
    let root = &place.root;
    let file = CONFIGS.iter().map(|name| root.join(name)).find(|file| file.is_file());
    if file.is_none() && !root.join("workspace/SOUL.md").is_file() {
        return Err(invalid(format!("{} holds no OpenClaw profile. Name its folder with --from", root.display())));
    }
    let config = file.map_or(Ok(Value::Null), |file| read::json(&file))?;
    let mut source = Source::new(place)?;
    source.keys.learn("", &config);
    for (name, value) in config["env"].members().chain(config["env"]["vars"].members()) {
        source.keys.offer(name, value.as_str().unwrap_or_default());
    }
    let (member, defaults) = (member(place, &config, &mut source)?, &config["agents"]["defaults"]);
    source.history = root.join("agents").join(member.id);
    source.timezone = defaults.word(&["userTimezone"]).map(str::to_owned);

    let usual = root.join(if member.is_default { "workspace".into() } else { format!("workspace-{}", member.id) });
    let named = member.entry.word(&["workspace"]).or(defaults.word(&["workspace"]).filter(|_| member.is_default));
    // A profile that was copied from another machine still names its old place.
    let workspace = named.map(|path| place.path(path)).filter(|path| path.is_dir()).unwrap_or(usual);
    read_workspace(&workspace, &mut source);
    source.skill_places = [workspace.join("skills"), workspace.join(".agents/skills"), root.join("skills")].into();
    source.skill_places.extend(config["skills"]["load"]["extraDirs"].words().iter().map(|path| place.path(path)));
    let disabled = config["skills"]["entries"].members().filter(|(_, skill)| skill["enabled"] == false);
    source.disabled_skills = disabled.map(|(name, _)| name.clone()).collect();

    let state = Database::open(&root.join("state/openclaw.sqlite"));
    let state = source.skipped.unless_failed("state/openclaw.sqlite", state).flatten();
    let logins = logins(&source.history, state.as_ref());
    let logins = source.skipped.unless_failed("the stored logins", logins).unwrap_or_default();
    logins.iter().for_each(|login| source.keys.learn("", login));
    let chosen = member.entry.get("model").unwrap_or(&defaults["model"]);
    let names = chosen.as_str().or(chosen.word(&["primary"])).map(str::to_owned).into_iter();
    let models = names.chain(chosen["fallbacks"].words());
    let models = models.map(|name| (name.clone(), model(&name, &config, &logins, &mut source.keys))).collect();
    source.set_models(models);
    source.set_servers(&config["mcp"]["servers"]);

    let jobs = source.skipped.unless_failed("the scheduled jobs", jobs(root, state.as_ref())).unwrap_or_default();
    let is_its_own = |job: &&Value| job.word(&["agentId"]).map_or(member.is_default, |id| id == member.id);
    for entry in jobs.iter().filter(is_its_own) {
        let (job, name) = (job(entry, &source), entry.word(&["name", "id"]).unwrap_or_default());
        source.jobs.extend(source.skipped.unless_failed(format_args!("the job {name}"), job));
    }

    source.skipped.others(
        "other settings",
        config.used_keys(),
        "agents models mcp skills env auth meta wizard $schema",
    );
    let known = "openclaw.json clawdbot.json moltbot.json agents workspace skills state cron cache logs tmp migration";
    source.skipped.other_files(root, known);
    Ok(source)
}

fn member<'a>(place: &Place, config: &'a Value, source: &mut Source) -> Result<Member<'a>> {
    let listed = config["agents"]["list"].items().iter().filter_map(|entry| Some((entry.word(&["id"])?, entry)));
    let mut all: Vec<_> =
        config["agents"]["entries"].members().map(|(id, entry)| (id.as_str(), entry)).chain(listed).collect();
    if all.is_empty() {
        all.push(("main", &Value::Null));
    }
    let marked = all.iter().find(|(_, entry)| entry["default"] == true);
    let (default, _) = *marked.or(all.iter().find(|(id, _)| *id == "main")).unwrap_or(&all[0]);
    let (wanted, ids) = (place.member.as_deref().unwrap_or(default), || all.iter().map(|(id, _)| *id));
    let Some(&(id, entry)) = all.iter().find(|(id, _)| *id == wanted) else {
        return Err(invalid(format!(
            "there is no agent {wanted}. There are: {}",
            ids().collect::<Vec<_>>().join(", ")
        )));
    };
    source.skipped.others("other agents, which --agent imports", ids(), id);
    Ok(Member { id, entry, is_default: id == default })
}

fn read_workspace(workspace: &Path, source: &mut Source) {
    let mut text =
        |name: &str| source.skipped.unless_failed(name, read::text(&workspace.join(name))).unwrap_or_default();
    let (soul, identity) = (text("SOUL.md"), markdown::identity(&text("IDENTITY.md")));
    source.persona = Some(if identity.is_empty() { soul } else { format!("{identity}\n{soul}") });
    let mut add =
        |kind, texts: Vec<String>| source.memories.extend(texts.into_iter().map(|text| Memory { kind, text }));
    for name in read::names(&workspace.join("memory")) {
        if let Some(day) = name.strip_suffix(".md") {
            add(Kind::Note, markdown::notes(day, &text(&format!("memory/{name}"))));
        }
    }
    add(Kind::Fact, markdown::entries(&text("MEMORY.md")));
    add(Kind::Profile, markdown::entries(&text("USER.md")));
    let folders = read::names(&workspace.join("memory"))
        .into_iter()
        .filter(|name| !name.ends_with(".md") && !name.starts_with('.'));
    source.skipped.others("other files in memory/", folders, "");
    source.skipped.other_files(workspace, "SOUL.md IDENTITY.md USER.md MEMORY.md memory skills");
}

/// The keys that OpenClaw's onboarding stored: the agent's own first.
fn logins(agent: &Path, state: Option<&Database>) -> Result<Vec<Value>> {
    let own =
        Database::open(&agent.join(AGENT_DATABASE))?.map_or(Ok(Vec::new()), |own| own.rows("auth_profile_store"))?;
    let mut shared = state.map_or(Ok(Vec::new()), |state| state.rows("config_machine_state"))?;
    shared.retain(|row| row["state_key"] == "authProfiles.store");
    let texts = own.iter().chain(&shared).filter_map(|row| row.word(&["store_json", "value_json"]));
    let mut stores = texts.map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    stores.push(read::json(&agent.join("agent/auth-profiles.json"))?);
    Ok(stores.iter().flat_map(|store| store["profiles"].members()).map(|(_, login)| login.clone()).collect())
}

/// `written` is `provider/model`, or an alias of that.
fn model(written: &str, config: &Value, logins: &[Value], keys: &mut Keys) -> Result<Value> {
    let alias = config["agents"]["defaults"]["models"].members().find(|(_, model)| model["alias"] == written);
    let (provider, name) = alias.map_or(written, |(full, _)| full).split_once('/').context("it names no provider")?;
    let custom = &config["models"]["providers"][provider];
    let described = custom["models"].items().iter().find(|model| model["id"] == name).unwrap_or(&Value::Null);
    let login = logins.iter().find(|login| login["provider"] == provider && login["type"] == "api_key");
    let key = custom.get("apiKey").or(login.and_then(|login| login.get("keyRef").or(login.get("key"))));
    // A bare name in capitals is that of a variable.
    let is_name =
        |key: &&str| key.contains('_') && key.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let named = key.and_then(Value::as_str).filter(is_name).map(|name| json!(format!("${{{name}}}")));
    let model = Model {
        provider,
        name,
        base_url: custom.word(&["baseUrl"]),
        api: described.word(&["api"]).or(custom.word(&["api"])),
        key: named.or(key.cloned()).unwrap_or_default(),
        headers: &custom["headers"],
        context_tokens: described["contextWindow"].as_u64(),
        output_tokens: described["maxTokens"].as_u64(),
    };
    model.block(keys)
}

fn jobs(root: &Path, state: Option<&Database>) -> Result<Vec<Value>> {
    let rows = state.map_or(Ok(Vec::new()), |state| state.rows("cron_jobs"))?;
    if rows.is_empty() {
        return Ok(read::json(&root.join("cron/jobs.json"))?["jobs"].items().to_vec());
    }
    rows.iter().map(|row| Ok(serde_json::from_str(row.word(&["job_json"]).unwrap_or_default())?)).collect()
}

fn job(entry: &Value, source: &Source) -> Result<Job> {
    ensure!(entry["declarationKey"].is_null(), "it is part of OpenClaw's own upkeep");
    let (when, payload, delivery) = (&entry["schedule"], &entry["payload"], &entry["delivery"]);
    ensure!(entry["trigger"].is_null(), "a script decides when it runs");
    let text = payload.word(&["message", "text"]).context("it runs a command, and Anyy's jobs run prompts")?;
    let schedule = match (when.word(&["kind"]), when.word(&["expr", "at"])) {
        (Some("every"), _) => {
            let seconds = when["everyMs"].as_u64().context("its interval cannot be read")? / 1000;
            if seconds % 60 == 0 { format!("every {}m", seconds / 60) } else { format!("every {seconds}s") }
        }
        // With six fields, the first is the second.
        (Some("cron"), Some(expression)) => match expression.split_whitespace().collect::<Vec<_>>().as_slice() {
            [second, rest @ ..] if rest.len() == 5 && second.parse::<u8>().is_ok() => rest.join(" "),
            _ => expression.to_owned(),
        },
        (Some("at"), Some(time)) => time.to_owned(),
        (Some("at"), None) => jiff::Timestamp::from_millisecond(when["atMs"].as_i64().unwrap_or(0))?.to_string(),
        _ => bail!("it is not started by the clock"),
    };
    let mut lost = Vec::new();
    let target = delivery.word(&["channel", "mode"]).filter(|_| delivery.word(&["to"]).is_some());
    lost.extend(target.map(|to| format!("its delivery to {to}")));
    lost.extend(payload.word(&["model"]).map(|model| format!("its model {model}")));
    Ok(Job {
        id: entry.word(&["id", "jobId"]).context("it has no id")?.to_owned(),
        name: entry.word(&["displayName", "name", "id"]).unwrap_or_default().to_owned(),
        timezone: when.word(&["tz"]).map(str::to_owned),
        text: text.to_owned(),
        toolsets: settings::toolsets(&payload["toolsAllow"], source, &mut lost),
        schedule,
        lost,
    })
}
