//! Tasks in the database. A task's reminder is a one-off job that goes with it.
//!
//! The argument types serve both the tools and the RPC methods, and their doc comments are sent to the model.

use anyhow::{Context, Result};
use anyy_runtime::{Runtime, invalid};
use anyy_store::{Query, Word};
use jiff::{Timestamp, ZonedDateTime};
use rusqlite::{Connection, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::automation::{remind_of_task, when};
use crate::sessions::{Actor, Page, Paging, bounded_text, misread};

/// Unfinished tasks, for the owner and for each shared chat.
const MAX_OPEN: u32 = 10_000;
const MAX_TITLE_CHARS: usize = 500;
const MAX_NOTE_CHARS: usize = 10_000;
const SELECT: &str = "SELECT id, title, notes, status, priority, due_at, all_day, remind_at, room, address, outside,
                      created_at, updated_at FROM tasks WHERE (?1 IS NULL OR room = ?1)";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    InProgress,
    Done,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[serde(alias = "medium")]
    Normal,
    High,
}

#[derive(Debug, Serialize)]
pub struct Task {
    pub id: i64,
    title: String,
    notes: String,
    status: Status,
    priority: Priority,
    due_at: Option<i64>,
    /// It is due on a day, not at a time.
    all_day: bool,
    remind_at: Option<i64>,
    room: Option<String>,
    /// The chat that its reminder goes to.
    address: Option<String>,
    pub outside: Option<String>,
    created_at: i64,
    updated_at: i64,
    /// When it is due and reminded of, in words, on the clock of the profile's zone.
    timing: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    title: String,
    /// E.g. "friday" or "2030-03-05 14:30"
    due: Option<String>,
    /// A time, "1h before" or "none"; default: when due
    remind: Option<String>,
    priority: Option<Priority>,
    notes: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    id: i64,
    status: Option<Status>,
    title: Option<String>,
    due: Option<String>,
    remind: Option<String>,
    priority: Option<Priority>,
    notes: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    #[serde(default)]
    all: bool,
    offset: Option<u32>,
    #[schemars(skip)]
    limit: Option<u32>,
}

impl Task {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            title: row.get(1)?,
            notes: row.get(2)?,
            status: row.get::<_, Word<_>>(3)?.0,
            priority: row.get::<_, Word<_>>(4)?.0,
            due_at: row.get(5)?,
            all_day: row.get(6)?,
            remind_at: row.get(7)?,
            room: row.get(8)?,
            address: row.get(9)?,
            outside: row.get(10)?,
            created_at: row.get(11)?,
            updated_at: row.get(12)?,
            timing: String::new(),
        })
    }

    fn is_open(&self) -> bool {
        matches!(self.status, Status::Open | Status::InProgress)
    }

    fn due(&self, now: &ZonedDateTime) -> Option<String> {
        let due = Timestamp::from_millisecond(self.due_at?).ok()?.to_zoned_datetime(now.time_zone().clone());
        let over = if self.all_day { due.date() < now.date() } else { due < *now };
        let shown = if self.all_day { due.strftime("%a %Y-%m-%d").to_string() } else { when::show(&due) };
        Some(format!("{} {shown}", if over && self.is_open() { "overdue since" } else { "due" }))
    }

    fn coming_reminder(&self, now: &ZonedDateTime) -> Option<i64> {
        self.remind_at.filter(|at| self.is_open() && *at > now.timestamp().as_millisecond())
    }

    fn timed(self, now: &ZonedDateTime) -> Self {
        let reminder = self.coming_reminder(now).map(|at| format!("reminder {}", when::show_ms(at, now.time_zone())));
        Self { timing: [self.due(now), reminder].into_iter().flatten().collect::<Vec<_>>().join(", "), ..self }
    }

    /// The task for a model.
    pub fn line(&self) -> String {
        let facts = [
            Some(format!("#{} {}", self.id, self.title)),
            (self.status != Status::Open).then(|| format!("{:?}", self.status)),
            (self.priority != Priority::Normal).then(|| format!("{:?} priority", self.priority)),
            Some(self.timing.clone()),
            Some(anyy_text::one_line(&self.notes, MAX_NOTE_CHARS)),
        ];
        facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" | ")
    }

    fn set_due(&mut self, text: &str, now: &ZonedDateTime) -> Result<()> {
        let due = (!clears(text)).then(|| when::parse(text, now)).transpose()?;
        let due_at = due.map(|due| due.at.as_millisecond());
        // The reminder keeps its distance from the due time, and one that was switched off stays off.
        self.remind_at = match (self.due_at, self.remind_at) {
            (Some(old), remind) => remind.zip(due_at).map(|(remind, new)| remind + new - old),
            (None, remind) => remind.or(due_at),
        };
        (self.due_at, self.all_day) = (due_at, due.is_some_and(|due| due.all_day));
        Ok(())
    }

    fn set_reminder(&mut self, text: &str, now: &ZonedDateTime) -> Result<()> {
        let lead = text.trim().strip_suffix(" before").and_then(when::parse_span);
        let at = match lead {
            _ if clears(text) => None,
            Some(lead) => {
                let due =
                    Timestamp::from_millisecond(self.due_at.context("the task has no due time to remind before")?)?;
                Some(due.to_zoned_datetime(now.time_zone().clone()).checked_sub(lead)?.timestamp())
            }
            None => Some(when::parse(text, now)?.at),
        };
        if let Some(at) = at {
            when::ensure_future(at, now)?;
        }
        self.remind_at = at.map(Timestamp::as_millisecond);
        Ok(())
    }
}

