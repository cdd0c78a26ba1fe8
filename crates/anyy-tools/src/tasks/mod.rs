//! Personal tasks: the `tasks` toolset and the owner's methods.

mod task;

use anyhow::Result;
use anyy_runtime::{Builder, Call, Governance, Output, Plan, Spec, Tool};
use async_trait::async_trait;
use task::{Change, Filter, NewTask, Task};

use crate::sessions::{Actor, Id, query, recall};

pub fn install(builder: &mut Builder) {
    builder.tool(TaskCreate).tool(TaskUpdate).tool(TaskList);
    builder.blocking_method("tasks.list", |runtime, filter| task::list(runtime, &Actor::default(), &filter));
    builder.blocking_method("tasks.get", |runtime, Id { id }| task::find(runtime, id));
    builder.blocking_method("tasks.create", |runtime, new| task::create(runtime, &Actor::default(), new));
    builder.blocking_method("tasks.update", |runtime, change| task::update(runtime, &Actor::default(), change));
    builder.blocking_method("tasks.remove", |runtime, Id { id }| task::remove(runtime, id));
}

fn shown(task: Task) -> Output {
    recall(task.line(), task.outside).meta("task_id", task.id)
}

struct TaskCreate;

#[async_trait]
impl Tool for TaskCreate {
    type Args = NewTask;

    fn spec(&self) -> Spec {
        Spec::new("task_create", "tasks", "Add to the user's to-do list.", Governance::AUDITED)
    }

    async fn run(&self, call: &Call, new: NewTask, _: Plan) -> Result<Output> {
        query(call, |runtime, actor| Ok(shown(task::create(runtime, actor, new)?))).await
    }
}

struct TaskUpdate;

#[async_trait]
impl Tool for TaskUpdate {
    type Args = Change;

    fn spec(&self) -> Spec {
        Spec::new("task_update", "tasks", "Change a task. A time of \"none\" clears it.", Governance::AUDITED)
    }

    async fn run(&self, call: &Call, change: Change, _: Plan) -> Result<Output> {
        query(call, |runtime, actor| Ok(shown(task::update(runtime, actor, change)?))).await
    }
}

struct TaskList;

#[async_trait]
impl Tool for TaskList {
    type Args = Filter;

    fn spec(&self) -> Spec {
        Spec::new("task_list", "tasks", "List unfinished tasks, or all.", Governance::READ)
    }

    async fn run(&self, call: &Call, filter: Filter, _: Plan) -> Result<Output> {
        query(call, move |runtime, actor| {
            let tasks = task::list(runtime, actor, &filter)?;
            let text = tasks.lines(Task::line, "No tasks.");
            Ok(recall(text, tasks.items.into_iter().find_map(|task| task.outside)))
        })
        .await
    }
}
