//! OpenClaw's files.

use anyy_testkit::{Agent, assert_has};
use rusqlite::params;
use serde_json::{Value, json};

use crate::support::{KEY, TOKEN, config, contents, database, holders, items, jobs, listed, newcomer, resume, skill};

const IMPORT: [&str; 4] = ["import", "openclaw", "--yes", "--secrets"];

/// The events of a conversation with one call, one a line.
fn transcript(id: &str, question: &str) -> Vec<String> {
    let messages = [
        json!({"role": "user", "content": question}),
        json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "private"}, {"type": "toolCall", "id": "c", "name": "exec", "arguments": {"command": "env"}}]}),
        json!({"role": "toolResult", "toolCallId": "c", "content": [{"type": "text", "text": format!("BOT={TOKEN}")}]}),
        json!({"role": "assistant", "content": [{"type": "text", "text": "Found it."}]}),
    ];
    let event = |(message, second): (Value, u8)| json!({"type": "message", "timestamp": format!("2026-05-01T10:00:0{second}Z"), "message": message});
    let others = [json!({"type": "session", "id": id}), json!({"type": "model_change"})];
    others.into_iter().chain(messages.into_iter().zip(0..).map(event)).map(|event| event.to_string()).collect()
}

/// A Zstandard frame with one uncompressed block.
fn zstd(text: &str) -> Vec<u8> {
    let block = (text.len() as u32) << 3 | 1;
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], &block.to_le_bytes()[..3], text.as_bytes()].concat()
}

#[test]
fn a_profile_with_databases_arrives_and_works() {
    let agent = newcomer();
    let root = agent.home().join(".openclaw");
    let write = |name: &str, text: &str| agent.write(root.join(name), text);
    let settings = "{ // JSON5
        agents: {defaults: {model: {primary: 'quick'}, models: {'box/scripted': {alias: 'quick'}}}},
        models: {providers: {box: {baseUrl: 'URL', api: 'openai-completions', models: [{id: 'scripted', contextWindow: 64000}]}}},
        mcp: {servers: {docs: {command: 'docs', enabled: false, env: {A: {source: 'env', id: 'DOCS'}}, toolFilter: {include: ['search']}}}},
        env: {vars: {DOCS: 'plain'}}, channels: {telegram: {botToken: 'TOKEN'}},
    }";
    write("openclaw.json", &settings.replace("URL", &agent.model().url()).replace("TOKEN", TOKEN));
    write("workspace/SOUL.md", "Be brief.\n");
    write(
        "workspace/IDENTITY.md",
        "# Who\n- **Name:** Claw\n- **Vibe:**\n  _(fill in)_\n- **Emoji:**\n  🦞\n\nNotes: none",
    );
    write("workspace/AGENTS.md", "Rules");
    write("workspace/skills/brew/SKILL.md", &skill("brew", "Own, in {baseDir}"));
    write("skills/brew/SKILL.md", &skill("brew", "Managed"));

    let state = database(
        &root.join("state/openclaw.sqlite"),
        "CREATE TABLE cron_jobs (job_json); CREATE TABLE config_machine_state (state_key, value_json)",
    );
    let logins = json!({"profiles": {"box:default": {"type": "api_key", "provider": "box", "key": KEY}}});
    state.execute("INSERT INTO config_machine_state VALUES ('authProfiles.store', ?)", [logins.to_string()]).unwrap();
    let (daily, turn) = (
        json!({"kind": "cron", "expr": "0 30 7 * * *", "tz": "Asia/Tokyo"}),
        json!({"message": "Look", "toolsAllow": ["read", "exec"]}),
    );
    for job in [
        json!({"id": "1", "name": "news", "schedule": daily, "payload": turn}),
        json!({"id": "2", "name": "beat", "declarationKey": "heartbeat:main", "schedule": daily, "payload": turn}),
        json!({"id": "3", "name": "probe", "schedule": daily, "payload": {"kind": "command", "argv": ["true"]}}),
        json!({"id": "4", "name": "watch", "schedule": {"kind": "on-exit"}, "payload": turn}),
    ] {
        state.execute("INSERT INTO cron_jobs VALUES (?)", [job.to_string()]).unwrap();
    }
    let schema = "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
                  CREATE TABLE session_transcript_archives (session_id, reason, encoding, archive_blob, created_at)";
    let events = database(&root.join("agents/main/agent/openclaw-agent.sqlite"), schema);
    for (event, seq) in transcript("s1", "Find the bot").iter().zip(0..) {
        let (json, packed) = if seq == 4 { (None, Some(zstd(event))) } else { (Some(event), None) };
        events.execute("INSERT INTO transcript_events VALUES ('s1', ?, ?, ?)", params![seq, json, packed]).unwrap();
    }
    for reason in ["reset", "deleted"] {
        let blob = zstd(&transcript(reason, reason).join("\n"));
        events
            .execute("INSERT INTO session_transcript_archives VALUES (?1, ?1, 'zstd', ?2, 0)", params![reason, blob])
            .unwrap();
    }
    write("agents/main/sessions/s1.jsonl", &transcript("s1", "Find the bot").join("\n"));

    let before = contents(&root);
    let skipped = [
        "beat: it is part of OpenClaw's own upkeep",
        "probe: it runs a command",
        "watch: it is not started by the clock",
        "other settings: channels",
        "AGENTS.md",
        "another has its name",
    ];
    assert_has(&agent.ok(&IMPORT), &skipped);
    assert!(contents(&root) == before);
    assert_eq!(jobs(&agent), ["news | 30 7 * * * | Asia/Tokyo | paused | Look"]);
    assert_eq!(items(&agent, "automations.list")[0]["toolsets"], json!(["file", "terminal"]));
    assert_eq!(listed(&agent, "sessions.list", "title"), ["Find the bot", "reset"]);
    assert_has(&agent.read(agent.profile().join("skills/brew/SKILL.md")), &["Own, in /"]);
    let config = config(&agent);
    assert_eq!(
        (config.model.context_tokens, config.mcp.servers["docs"].env["A"].as_written()),
        (Some(64_000), "${DOCS}")
    );
    assert!(!config.mcp.servers["docs"].is_enabled() && config.toolsets.default.is_none());
    assert_has(&agent.ok(&IMPORT), &["nothing new"]);

    let request = resume(&agent, "Find the bot");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_has(&request.system(), &["Name: Claw\nEmoji: 🦞\n\nBe brief."]);
    assert_eq!(request.tool_results(), ["BOT=[masked:botToken]"]);
    assert_eq!(holders(&agent, TOKEN), [""; 0]);
}

