//! Gathering what policy needs to know of a call, and asking it.

use std::path::Path;

use anyhow::Result;
use anyy_host::changes::ChangeSet;
use anyy_policy::{Access, AllowedBy, Decider, Descriptor, Facts, Grant, Offer, PathClass, Verdict};

use super::{Prepared, hook};
use crate::catalog::Entry;
use crate::{Call, Plan, grants, invalid, outside};

pub(crate) enum Ruling {
    /// On whose word.
    Allow(String),
    Ask(Ask),
    Deny {
        reason: String,
        by: String,
    },
}

/// Why a person is needed, and what they may allow beyond this call.
pub(crate) struct Ask {
    pub reason: String,
    pub grant: Option<Grant>,
    pub offer: Offer,
}

impl Ask {
    pub fn once(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), grant: None, offer: Offer::Once }
    }
}

impl Call {
    /// Whether `prepare` may try the command under the guard. It may not when a person must be asked before anything
    /// runs; the plan is then to run it for real.
    pub fn may_probe(&self) -> bool {
        self.may_probe
    }

    /// The access that rules and grants already give the plan's command, so that it can start once, unprobed.
    pub fn preauthorised(&self, plan: &Plan) -> Result<Option<Access>> {
        if let Some(given) = self.given {
            return Ok(Some(given).filter(|&given| given >= plan.facts.access));
        }
        let (tool, rules) = (governing(self, plan), &self.settings.config.tool_governance.rules);
        Ok(anyy_policy::preauthorised(&tool, &facts_of(self, plan), rules, &self.grants()?))
    }

    fn grants(&self) -> Result<Vec<Grant>> {
        self.runtime.store().read(|db| grants::in_force(db, &self.session))
    }
}

/// The descriptor by which a plan is decided.
fn governing(call: &Call, plan: &Plan) -> std::sync::Arc<Descriptor> {
    let other = plan.governed_like.as_deref().and_then(|name| call.runtime.builtin(name));
    let other = other.map(|tool| Entry::new(tool.clone(), &call.settings, &call.session).descriptor);
    other.filter(|other| other.decider() >= call.tool.decider()).unwrap_or_else(|| call.tool.clone())
}

/// The tool's own facts, with those that follow from the rest of its plan.
fn facts_of(call: &Call, plan: &Plan) -> Facts {
    let mut facts = plan.facts.clone();
    facts.workspace = call.session.workspace.clone();
    facts.home = call.settings.home().map(Path::to_owned);
    if let Some(site) = &plan.site {
        (facts.workspace, facts.home) = (site.workspace.clone(), site.home.clone());
    }
    facts.grants_suspended =
        call.runtime.store().read(|db| grants::are_suspended(db, &call.session.id)).unwrap_or(true);
    facts.hosts.extend(plan.urls.iter().map(|url| outside::host_of(url)));
    facts.hosts.sort();
    facts.hosts.dedup();
    facts.paths.extend(plan.changes.iter().flat_map(ChangeSet::paths).map(Path::to_owned));
    facts.paths.sort();
    facts.paths.dedup();
    facts
}

/// Deny and ask rules, which bind before anything runs. Returns a denial.
pub(super) fn screen(call: &mut Call, outline: &Plan) -> Option<Ruling> {
    let (tool, rules) = (governing(call, outline), &call.settings.config.tool_governance.rules);
    let verdict = if rules.is_empty() { None } else { objection(call, &tool, &facts_of(call, outline)) };
    call.may_probe = verdict.is_none() && tool.decider() != Decider::Person;
    match verdict {
        Some(Verdict::Deny { reason }) => Some(Ruling::Deny { reason, by: "rule".to_owned() }),
        _ => None,
    }
}

/// What deny and ask rules say of the call, under its own name and that of the tool it is governed like.
fn objection(call: &Call, governing: &Descriptor, facts: &Facts) -> Option<Verdict> {
    let rules = &call.settings.config.tool_governance.rules;
    let tools = [Some(governing), Some(&*call.tool).filter(|own| own.name != governing.name)];
    let verdicts = tools.into_iter().flatten().filter_map(|tool| anyy_policy::screen(tool, facts, rules));
    verdicts.max_by_key(|verdict| matches!(verdict, Verdict::Deny { .. }))
}

