//! Hermes's files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyy_testkit::{Agent, assert_has};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::{KEY, TOKEN, config, database, holders, items, jobs, listed, newcomer, resume, skill};

pub const IMPORT: [&str; 3] = ["import", "hermes", "--yes"];

/// A profile with something of every part.
pub struct Hermes {
    pub root: PathBuf,
    pub db: Connection,
}

impl Hermes {
    pub fn new(agent: &Agent) -> Self {
        let root = agent.home().join(".hermes");
        let write = |name: &str, text: &str| agent.write(root.join(name), text);
        let model =
            format!("{{provider: custom, default: scripted, base_url: '{}', api_key: {KEY}}}", agent.model().url());
        let server = format!(
            "{{command: docs-server, env: {{DOCS_TOKEN: {TOKEN}, LEVEL: 2}}, timeout: 30, tools: {{include: [search]}}}}"
        );
        write(
            "config.yaml",
            &format!(
                "model: {model}\ntimezone: Europe/Berlin\nterminal: {{backend: docker}}\nmcp_servers:\n  docs: {server}\n"
            ),
        );
        write(".env", "BRAVE_API_KEY=brave-key-0123456789\nTERMINAL_CWD=/srv/projects\n");
        write("SOUL.md", "You are Quill.\n");
        write("memories/MEMORY.md", "The NAS is called attic\n§\nProjects are in\n/srv/projects");
        write("memories/USER.md", "喜欢绿茶");
        write("skills/home/brew/SKILL.md", &skill("brew", "Run ${HERMES_SKILL_DIR}/scripts/timer.sh"));
        let script = write("skills/home/brew/scripts/timer.sh", "#!/bin/sh\n");
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        let job = json!({"id": "a1", "name": "brief", "prompt": "Brief me", "schedule": {"kind": "cron", "expr": "0 9 * * 1-5"}});
        write("cron/jobs.json", &json!({"jobs": [job]}).to_string());
        let schema = "CREATE TABLE sessions (id, source, title, started_at);
            CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, tool_call_id, timestamp,
                                   active DEFAULT 1, compacted DEFAULT 0);
            CREATE INDEX by_session ON messages (session_id);";
        let hermes = Self { db: database(&root.join("state.db"), schema), root };
        hermes.session(
            "one",
            "cli",
            &[
                ("user", "Where is my passport?"),
                ("call", "c1"),
                ("c1", &format!("key={KEY}")),
                ("assistant", "In the drawer."),
            ],
        );
        hermes
    }

    pub fn session(&self, id: &str, source: &str, lines: &[(&str, &str)]) {
        self.db.execute("INSERT INTO sessions VALUES (?, ?, NULL, 1)", [id, source]).unwrap();
        self.say(id, lines);
    }

    /// A line is a role and its text, `call` and an id, or that id and its result.
    pub fn say(&self, session: &str, lines: &[(&str, &str)]) {
        for &(who, text) in lines {
            let calls = json!([{"id": text, "function": {"name": "terminal", "arguments": "{\"command\": \"ls\"}"}}]);
            let (role, text, calls, call_id) = match who {
                "user" | "assistant" => (who, text, None, None),
                "call" => ("assistant", "", Some(calls.to_string()), None),
                id => ("tool", text, None, Some(id)),
            };
            let sql = "INSERT INTO messages (session_id, role, content, tool_calls, tool_call_id, timestamp)
                       VALUES (?, ?, ?, ?, ?, 1760000000.5 + (SELECT coalesce(max(id), 0) FROM messages))";
            self.db.execute(sql, params![session, role, text, calls, call_id]).unwrap();
        }
    }
}

/// The `config.yaml` that comes of these settings, and the report.
fn settings_from(yaml: &str, dotenv: &str) -> (Agent, Value, String) {
    let agent = newcomer();
    agent.write("other/config.yaml", yaml);
    agent.write("other/.env", dotenv);
    let report = agent.ok(&["import", "hermes", "--yes", "--secrets", "--from", "other"]);
    let profile = anyy_config::Profile::new(agent.profile(), None, None).unwrap();
    let written = anyy_config::edit::update(&profile, |document| document.get(&[]).cloned()).unwrap();
    (agent, written.unwrap_or_default(), report)
}

