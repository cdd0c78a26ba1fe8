//! The tools that draft, create, update and cancel events. Each works out the finished file before anyone is asked.

use anyhow::{Context, Result};
use anyy_runtime::{Call, Governance, Output, Plan, Session, Settings, Spec, Tool, invalid};
use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dav::{Collection, Write};
use super::edit::{self, Edited, Editor};
use super::expand::{self, start_of};
use super::fields::Fields;
use super::render;
use super::sources::{self, Calendars, Entry};
use super::time::DAY;
use super::zones::Zones;
use crate::{Local, bad_argument, given};

const CHANGE: Governance = Governance::ALWAYS_CONFIRM.timeout_ms(120_000);
/// How far ahead a series is checked for clashes.
const CLASH_DAYS: i32 = 90;
const MAX_CLASHES: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct NewArgs {
    #[serde(flatten)]
    fields: Fields,
    calendar: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Target {
    id: String,
    /// Required if it repeats
    scope: Option<Scope>,
}

#[derive(Deserialize, JsonSchema)]
pub struct UpdateArgs {
    #[serde(flatten)]
    target: Target,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Occurrence,
    Series,
}

/// What is stored with an approval.
#[derive(Serialize, Deserialize)]
struct Change {
    account: String,
    write: Write,
}

pub struct CalendarDraft;

#[async_trait]
impl Tool for CalendarDraft {
    type Args = NewArgs;

    fn spec(&self) -> Spec {
        let description = "Check a possible event for clashes. Changes nothing.";
        Spec::new("calendar_draft", "calendar", description, Governance::READ.timeout_ms(CHANGE.timeout_ms))
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unavailable(settings, session)
    }

    async fn run(&self, call: &Call, mut args: NewArgs, _: Plan) -> Result<Output> {
        let mut calendars = super::open(call).await;
        args.fields.title.get_or_insert_with(|| "Draft".into());
        let editor = Editor { home: &calendars.home, organizer: None, fields: &args.fields };
        let draft = editor.create("draft").map_err(bad_argument)?;
        let details = describe(&draft, &mut calendars, call.runtime.now()).await?;
        let lines: String = details.iter().map(|(label, value)| format!("\n{label}: {value}")).collect();
        Ok(Output::text(format!("Not saved.{lines}")).outside("a calendar"))
    }
}

pub struct CalendarCreate;

#[async_trait]
impl Tool for CalendarCreate {
    type Args = NewArgs;

    fn spec(&self) -> Spec {
        Spec::new("calendar_create", "calendar", "Add an event. Needs title and start. The user approves it.", CHANGE)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unchangeable(settings, session)
    }

    async fn prepare(&self, call: &Call, args: &NewArgs, _: Plan) -> Result<Plan> {
        let mut calendars = super::open(call).await;
        let calendar = match given(&args.calendar).or(call.settings.config.calendar.default.as_deref()) {
            Some(name) => Some(calendars.named(name)?),
            None => calendars.all.iter().find(|calendar| calendar.writable().is_some()).cloned(),
        };
        let Some((calendar, (account, collection))) = calendar.as_ref().and_then(|c| Some((c, c.writable()?))) else {
            return Err(calendars.missing(format!("choose a calendar that can be changed: {}", calendars.names())));
        };
        let uid = crate::unique()?;
        let editor = Editor { home: &calendars.home, organizer: collection.organizer.as_deref(), fields: &args.fields };
        let edited = editor.create(&uid).map_err(bad_argument)?;
        let mut plan = Plan::new(format!("Add \"{}\" to {}", render::title(&edited.after), calendar.name));
        plan.details = describe(&edited, &mut calendars, call.runtime.now()).await?;
        let url = collection.url.join(&format!("{uid}.ics"))?;
        let write = Write { url, etag: None, data: Some(edited.calendar.write()) };
        finish(plan, edited.after.get("ATTENDEE").is_some(), account, write)
    }

    async fn run(&self, call: &Call, _: NewArgs, plan: Plan) -> Result<Output> {
        apply(call, plan, "Added.").await
    }
}

pub struct CalendarUpdate;

#[async_trait]
impl Tool for CalendarUpdate {
    type Args = UpdateArgs;

    fn spec(&self) -> Spec {
        let description = "Change the given fields of an event; an empty one is removed. For a series, give the new \
                           time of this occurrence and all move alike. The user approves it.";
        Spec::new("calendar_update", "calendar", description, CHANGE)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unchangeable(settings, session)
    }

    async fn prepare(&self, call: &Call, args: &UpdateArgs, _: Plan) -> Result<Plan> {
        let mut calendars = super::open(call).await;
        let (entry, whole) = args.target.find(&mut calendars).await?;
        let (account, collection, mut write) = destination(&entry)?;
        let editor = Editor { home: &calendars.home, organizer: collection.organizer.as_deref(), fields: &args.fields };
        let edit = if whole { Editor::update_series } else { Editor::update_one };
        let edited = edit(&editor, &entry.file.content, &entry.occurrence).map_err(bad_argument)?;
        let mut plan = Plan::new(format!("Change {}", subject(&entry, whole)));
        plan.details = describe(&edited, &mut calendars, call.runtime.now()).await?;
        write.data = Some(edited.calendar.write());
        finish(plan, edited.before.get("ATTENDEE").or(edited.after.get("ATTENDEE")).is_some(), account, write)
    }

    async fn run(&self, call: &Call, _: UpdateArgs, plan: Plan) -> Result<Output> {
        apply(call, plan, "Changed.").await
    }
}

pub struct CalendarCancel;

#[async_trait]
impl Tool for CalendarCancel {
    type Args = Target;

    fn spec(&self) -> Spec {
        Spec::new("calendar_cancel", "calendar", "Remove an event. The user approves it.", CHANGE)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        super::unchangeable(settings, session)
    }

    async fn prepare(&self, call: &Call, target: &Target, _: Plan) -> Result<Plan> {
        let mut calendars = super::open(call).await;
        let (entry, whole) = target.find(&mut calendars).await?;
        let (account, _, mut write) = destination(&entry)?;
        let (content, occurrence, home) = (&entry.file.content, &entry.occurrence, &calendars.home);
        if !whole {
            write.data = edit::cancel_one(content, occurrence, home).map_err(bad_argument)?.map(|rest| rest.write());
        }
        let when = render::when(&occurrence.time, occurrence.start.is_date(), home);
        let mut plan = Plan::new(format!("Remove {}", subject(&entry, whole)));
        plan = plan.detail("When", if whole { format!("{when}, and every other, past ones included") } else { when });
        let details = render::details(entry.event()).into_iter().filter(|(_, value)| !value.is_empty());
        plan.details.extend(details.map(|(label, value)| (label.to_owned(), value)));
        finish(plan, entry.event().get("ATTENDEE").is_some(), account, write)
    }

    async fn run(&self, call: &Call, _: Target, plan: Plan) -> Result<Output> {
        apply(call, plan, "Removed.").await
    }
}

impl Target {
    /// The occurrence, and whether the call is about its whole series.
    async fn find(&self, calendars: &mut Calendars) -> Result<(Entry, bool)> {
        let entry = calendars.find(&self.id).await?;
        let repeats = entry.occurrence.slot.is_some();
        if repeats && self.scope.is_none() {
            return Err(invalid("this event repeats: give `scope` as `occurrence` or `series`"));
        }
        Ok((entry, repeats && self.scope == Some(Scope::Series)))
    }
}

fn subject(entry: &Entry, whole: bool) -> String {
    let part = match (whole, &entry.occurrence.slot) {
        (true, _) => "every occurrence of ",
        (false, Some(_)) => "one occurrence of ",
        (false, None) => "",
    };
    format!("{part}\"{}\" in {}", render::title(entry.event()), entry.calendar.name)
}

/// Where an event lives, and a write that deletes it unless it is given data.
fn destination(entry: &Entry) -> Result<(&str, &Collection, Write)> {
    let (account, collection) = entry.calendar.writable().context("the calendar is read-only")?;
    let etag =
        entry.file.etag.clone().context("the server gives no ETag, so a change could overwrite someone else's")?;
    Ok((account, collection, Write { url: entry.file.url.clone(), etag: Some(etag), data: None }))
}

/// The edited event's fields and, if its time is new, what else takes place then.
async fn describe(edited: &Edited, calendars: &mut Calendars, now: Timestamp) -> Result<Vec<(String, String)>> {
    let home = calendars.home.clone();
    let mut details = render::changes(edited, &home, now).map_err(bad_argument)?;
    if !edit::is_rescheduled(&edited.before, &edited.after) {
        return Ok(details);
    }
    let times: Vec<_> = {
        let zones = Zones::new(&edited.calendar, &home);
        let first = expand::time_of(&start_of(&edited.after)?, expand::length_of(&edited.after, &zones)?, &zones)?;
        let from = first.start.max(now);
        let window = from..from.saturating_add(DAY * CLASH_DAYS)?;
        match edited.after.get("RRULE") {
            Some(_) => {
                expand::occurrences(&edited.calendar, &zones, &window).0.into_iter().map(|one| one.time).collect()
            }
            None => vec![first],
        }
    };
    let Some((start, end)) = times.iter().map(|time| time.start).min().zip(times.iter().map(|time| time.end).max())
    else {
        return Ok(details);
    };
    let mut others = calendars.entries(&(start..end)).await;
    others.retain(|other| {
        let busy = !other.event().is("TRANSP", "TRANSPARENT") && other.event().get("UID") != edited.after.get("UID");
        busy && times.iter().any(|time| expand::overlaps(&other.occurrence.time, time))
    });
    let clash = |other: &Entry| {
        let when = render::when(&other.occurrence.time, other.occurrence.start.is_date(), &home);
        ("Clashes with".to_owned(), format!("{}, {when} ({})", render::title(other.event()), other.calendar.name))
    };
    details.extend(others.iter().take(MAX_CLASHES).map(clash));
    match others.len() {
        0 if calendars.any_read() => details.push(("Clashes".into(), "none".into())),
        count if count > MAX_CLASHES => details.push(("Clashes".into(), format!("{count} in all"))),
        _ => {}
    }
    details.extend(calendars.trouble().map(|trouble| ("Not checked".into(), trouble)));
    Ok(details)
}

fn finish(mut plan: Plan, has_attendees: bool, account: &str, write: Write) -> Result<Plan> {
    if has_attendees {
        plan = plan.detail("Mail", "the server may tell the attendees");
    }
    plan.undo = Some("`anyy undo` cannot take this back.".into());
    plan.with_payload(Change { account: account.to_owned(), write })
}

async fn apply(call: &Call, mut plan: Plan, done: &str) -> Result<Output> {
    let Change { account, write } = plan.take_payload()?;
    let settings = call.settings.config.calendar.accounts.get(&account);
    let settings = settings.with_context(|| format!("the account {account} was removed, so nothing was done"))?;
    sources::connect(settings, &Local::of(call)).await?.write(&write).await?;
    Ok(Output::text(done))
}