pub(super) async fn decide(prepared: &mut Prepared) -> Result<Ruling> {
    let Prepared { call, plan, .. } = &*prepared;
    let (tool, mut facts) = (governing(call, plan), facts_of(call, plan));
    if plan.site.is_none() {
        protect_paths(call, plan, &mut facts)?;
    }
    // Leave to write a file is leave to make its directories. Deny and ask rules on those also catch the file.
    facts.paths.retain(|path| !plan.changes.as_ref().is_some_and(|changes| changes.creates_parent(path)));
    if !call.is_by_hand() && !plan.urls.is_empty() {
        facts.unvouched_hosts = call.runtime.store().read(|db| outside::unvouched(db, &call.session, &plan.urls))?;
    }
    let needs_no_grant = facts.unvouched_hosts.is_empty() && (facts.harmless || tool.decider() == Decider::Nobody);
    let grants = if needs_no_grant && !facts.session_key { Vec::new() } else { call.grants()? };
    let rules = &call.settings.config.tool_governance.rules;
    let mut verdict =
        objection(call, &tool, &facts).unwrap_or_else(|| anyy_policy::decide(&tool, &facts, rules, &grants));
    prepared.plan.facts.raised_risk = facts.raised_risk;

    if tool.decider() == Decider::Hook && !matches!(verdict, Verdict::Deny { .. }) {
        let allows = !matches!(verdict, Verdict::Ask { hook_may_answer: false, .. });
        match hook::consult(prepared, &facts).await {
            Some(Ruling::Allow(by)) if allows && matches!(verdict, Verdict::Ask { .. }) => {
                return Ok(Ruling::Allow(by));
            }
            Some(Ruling::Ask(ask)) if allows => {
                verdict = Verdict::Ask { reason: ask.reason, hook_may_answer: false, offer: Offer::Once };
            }
            Some(denial @ Ruling::Deny { .. }) => return Ok(denial),
            _ => {}
        }
    }
    Ok(match verdict {
        Verdict::Deny { reason } => Ruling::Deny { reason, by: "rule".to_owned() },
        _ if prepared.plan.question.is_some() => Ruling::Ask(Ask::once("it is a question")),
        Verdict::Allow { by, access } => {
            prepared.plan.facts.access = access;
            Ruling::Allow(word_for(by).to_owned())
        }
        Verdict::Ask { reason, offer, .. } => {
            let grant = (offer > Offer::Once).then(|| anyy_policy::suggest(&tool, &facts)).flatten();
            Ruling::Ask(Ask { reason, grant, offer })
        }
    })
}

/// Why an approved call is now forbidden, and by whom.
pub(super) async fn recheck(prepared: &Prepared) -> Option<(String, String)> {
    let Prepared { call, plan, .. } = prepared;
    let (tool, facts) = (governing(call, plan), facts_of(call, plan));
    if let Some(Verdict::Deny { reason }) = objection(call, &tool, &facts) {
        return Some((reason, "rule".to_owned()));
    }
    match tool.decider() == Decider::Hook {
        true => match hook::consult(prepared, &facts).await {
            Some(Ruling::Deny { reason, by }) => Some((reason, by)),
            _ => None,
        },
        false => None,
    }
}

fn word_for(by: AllowedBy) -> &'static str {
    match by {
        AllowedBy::Policy => "policy",
        AllowedBy::Harmless => "harmless",
        AllowedBy::Rule => "rule",
        AllowedBy::Grant => "grant",
    }
}

/// On a host: writes into the plan what [`protect_paths`] finds there, since the gateway cannot look.
pub(crate) fn protect(call: &Call, plan: &mut Plan) -> Result<()> {
    let mut facts = facts_of(call, plan);
    protect_paths(call, plan, &mut facts)?;
    (plan.facts.raised_risk, plan.facts.needs_person) = (facts.raised_risk, facts.needs_person);
    Ok(())
}

/// Asks for a person if the call reads a secret or changes a protected file, and refuses a broken `config.yaml`.
fn protect_paths(call: &Call, plan: &Plan, facts: &mut Facts) -> Result<()> {
    for path in &facts.paths {
        let Some(class) = call.settings.classify(path) else { continue };
        let change = plan.changes.as_ref().and_then(|changes| changes.get(path));
        if change.is_none() && class != PathClass::Secret {
            continue;
        }
        if let Some((hash, _)) = change.filter(|_| class == PathClass::Config).and_then(|change| change.after.content())
        {
            let checked = call.runtime.0.configuration.live.validate(&call.runtime.vault().read(hash)?);
            checked.map_err(|error| invalid(format!("that would break the configuration: {error}")))?;
        }
        facts.raised_risk = facts.raised_risk.max(Some(class.risk()));
        facts.needs_person.get_or_insert_with(|| format!("{} {}", path.display(), class.reason()));
    }
    Ok(())
}
