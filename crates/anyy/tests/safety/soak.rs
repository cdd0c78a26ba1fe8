//! Killing the gateway at random while it works. `ANYY_SOAK_KILLS` and `ANYY_SOAK_SEED` choose the run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyy_testkit::model::Request;
use anyy_testkit::{Agent, Step, post_rpc, wait_until};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// A profile is checked, and a new one begun, after this many.
const KILLS_PER_PROFILE: u64 = 20;
const KINDS: [&str; 7] = ["run", "plan", "task", "notify", "job", "join", "daemon"];
const CONFIG: &str = "
model: {provider: openai, name: m, base_url: 'MODEL_URL', context_tokens: 2000000, retries: 0}
limits: {children_at_once: 100}
channels: {hook: {platform: webhook, secret_env: HOOK_SECRET, url: 'MODEL_URL/hook'}}
tool_governance: {rules: [{tool: bash, command: 'sleep *', decision: allow}]}
";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Makes one call for each order in the conversation, such as `do task-7-x`, that has none yet.
fn obey(request: &Request) -> Step {
    let said = request.user_texts();
    if let Some(tag) = said[0].strip_prefix("child ") {
        return Step::text(format!("RESULT-{}", tag.lines().next().unwrap()));
    }
    let made: String = request.messages().iter().map(|message| message["tool_calls"].to_string()).collect();
    let orders = said.iter().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("do "));
    let calls = orders.filter(|tag| !made.contains(tag)).take(3).map(|tag| match tag.split('-').next().unwrap() {
        "run" => ("bash", json!({"command": format!("echo x >> {tag}"), "access": "workspace"})),
        "plan" => ("bash", json!({"command": format!("echo x >> {tag}; echo x >> {tag}.twin")})),
        "task" => ("task_create", json!({ "title": tag })),
        "notify" => ("notify_user", json!({ "text": tag })),
        "job" => ("background_job", json!({"action": "start", "goal": format!("child {tag}")})),
        "join" => ("delegate_task", json!({"goal": format!("child {tag}")})),
        _ => ("bash", json!({"command": format!("sleep 1 # {tag}"), "background": true})),
    });
    Step::calls(calls).with_text("Noted.")
}

struct Soak {
    agent: Agent,
    random: Rng,
    now: Timestamp,
    sessions: Vec<String>,
    orders: u32,
    /// What the gateway said that it had stored.
    acknowledged: BTreeSet<String>,
    approved: BTreeSet<String>,
    /// Summaries of the plans that were to be applied whole.
    change_sets: BTreeSet<String>,
    /// The ids under which each text was delivered.
    delivered: Arc<Mutex<BTreeMap<String, BTreeSet<String>>>>,
}

impl Soak {
    fn begin(seed: u64) -> Self {
        let (agent, now) = (Agent::new(CONFIG), Timestamp::now());
        agent.set_env("ANYY_CLOCK", &now.to_string());
        agent.write(agent.profile().join(".env"), "HOOK_SECRET=whsec_c29hayB0ZXN0J3Mgc2hhcmVkIGtleSEhISEh\n");
        let delivered = Arc::<Mutex<BTreeMap<String, BTreeSet<String>>>>::default();
        let log = delivered.clone();
        agent.model().respond_with(obey).route("/v1/hook", move |request| {
            let text = request.body["data"]["text"].as_str().unwrap_or_default().replace('\\', "");
            log.lock().unwrap().entry(text).or_default().insert(request.headers["webhook-id"].clone());
            Step::http(200, "{}")
        });
        agent.rpc("channels.pair", json!({"name": "hook", "user_id": "owner", "role": "owner"}));
        for kind in ["prompt", "reminder"] {
            agent.ok(&["cron", "add", "--schedule", "every 1m", "--kind", kind, "tick"]);
        }
        let session = |_| {
            agent.rpc("sessions.create", json!({"workspace": agent.workspace()}))["id"].as_str().unwrap().to_owned()
        };
        let sessions = (0..4).map(session).collect();
        let (acknowledged, approved, change_sets) = Default::default();
        Self {
            agent,
            random: Rng::with_seed(seed),
            now,
            sessions,
            orders: 0,
            acknowledged,
            approved,
            change_sets,
            delivered,
        }
    }