fn clears(text: &str) -> bool {
    ["", "none", "never", "off"].contains(&text.trim().to_lowercase().as_str())
}

/// Unfinished tasks first, the most urgent of them at the top.
pub fn list(runtime: &Runtime, actor: &Actor, filter: &Filter) -> Result<Page<Task>> {
    let paging = Paging::new(filter.offset, filter.limit);
    let sql = format!(
        "{SELECT} AND (?2 OR status IN ('open', 'in_progress'))
         ORDER BY iif(status IN ('open', 'in_progress'), 0, 1), iif(status IN ('open', 'in_progress'), 0, -updated_at),
             due_at IS NULL, due_at, priority != 'high', priority = 'low', id
         LIMIT ?3 OFFSET ?4"
    );
    let values = params![actor.room, filter.all, paging.rows(), paging.offset];
    let now = when::now(runtime);
    Ok(paging.page(runtime.store().read(|db| db.all(&sql, values, |row| Ok(Task::from_row(row)?.timed(&now))))?))
}

pub fn create(
    runtime: &Runtime,
    actor: &Actor,
    NewTask { title, due, remind, priority, notes }: NewTask,
) -> Result<Task> {
    runtime.store().write_durably(|tx| {
        let open = "SELECT count(*) FROM tasks WHERE room IS ? AND status IN ('open', 'in_progress')";
        if tx.value(open, [&actor.room])?.unwrap_or(0) >= MAX_OPEN {
            return Err(invalid(format!("there are {MAX_OPEN} unfinished tasks already")));
        }
        tx.run(
            "INSERT INTO tasks (title, status, priority, room, address, created_at, updated_at)
             VALUES ('', 'open', 'normal', ?1, ?2, ?3, ?3)",
            params![actor.room, actor.address(), runtime.now_ms()],
        )?;
        let id = tx.last_insert_rowid();
        apply(runtime, tx, actor, Change { id, status: None, title: Some(title), due, remind, priority, notes })
    })
}

pub fn find(runtime: &Runtime, id: i64) -> Result<Task> {
    Ok(runtime.store().read(|db| get(db, &Actor::default(), id))?.timed(&when::now(runtime)))
}

pub fn update(runtime: &Runtime, actor: &Actor, change: Change) -> Result<Task> {
    runtime.store().write_durably(|tx| apply(runtime, tx, actor, change))
}

pub fn remove(runtime: &Runtime, id: i64) -> Result<Task> {
    runtime.store().write(|tx| {
        let task = get(tx, &Actor::default(), id)?;
        remind_of_task(runtime, tx, id, None)?;
        tx.run("DELETE FROM tasks WHERE id = ?", [id])?;
        Ok(task)
    })
}

fn get(db: &Connection, actor: &Actor, id: i64) -> Result<Task> {
    db.one(&format!("{SELECT} AND id = ?2"), params![actor.room, id], Task::from_row)?
        .ok_or_else(|| invalid(format!("there is no task {id}")))
}

fn apply(runtime: &Runtime, tx: &Connection, actor: &Actor, mut change: Change) -> Result<Task> {
    let (mut task, now) = (get(tx, actor, change.id)?, when::now(runtime));
    // Models fill optional arguments with empty values, and do not mean to clear anything by that.
    if actor.session.is_some() {
        change.title.take_if(|title| title.is_empty() && !task.title.is_empty());
        for text in [&mut change.due, &mut change.remind, &mut change.notes] {
            text.take_if(|text| text.is_empty());
        }
    }
    if change.title.is_some() || change.notes.is_some() {
        task.outside = actor.outside().or(task.outside);
    }
    if let Some(title) = change.title {
        task.title = anyy_text::one_line(&bounded_text("title", &title, MAX_TITLE_CHARS)?, MAX_TITLE_CHARS);
    }
    if let Some(notes) = change.notes {
        task.notes =
            if notes.trim().is_empty() { String::new() } else { bounded_text("note", &notes, MAX_NOTE_CHARS)? };
    }
    if let Some(due) = change.due {
        task.set_due(&due, &now).map_err(misread)?;
    }
    if let Some(remind) = change.remind {
        task.set_reminder(&remind, &now).map_err(misread)?;
    }
    task.status = change.status.unwrap_or(task.status);
    task.priority = change.priority.unwrap_or(task.priority);
    task.updated_at = runtime.now_ms();
    tx.run(
        "UPDATE tasks SET title = ?, notes = ?, status = ?, priority = ?, due_at = ?, all_day = ?, remind_at = ?,
         outside = ?, updated_at = ? WHERE id = ?",
        params![
            task.title,
            task.notes,
            Word(task.status),
            Word(task.priority),
            task.due_at,
            task.all_day,
            task.remind_at,
            task.outside,
            task.updated_at,
            task.id
        ],
    )?;

    let reminder = task.coming_reminder(&now).map(Timestamp::from_millisecond).transpose()?.map(|at| {
        let due = task.due(&now).map(|due| format!(", {due}")).unwrap_or_default();
        (at, format!("{} (task {}{due})", task.title, task.id), task.address.clone())
    });
    remind_of_task(runtime, tx, task.id, reminder)?;
    Ok(task.timed(&now))
}