#[test]
fn every_part_arrives_and_works() {
    let agent = newcomer();
    let _hermes = Hermes::new(&agent);
    let report = agent.ok(&["import", "hermes", "--yes", "--secrets"]);
    let brought = "the persona, 1 skill, 3 settings, 3 memories, 1 job, 1 conversation and 3 secrets";
    assert_has(&report, &[brought, "other settings: terminal"]);
    assert_eq!(jobs(&agent), ["brief | 0 9 * * 1-5 | Europe/Berlin | paused | Brief me"]);
    assert_has(&agent.ok(&["sessions", "search", "passport"]), &["Where is my", "2025-10-09"]);
    let (config, folder) = (config(&agent), agent.profile().join("skills/brew"));
    let docs = &config.mcp.servers["docs"];
    assert_eq!((docs.env["LEVEL"].as_written(), docs.policy.timeout_ms), ("2", Some(30_000)));
    assert!(config.default_toolsets().contains("mcp-docs"));
    assert_has(&agent.read(folder.join("SKILL.md")), &[&format!("Run {}/scripts/timer.sh", folder.display())]);
    assert_eq!(folder.join("scripts/timer.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);

    let request = resume(&agent, "Where is my passport?");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_has(&request.system(), &["You are Quill.", "喜欢绿茶", "Projects are in /srv/projects", "About brew"]);
    assert_has(&request.tool_results()[0], &["key=[masked:"]);
    assert!(request.contains("In the drawer."));
    assert_eq!([KEY, TOKEN].map(|secret| holders(&agent, secret)), [[".env"]; 2]);
}

#[test]
fn a_history_loses_its_copies_and_what_was_taken_back_and_is_made_whole() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    let picture = "\0json:[{\"type\": \"text\", \"text\": \"Look\"}, {\"type\": \"image_url\"}]";
    hermes.session(
        "two",
        "telegram",
        &[("user", "Opening"), ("assistant", "Yes"), ("user", picture), ("assistant", "Yes")],
    );
    hermes.db.execute("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = 'two'", []).unwrap();
    hermes.say("two", &[("user", "Opening"), ("user", "[CONTEXT COMPACTION] In short"), ("assistant", "Yes")]);
    hermes.say("two", &[("user", "Oops"), ("user", "Last"), ("gone", "stray result"), ("call", "cut")]);
    hermes.db.execute("UPDATE messages SET active = 0 WHERE content = 'Oops'", []).unwrap();
    hermes.session("three", "cron", &[("user", "Brief me")]);
    assert_has(&agent.ok(&IMPORT), &["3 conversations"]);
    assert_eq!(listed(&agent, "sessions.list", "title"), ["Opening", "Where is my passport?"]);

    let request = resume(&agent, "Opening");
    let counts =
        ["Opening", "\"Yes\"", "In short", "Oops", "stray result"].map(|text| request.raw.matches(text).count());
    assert_eq!(counts, [1, 2, 1, 0, 1]);
    assert!(request.contains("Look\n[An image") && request.last_tool_result().contains("outcome is unknown"));
}

#[test]
fn jobs_keep_their_limits_and_say_what_they_lose() {
    let agent = Agent::new("");
    let hermes = Hermes::new(&agent);
    let (hourly, once) = (json!({"kind": "interval", "minutes": 60}), |at| json!({"kind": "once", "run_at": at}));
    let all = json!({"jobs": [
        {"id": "1", "name": "tea", "prompt": "Check", "schedule": hourly, "skills": ["brew"], "deliver": "telegram",
         "enabled_toolsets": ["web", "delegation", "docs", "spotify"], "repeat": {"times": 5}},
        {"id": "2", "name": "visa", "prompt": "Renew", "schedule": once("2099-02-03T14:00:00+01:00")},
        {"id": "3", "name": "past", "prompt": "Late", "schedule": once("2020-02-03T14:00:00+01:00")},
        {"id": "4", "name": "backup", "script": "backup.sh", "no_agent": true, "schedule": hourly},
        {"id": "5", "name": "odd", "prompt": "x", "schedule": {"kind": "cron", "expr": "61 * * * *"}},
    ]});
    agent.write(hermes.root.join("cron/jobs.json"), all.to_string());
    let lost = "from the job tea: its delivery to telegram, its limit of 5 runs, the toolset spotify";
    assert_has(
        &agent.ok(&IMPORT),
        &["2 jobs", lost, "the job past: ", "the job backup: it runs a script", "the job odd: cannot read"],
    );
    assert_eq!(jobs(&agent)[0], "tea | every 60m | Europe/Berlin | paused | Use the skill brew.\nCheck");
    let tea = &items(&agent, "automations.list")[0];
    assert_eq!(tea["toolsets"], json!(["web", "subagents", "mcp-docs"]));
    agent.ok(&["cron", "resume", tea["id"].as_str().unwrap()]);
    assert_has(&jobs(&agent)[0], &["scheduled"]);
}

#[test]
fn skills_that_are_stock_off_broken_or_secret_stay_behind() {
    let agent = Agent::new("");
    let write = |name: &str, text: &str| agent.write(agent.home().join(".hermes").join(name), text);
    write("config.yaml", "skills: {disabled: [off-duty], external_dirs: [~/common]}");
    write(".env", &format!("SHOP_TOKEN={TOKEN}"));
    for folder in ["skills/stock", "skills/edited", "skills/off-duty", "skills/.hub/hidden", "../common/outer"] {
        write(&format!("{folder}/SKILL.md"), &skill(folder.rsplit('/').next().unwrap(), "Text"));
    }
    write("skills/.bundled_manifest", "stock:931ee0882cad48bdc8912d2f28e7fdda\nedited:00\n");
    write("skills/broken/SKILL.md", "No front matter");
    write("skills/edited/.env", "A=1");
    write("skills/edited/buy.sh", &format!("shop --token {TOKEN}"));
    let skipped = [
        "unchanged: stock",
        "off-duty: it is turned off",
        "broken/SKILL.md:1",
        ".env of the skill edited",
        "a secret in buy.sh",
    ];
    assert_has(&agent.ok(&IMPORT), &skipped);
    let names = ["edited", "outer", "stock", "off-duty", "hidden", "broken", "edited/.env"];
    assert_eq!(
        names.map(|name| agent.exists(agent.profile().join("skills").join(name))),
        [true, true, false, false, false, false, false]
    );
    assert_eq!(holders(&agent, TOKEN), [""; 0]);
}

#[test]
fn providers_become_presets_or_addresses() {
    let yaml = "model: {provider: auto, default: vendor/big, base_url: 'https://openrouter.ai/api/v1'}
custom_providers: [{name: My Box, base_url: 'https://box.example.test/', key_env: OPENAI_API_KEY, api_mode: anthropic_messages, context_length: 32000}]
fallback_providers:
- {provider: nous, model: portal}
- {provider: 'custom:my-box', model: small}
- {provider: anthropic, model: anthropic/claude}
- {provider: zai, model: glm}";
    let (agent, written, report) = settings_from(yaml, "OPENAI_API_KEY=for-the-box-only\nGLM_API_KEY=glm-key-0123");
    let expected = json!({"provider": "openrouter", "name": "vendor/big", "api_key_env": "OPENROUTER_API_KEY", "fallbacks": [
        {"provider": "anthropic", "base_url": "https://box.example.test/v1", "name": "small", "api_key_env": "HERMES_MY_BOX_API_KEY", "context_tokens": 32000},
        {"provider": "anthropic", "name": "claude", "api_key_env": "ANTHROPIC_API_KEY"},
        {"provider": "openai", "base_url": "https://api.z.ai/api/paas/v4", "name": "glm", "api_key_env": "GLM_API_KEY"},
    ]});
    assert_eq!(written["model"], expected);
    assert_has(&report, &["the model portal: Anyy cannot log in to nous", "need OPENROUTER_API_KEY"]);
    assert!(!agent.read(agent.profile().join(".env")).contains("OPENAI_API_KEY"));
}

#[test]
fn a_servers_secrets_leave_its_settings_wherever_they_stand() {
    let yaml = "timezone: Mars/Olympus
mcp_servers:
  cli: {command: tool, args: [-y, --api-key, secret-one, --token=secret-two, 'postgres://me:secret-three@db/app', --port, 80, 'Authorization: Bearer secret-four']}
  web: {url: 'https://mcp.example.test/?key=secret-five', headers: {Authorization: Bearer secret-six, X-Team: '${env:TEAM}'}, sampling: true}
  old: {url: 'https://mcp.example.test/sse', transport: sse}
  none: {}";
    let (agent, written, report) = settings_from(yaml, "TEAM=blue");
    let servers = &written["mcp"]["servers"];
    assert!(!written.to_string().contains("secret-"), "{written}");
    let profile = anyy_config::Profile::new(agent.profile(), None, None).unwrap();
    let resolved = anyy_config::Secrets::load(&profile).unwrap().expand(&servers.to_string()).unwrap();
    let args = [
        "-y",
        "--api-key",
        "secret-one",
        "--token=secret-two",
        "postgres://me:secret-three@db/app",
        "--port",
        "80",
        "Authorization: Bearer secret-four",
    ];
    let web = json!({"url": "https://mcp.example.test/?key=secret-five", "headers": {"Authorization": "Bearer secret-six", "X-Team": "blue"}});
    assert_eq!(
        serde_json::from_str::<Value>(&resolved).unwrap(),
        json!({"cli": {"command": "tool", "args": args}, "web": web})
    );
    assert_has(
        &report,
        &[
            "old: Anyy speaks streamable HTTP",
            "none: it has no command",
            "web: sampling",
            "Mars/Olympus",
            "anyy mcp configure cli",
        ],
    );
}

#[test]
fn byte_order_marks_and_line_ends_change_nothing() {
    let agent = newcomer();
    let hermes = Hermes::new(&agent);
    agent.ok(&["import", "hermes", "--yes", "--secrets"]);
    for name in ["config.yaml", ".env", "SOUL.md", "memories/MEMORY.md", "memories/USER.md", "cron/jobs.json"] {
        let path = hermes.root.join(name);
        agent.write(&path, format!("\u{feff}\r\n{}\r\n\r\n", agent.read(&path).replace('\n', "\r\n")));
    }
    assert_eq!(agent.ok(&IMPORT), "Hermes has nothing new to import.\nSkipped:\n- other settings: terminal\n");
}
