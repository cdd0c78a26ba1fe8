//! A Hermes profile, as version 0.19 writes it.

mod sessions;

use anyhow::{Context, Result, bail, ensure};
use anyy_runtime::invalid;
use anyy_tools::memory::entries::Kind;
use serde_json::Value;
pub use sessions::conversations;

use crate::read::{self, Loose};
use crate::settings::{self, Model};
use crate::source::{Job, Memory, Place, Source};

const STOCK_PERSONA: [&str; 2] = [
    "You are Hermes Agent, an intelligent AI assistant created by Nous Research.",
    "in your exploration and investigations.",
];

pub fn read(place: &Place) -> Result<Source> {
    let root = &place.root;
    if !["config.yaml", "state.db", "SOUL.md", "memories"].iter().any(|name| root.join(name).exists()) {
        return Err(invalid(format!("{} holds no Hermes profile. Name its folder with --from", root.display())));
    }
    if place.member.is_some() {
        return Err(invalid("--agent is for OpenClaw. Name one of Hermes's profiles with --from"));
    }
    let file = root.join("config.yaml");
    // A snippet of the file could show a key.
    let options = serde_saphyr::options! { with_snippet: false };
    let config: Value = serde_saphyr::from_str_with_options(&read::text(&file)?, options)
        .with_context(|| format!("{} is not valid YAML", file.display()))?;
    let mut source = Source::new(place)?;
    source.keys.learn("", &config);
    let text = |source: &mut Source, name: &str| {
        source.skipped.unless_failed(name, read::text(&root.join(name))).unwrap_or_default()
    };

    let persona = text(&mut source, "SOUL.md");
    let [opening, ending] = STOCK_PERSONA;
    match persona.trim() {
        stock if stock.starts_with(opening) && stock.ends_with(ending) && !stock.contains('\n') => {
            source.skipped.add("SOUL.md", "it is the persona that Hermes comes with");
        }
        _ => source.persona = Some(persona),
    }
    for (name, kind) in [("memories/MEMORY.md", Kind::Fact), ("memories/USER.md", Kind::Profile)] {
        let text = text(&mut source, name);
        source.memories.extend(text.split("\n§\n").map(|entry| Memory { kind, text: entry.to_owned() }));
    }

    source.skill_places.push(root.join("skills"));
    source.skill_places.extend(config["skills"]["external_dirs"].words().iter().map(|path| place.path(path)));
    source.disabled_skills = config["skills"]["disabled"].words();
    let manifest = text(&mut source, "skills/.bundled_manifest");
    let stock = manifest.lines().filter_map(|line| line.trim().split_once(':'));
    source.stock_skills = stock.map(|(name, hash)| (name.to_owned(), hash.to_owned())).collect();

    source.timezone = config.word(&["timezone"]).map(str::to_owned);
    let entries = ["model", "fallback_providers", "fallback_model"].into_iter().flat_map(|key| config[key].items());
    let named = entries.filter_map(|entry| Some((entry.word(&["default", "model"]).or(entry.as_str())?, entry)));
    let models = named.filter(|(name, _)| !name.is_empty());
    let models =
        models.map(|(name, entry)| (name.to_owned(), model(name, entry, &config).block(&mut source.keys))).collect();
    source.set_models(models);
    source.set_servers(&config["mcp_servers"]);

    let jobs = source.skipped.unless_failed("the scheduled jobs", read::json(&root.join("cron/jobs.json")));
    for entry in jobs.iter().flat_map(|file| file.get("jobs").unwrap_or(file).items()) {
        let (job, name) = (job(entry, &source), entry.word(&["name", "id"]).unwrap_or_default());
        source.jobs.extend(source.skipped.unless_failed(format_args!("the job {name}"), job));
    }

    let known = "model providers custom_providers fallback_providers fallback_model mcp_servers skills timezone _config_version";
    source.skipped.others("other settings", config.used_keys(), known);
    source.skipped.others("other profiles, which --from imports", read::names(&root.join("profiles")), "");
    source.skipped.other_files(root, "config.yaml SOUL.md memories skills cron state.db profiles logs cache");
    Ok(source)
}

/// `entry` is the `model` block or a fallback. It may name a provider that the configuration defines.
fn model<'a>(name: &'a str, entry: &'a Value, config: &'a Value) -> Model<'a> {
    let provider = entry.word(&["provider"]).filter(|provider| *provider != "auto");
    let provider = provider.unwrap_or(if entry.word(&["base_url"]).is_some() { "custom" } else { "openrouter" });
    let provider = provider.trim_start_matches("custom:");
    let is_it = |custom: &&Value| {
        let by_name = custom.word(&["name"]).is_some_and(|name| name.replace(' ', "-").eq_ignore_ascii_case(provider));
        by_name || entry.word(&["base_url"]).is_some_and(|url| custom.word(&["base_url"]) == Some(url))
    };
    let custom = config["custom_providers"].items().iter().find(is_it).unwrap_or(&config["providers"][provider]);
    let word = |keys| entry.word(keys).or(custom.word(keys));
    let referenced = word(&["key_env", "api_key_env"]).map(|name| format!("${{{name}}}"));
    let number = |key| [entry, &custom["models"][name], custom].iter().find_map(|block| block[key].as_u64());
    Model {
        provider,
        name,
        base_url: word(&["base_url", "url", "api"]),
        api: word(&["api_mode", "transport"]),
        key: word(&["api_key"]).map(str::to_owned).or(referenced).into(),
        headers: &custom["extra_headers"],
        context_tokens: number("context_length"),
        output_tokens: number("max_tokens"),
    }
}

fn job(entry: &Value, source: &Source) -> Result<Job> {
    ensure!(entry.word(&["script"]).is_none(), "it runs a script, and Anyy's jobs run prompts");
    ensure!(entry["state"] != "completed", "it has finished");
    let when = &entry["schedule"];
    let schedule = match (when.word(&["kind"]), when.word(&["expr", "run_at"])) {
        (Some("interval"), _) => format!("every {}m", when["minutes"]),
        (Some("cron" | "once"), Some(written)) => written.to_owned(),
        _ => bail!("its schedule cannot be read"),
    };
    let mut skills = entry["skills"].words();
    skills.extend(entry.word(&["skill"]).filter(|_| skills.is_empty()).map(str::to_owned));
    let skills = skills.iter().map(|skill| format!("Use the skill {skill}.\n"));
    let directory = entry.word(&["workdir"]).map(|path| format!("Work in {path}.\n"));
    let text = skills.chain(directory).collect::<String>() + entry.word(&["prompt"]).unwrap_or_default();

    let mut lost = Vec::new();
    lost.extend(entry.word(&["deliver"]).filter(|to| *to != "local").map(|to| format!("its delivery to {to}")));
    lost.extend(entry.word(&["model"]).map(|model| format!("its model {model}")));
    let runs = entry["repeat"]["times"].as_u64().filter(|_| when["kind"] != "once");
    lost.extend(runs.map(|runs| format!("its limit of {runs} runs")));
    lost.extend((!entry["context_from"].items().is_empty()).then(|| "the output of other jobs".to_owned()));
    Ok(Job {
        id: entry.word(&["id"]).context("it has no id")?.to_owned(),
        name: entry.word(&["name", "id"]).unwrap_or_default().to_owned(),
        timezone: source.timezone.clone(),
        // To Hermes, an empty list is no limit.
        toolsets: settings::toolsets(&entry["enabled_toolsets"], source, &mut lost)
            .filter(|_| !entry["enabled_toolsets"].items().is_empty()),
        schedule,
        text,
        lost,
    })
}