#[test]
fn an_older_profile_with_several_agents_is_read_from_its_files() {
    let agent = Agent::new("");
    let write = |name: &str, text: &str| agent.write(agent.home().join(".clawdbot").join(name), text);
    write("clawdbot.json", "{agents: {list: [{id: 'home', default: true}, {id: 'work', workspace: '~/office'}]}}");
    write("workspace/MEMORY.md", "- At home");
    write("../office/MEMORY.md", "- At work");
    let job = json!({"jobId": "1", "name": "stretch", "agentId": "work", "schedule": {"kind": "every", "everyMs": 7_200_000}, "payload": {"text": "Stand up"}});
    write("cron/jobs.json", &json!({"jobs": [job]}).to_string());
    write(
        "agents/work/sessions/sessions.json",
        r#"{"agent:work:slack:group:1": {"sessionId": "s1", "label": "Team"}}"#,
    );
    write(
        "agents/work/sessions/s1.jsonl",
        &format!("\u{feff}{}\r\n\r\n{{\"type\": \"mess", transcript("s1", "Hi").join("\r\n")),
    );
    write("agents/work/sessions/s0.jsonl.reset.2026-05-01", &transcript("s0", "Earlier").join("\n"));
    write("agents/work/sessions/s2.trajectory.jsonl", &transcript("s2", "Trace").join("\n"));

    assert_has(&agent.ok(&IMPORT), &["Imported 1 memory from", "other agents, which --agent imports: work"]);
    assert_has(&agent.cli(&["import", "openclaw", "--agent", "play"]).expect(1).stderr, &["There are: home, work"]);
    assert_has(
        &agent.ok(&["import", "openclaw", "--yes", "--agent", "work"]),
        &["1 line of the conversation s1: not valid JSON"],
    );
    assert_eq!(listed(&agent, "memory.list", "content"), ["At home", "At work"]);
    assert_eq!(listed(&agent, "sessions.list", "title"), ["Earlier", "Team"]);
    assert_eq!(jobs(&agent), ["stretch | every 120m | UTC | paused | Stand up"]);
}

#[test]
fn markdown_becomes_entries_without_the_empty_parts_of_its_forms() {
    let agent = Agent::new("");
    agent.set_env("OPENCLAW_STATE_DIR", agent.workspace().to_str().unwrap());
    agent.write("openclaw.json", "{}");
    let memory = "```\nfirst\n```\n# Memory\nA paragraph\nof two lines.\n\n## Home\n- The NAS\n  - is called attic\n* Restart it with\n```sh\n# gently\n\nreboot\n```\n";
    agent.write("workspace/MEMORY.md", memory);
    let user = "- **Name:** Sam\n- **Pronouns:** _(optional)_\n- **Notes:**\n## Directives\n<!-- status: superseded -->\n\n- Always tea\n- Prefer ...\n- Never coffee";
    agent.write("workspace/USER.md", user);
    agent.write("workspace/memory/2026-05-01.md", "# Friday\n- Fixed the bike\n- Rain");
    agent.ok(&IMPORT);
    let expected = [
        "(superseded) Always tea",
        "**Name:** Sam",
        "2026-05-01: Fixed the bike\nRain",
        "A paragraph\nof two lines.",
        "Home: Restart it with\n```sh\n# gently\n\nreboot\n```",
        "Home: The NAS\n  - is called attic",
        "Never coffee",
        "```\nfirst\n```",
    ];
    assert_eq!(listed(&agent, "memory.list", "content"), expected);
}
