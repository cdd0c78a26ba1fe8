//! The `subagents` toolset: children that a call waits for, and children that work in the background.

use anyhow::Result;
use anyy_runtime::{Builder, Call, Child, ChildSpec, Governance, Output, Plan, Spec, Tool, ToolsetList, invalid};
use anyy_store::Query;
use anyy_text::one_line;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

/// How many jobs a listing shows.
const LISTED: usize = 50;

pub fn install(builder: &mut Builder) {
    builder.tool(Delegate).tool(Background);
}

fn spec(call: &Call, goal: String, toolsets: Option<ToolsetList>, model: Option<String>) -> Result<ChildSpec> {
    if goal.trim().is_empty() {
        return Err(invalid("`goal` is empty. Say what the child is to do"));
    }
    let ours = call.toolsets();
    if let Some(wanted) = toolsets.as_ref().filter(|wanted| !wanted.is_empty() && ours.narrow(wanted).is_empty()) {
        return Err(invalid(format!("a child can have only your own toolsets ({ours}), and not {wanted}")));
    }
    Ok(ChildSpec { goal, toolsets, model: model.filter(|name| !name.is_empty()), host: None })
}

struct Delegate;

#[derive(Deserialize, JsonSchema)]
struct Delegation {
    goal: Option<String>,
    /// One child each, run together
    #[serde(default)]
    goals: Vec<String>,
    /// Default: yours
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<ToolsetList>,
    model: Option<String>,
}

#[async_trait]
impl Tool for Delegate {
    type Args = Delegation;

    fn spec(&self) -> Spec {
        let description = "Give work to child agents and wait for their results. A child sees only its goal.";
        Spec {
            winds_down: true,
            ..Spec::new("delegate_task", "subagents", description, Governance::AUDITED.timeout_ms(3_600_000))
        }
    }

    fn outline(&self, _: &Call, args: &Delegation) -> Result<Plan> {
        let goals: Vec<_> = args.goal.iter().chain(&args.goals).map(|goal| one_line(goal, 100)).collect();
        if goals.is_empty() { Err(invalid("give `goal`, or several `goals`")) } else { Ok(Plan::new(goals.join("; "))) }
    }

    async fn run(&self, call: &Call, args: Delegation, _: Plan) -> Result<Output> {
        let goals = args.goal.into_iter().chain(args.goals);
        call.fork(goals.map(|goal| spec(call, goal, args.toolsets.clone(), args.model.clone())).collect::<Result<_>>()?)
    }
}

struct Background;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    List,
    Inspect,
    Steer,
    Cancel,
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    action: Action,
    id: Option<String>,
    /// For start and steer
    goal: Option<String>,
    #[schemars(with = "Option<Vec<String>>")]
    toolsets: Option<ToolsetList>,
    model: Option<String>,
    host: Option<String>,
}

#[async_trait]
impl Tool for Background {
    type Args = Job;

    fn spec(&self) -> Spec {
        let description = "Run a child agent that outlives this turn. It reports when done, so do not poll.";
        Spec::new("background_job", "subagents", description, Governance::AUDITED)
    }

    async fn run(&self, call: &Call, Job { action, id, goal, toolsets, model, host }: Job, _: Plan) -> Result<Output> {
        let goal = || goal.clone().ok_or_else(|| invalid("this action needs `goal`"));
        let child = || {
            let id = id.as_deref().ok_or_else(|| invalid("this action needs `id`"))?;
            let found = call.children()?.into_iter().find(|child| child.id == id);
            found.ok_or_else(|| invalid(format!("this session has no job {}", one_line(id, 100))))
        };
        Ok(match action {
            Action::Start => {
                let host = host.filter(|name| !name.is_empty());
                let id = call.start_in_background(ChildSpec { host, ..spec(call, goal()?, toolsets, model)? })?;
                Output::text(format!("Started job {id}. A note will bring its result.")).meta("job_id", id)
            }
            Action::List => {
                let lines: Vec<_> = call.children()?.iter().rev().take(LISTED).map(heading).collect();
                Output::text(if lines.is_empty() { "No jobs.".to_owned() } else { lines.join("\n") })
            }
            Action::Inspect => inspect(call, &child()?)?,
            Action::Steer => {
                call.steer(&child()?.id, &goal()?).map(|()| Output::text("It will read that at its next step."))?
            }
            Action::Cancel => {
                let child = child()?;
                match call.runtime.store().write(|tx| call.runtime.stop_turn(tx, &child.id))? {
                    true => Output::text("Cancelled."),
                    false => Output::text(format!("It was already {}.", child.status)),
                }
            }
        })
    }
}

fn heading(child: &Child) -> String {
    format!("{} ({}): {}", child.id, child.status, one_line(&child.goal, 100))
}

/// A child's result or, while it has none, what it did last.
fn inspect(call: &Call, child: &Child) -> Result<Output> {
    let body = match &child.result {
        Some(result) => result.clone(),
        None => call.runtime.store().read(|db| {
            let sql = "SELECT coalesce(meta ->> 'tool_name', role) || ': ' || substr(text, 1, 300) FROM messages
                       WHERE session_id = ? AND text != '' ORDER BY id DESC LIMIT 5";
            let latest = db.values::<String>(sql, [&child.id])?.into_iter().rev().map(|line| one_line(&line, 300));
            let waiting = call.runtime.pending_approvals(db, Some(&child.id))?.into_iter();
            let waiting = waiting.map(|request| format!("It waits for the user: {}", request.plan.summary));
            Ok(latest.chain(waiting).collect::<Vec<_>>().join("\n"))
        })?,
    };
    call.learn_from(child)?;
    Ok(Output::text(format!("{}\n{body}", heading(child))))
}