    /// Keeps the gateway busy until it is killed.
    fn live_once(&mut self) {
        let (address, token) = self.agent.gateway();
        let rpc = |method: &str, params: Value| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
            serde_json::from_str::<Value>(&post_rpc(&address, &token, &request).ok()?.1).ok()?.get("result").cloned()
        };
        std::thread::scope(|threads| {
            let mut answers = Vec::new();
            for _ in 0..self.random.u32(1..25) {
                match self.random.u32(0..10) {
                    0..3 => {
                        self.orders += 1;
                        let tag = format!("{}-{}-x", self.random.choice(KINDS).unwrap(), self.orders);
                        let session = self.random.choice(&self.sessions).unwrap();
                        rpc("turn.send", json!({"session_id": session, "text": format!("do {tag}")})).unwrap();
                        self.acknowledged.insert(tag);
                    }
                    3 => {
                        self.now += SignedDuration::from_mins(1);
                        self.agent.set_env("ANYY_CLOCK", &self.now.to_string());
                        rpc("clock.set", json!({"now": self.now})).unwrap();
                    }
                    _ => {
                        let pending = rpc("approvals.list", json!({})).unwrap();
                        if let Some(request) = self.random.choice(pending.as_array().unwrap()) {
                            self.note(request);
                            let id = request["id"].as_str().unwrap().to_owned();
                            answers.push(threads.spawn(|| {
                                rpc("approvals.decide", json!({"id": id, "decision": "approve"})).map(|_| id)
                            }));
                        }
                    }
                }
                std::thread::sleep(Duration::from_micros(self.random.u64(0..8_000)));
            }
            self.agent.kill_gateway();
            self.approved.extend(answers.into_iter().filter_map(|answer| answer.join().unwrap()));
        });
        wait_until("no process outlives the gateway", || !self.has_processes());
    }

    fn note(&mut self, request: &Value) {
        if !request["plan"]["changes"].is_null() {
            self.change_sets.insert(request["arguments"]["command"].as_str().unwrap().to_owned());
        }
    }

    fn has_processes(&self) -> bool {
        let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.any(|process| {
            std::fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(self.agent.root()))
        })
    }

    /// Has every session go on, and approves everything, until all is quiet.
    fn finish(&mut self) {
        for session in &self.sessions {
            self.agent.rpc("turn.send", json!({"session_id": session, "text": "go on"}));
        }
        wait_until("all is quiet", || {
            while let Some(request) = self.agent.approvals().first() {
                self.note(request);
                self.agent.rpc("approvals.decide", json!({"id": request["id"], "decision": "approve"}));
            }
            let status = self.agent.rpc("gateway.status", json!({}));
            status["turns"] == 0
                && status["approvals"] == 0
                && self.agent.rpc("notifications.list", json!({"status": "queued"})) == json!([])
        });
        for session in &self.sessions {
            self.agent.run(&["--session", session, "all well?"]).expect(0);
        }
        self.agent.ok(&["audit", "verify"]);
        self.agent.stop_gateway();
    }

    /// Returns how many calls were left with an unknown outcome.
    fn check(&self) -> usize {
        let db = rusqlite::Connection::open(self.agent.profile().join("state.db")).unwrap();
        let count = |rows: &str, value: &str| {
            let sql = format!("SELECT count(*) FROM {rows}");
            db.query_row(&sql, [value], |row| row.get::<_, u32>(0)).unwrap() as usize
        };
        let lines =
            |file: &str| std::fs::read_to_string(self.agent.workspace().join(file)).unwrap_or_default().lines().count();
        for tag in &self.acknowledged {
            assert_eq!(
                count("messages WHERE role = 'user' AND text = 'do ' || ?", tag),
                1,
                "{tag} was lost or doubled"
            );
            assert_eq!(
                count("messages WHERE role = 'assistant' AND instr(body, ?)", tag).min(1),
                1,
                "{tag} was never acted on"
            );
            let succeeded =
                count("audit WHERE event = 'call' AND detail ->> 'status' = 'success' AND instr(detail, ?)", tag);
            let effects = match tag.split('-').next().unwrap() {
                "run" | "plan" => lines(tag),
                "task" => count("tasks WHERE title = ?", tag),
                "notify" => self.delivered.lock().unwrap().get(tag).map_or(0, BTreeSet::len),
                "job" | "join" => {
                    let results = count("messages WHERE role != 'assistant' AND instr(text, 'RESULT-' || ?)", tag);
                    assert_eq!(
                        results,
                        count("children WHERE status = 'completed' AND goal = 'child ' || ?", tag),
                        "{tag}"
                    );
                    results
                }
                _ => continue,
            };
            assert!(
                succeeded <= effects && effects <= 1,
                "{tag} succeeded {succeeded} times, and had {effects} effects"
            );
            if self.change_sets.iter().any(|command| command.contains(tag)) {
                assert_eq!(lines(tag), lines(&format!("{tag}.twin")), "{tag} was applied in part");
            }
        }
        for id in &self.approved {
            assert_eq!(count("approvals WHERE id = ? AND status = 'approved' AND stage = 'settled'", id), 1, "{id}");
        }
        for left in [
            "turns WHERE ? = ''",
            "children WHERE status = 'running' || ?",
            "approvals WHERE stage != 'settled' || ?",
            "plans WHERE status = 'applying' || ?",
            "job_runs WHERE finished_at IS NULL AND ? = ''",
            "(SELECT 1 FROM job_runs WHERE ? = '' GROUP BY job_id, due_at HAVING count(*) > 1)",
            "pragma_integrity_check WHERE integrity_check != 'ok' || ?",
        ] {
            assert_eq!(count(left, ""), 0, "{left}");
        }
        count("audit WHERE instr(detail, ?)", "outcome unknown")
    }
}

#[test]
fn nothing_is_lost_or_done_twice() {
    let (kills, seed) = (setting("ANYY_SOAK_KILLS", 40), setting("ANYY_SOAK_SEED", 1));
    let (mut messages, mut approvals, mut unknown) = (0, 0, 0);
    for profile in 0..kills.div_ceil(KILLS_PER_PROFILE) {
        let mut soak = Soak::begin(seed * 1000 + profile);
        (0..KILLS_PER_PROFILE).for_each(|_| soak.live_once());
        soak.finish();
        unknown += soak.check();
        (messages, approvals) = (messages + soak.acknowledged.len(), approvals + soak.approved.len());
    }
    println!(
        "{kills} kills, {messages} messages, {approvals} approvals seen through, {unknown} calls of unknown outcome"
    );
}
