//! Allow, ask or deny, for one call.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    Access, Decider, Decision, Descriptor, Facts, Grant, Risk, Rule, Scope,
    grant::{is_under, stays_in_workspace},
    pattern::Match,
    rule::Call,
};

/// The answer for one call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Verdict {
    /// It may run.
    Allow {
        /// On whose word.
        by: AllowedBy,
        /// The most that its command may have, which is at least what it needs.
        access: Access,
    },
    /// It waits for a decision.
    Ask {
        /// Why, for the prompt.
        reason: String,
        /// Whether the external hook may answer in place of a person.
        hook_may_answer: bool,
        /// Which lasting answers the prompt may offer, if [`suggest`](crate::suggest) has a scope for the call.
        offer: Offer,
    },
    /// It is refused.
    Deny {
        /// Why, for the model and the user.
        reason: String,
    },
}

/// Why a call may run unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AllowedBy {
    /// Its descriptor asks nobody.
    Policy,
    /// The built-in hook found it harmless.
    Harmless,
    /// Rules cover it.
    Rule,
    /// Grants cover it, alone or together with rules.
    Grant,
}

/// The longest-lasting answer that a prompt may offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    /// This call only.
    Once,
    /// Also "for this session".
    Session,
    /// Also "always in this workspace".
    Workspace,
}

fn ask_person(reason: impl Into<String>, offer: Offer) -> Verdict {
    Verdict::Ask { reason: reason.into(), hook_may_answer: false, offer }
}

/// Decides one call, given the tool's effective descriptor and the grants in force.
pub fn decide(tool: &Descriptor, facts: &Facts, rules: &[Rule], grants: &[Grant]) -> Verdict {
    let call = Call::new(&tool.name, facts);
    if let Some(verdict) = objection(&call, rules, facts.access) {
        return verdict;
    }
    if let Some(reason) = &facts.needs_person {
        return ask_person(reason, Offer::Once);
    }
    if let Some(risk @ (Risk::ConfigHigh | Risk::CredentialHigh | Risk::ForceRequired)) = facts.raised_risk {
        return ask_person(format!("its risk is {risk}"), Offer::Once);
    }
    let grants = if facts.grants_suspended { &[] } else { grants };
    let allow = |by| Verdict::Allow { by, access: facts.access };
    let by_session_key = facts.session_key && facts.grant_key.is_some() && !tool.is_forced();
    if tool.decider() == Decider::Person && !by_session_key {
        return ask_person(format!("a person decides each call of {}", tool.name), Offer::Once);
    }
    if let Some(host) = facts.unvouched_hosts.iter().find(|host| !is_vouched(host, tool, rules, grants)) {
        let reason = format!("the model chose an address on {host} after reading outside text");
        return ask_person(reason, if tool.decider() == Decider::Person { Offer::Once } else { Offer::Workspace });
    }
    match tool.decider() {
        Decider::Nobody => allow(AllowedBy::Policy),
        Decider::Person if grants.iter().any(|grant| grant.is_for(tool) && has_key(grant, facts)) => {
            allow(AllowedBy::Grant)
        }
        Decider::Person => ask_person(format!("{} needs a person's grant for this session", tool.name), Offer::Session),
        Decider::Hook if facts.harmless => allow(AllowedBy::Harmless),
        Decider::Hook => permitted(tool, &call, rules, grants).unwrap_or_else(|| Verdict::Ask {
            reason: if facts.grants_suspended {
                "grants are suspended after a denial in this turn".to_owned()
            } else {
                "no rule or grant allows it".to_owned()
            },
            hook_may_answer: true,
            offer: Offer::Workspace,
        }),
    }
}

/// What deny and ask rules alone say. Consult it before a command is even probed: they bind before anything runs.
pub fn screen(tool: &Descriptor, facts: &Facts, rules: &[Rule]) -> Option<Verdict> {
    objection(&Call::new(&tool.name, facts), rules, facts.access)
}

/// The access that rules and grants already give a command, so that it can start once, without a probe.
///
/// `facts` needs only `command`, `confined` and the runtime's own fields.
pub fn preauthorised(tool: &Descriptor, facts: &Facts, rules: &[Rule], grants: &[Grant]) -> Option<Access> {
    match decide(tool, facts, rules, grants) {
        Verdict::Allow { by: AllowedBy::Rule | AllowedBy::Grant, access } => Some(access),
        _ => None,
    }
}

fn objection(call: &Call<'_>, rules: &[Rule], access: Access) -> Option<Verdict> {
    let mut ask = None;
    for rule in rules.iter().filter(|rule| rule.decision != Decision::Allow) {
        let because = || rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let reason = match (rule.catches(call, access), rule.decision) {
            (Match::No, _) => continue,
            (Match::Yes, Decision::Deny) => {
                return Some(Verdict::Deny { reason: format!("the rule {rule} denies it{}", because()) });
            }
            (Match::Yes, _) => format!("the rule {rule} asks about it{}", because()),
            (Match::Maybe, _) => {
                format!("the command's text does not show whether the rule {rule} applies{}", because())
            }
        };
        ask.get_or_insert(ask_person(reason, Offer::Once));
    }
    ask
}

fn is_vouched(host: &str, tool: &Descriptor, rules: &[Rule], grants: &[Grant]) -> bool {
    let by_rule = |rule: &Rule| {
        rule.decision == Decision::Allow
            && rule.is_for(&tool.name)
            && rule.host.as_ref().is_some_and(|pattern| pattern.matches(host))
    };
    rules.iter().any(by_rule) || grants.iter().any(|grant| has_host(grant, host))
}

fn has_host(grant: &Grant, host: &str) -> bool {
    matches!(&grant.scope, Scope::Hosts(patterns) if patterns.iter().any(|pattern| pattern.matches(host)))
}

fn has_key(grant: &Grant, facts: &Facts) -> bool {
    matches!(&grant.scope, Scope::Key(key) if facts.grant_key.as_ref() == Some(key))
}

/// The highest access at which the call is covered and which no deny or ask rule objects to.
fn permitted(tool: &Descriptor, call: &Call<'_>, rules: &[Rule], grants: &[Grant]) -> Option<Verdict> {
    let facts = call.facts;
    let runs = facts.command.is_some();
    let levels = Access::ALL.iter().rev().copied();
    levels.filter(|&level| level == facts.access || (runs && level > facts.access)).find_map(|access| {
        let enough = |given: Access| !runs || given >= access;
        let allows = |rule: &&Rule| {
            rule.decision == Decision::Allow
                && rule.is_for(&tool.name)
                && enough(rule.access.unwrap_or(Access::Workspace))
        };
        let allowing: Vec<_> = rules.iter().filter(allows).collect();
        let granted: Vec<_> = grants.iter().filter(|grant| grant.is_for(tool) && enough(grant.access)).collect();
        let by = if is_covered(call, access, &allowing, &[]) {
            AllowedBy::Rule
        } else if is_covered(call, access, &allowing, &granted) {
            AllowedBy::Grant
        } else {
            return None;
        };
        objection(call, rules, access).is_none().then_some(Verdict::Allow { by, access })
    })
}

/// Whether these rules and grants cover the whole call: all its commands, all its paths or all its hosts.
fn is_covered(call: &Call<'_>, access: Access, rules: &[&Rule], grants: &[&Grant]) -> bool {
    let facts = call.facts;
    let path_fits = |rule: &Rule, path: &Path| {
        rule.path.as_ref().is_some_and(|glob| glob.covers(path, &facts.workspace, facts.home.as_deref()))
    };
    let host_fits = |rule: &Rule, host: &str| rule.host.as_ref().is_some_and(|pattern| pattern.matches(host));
    // A rule with several conditions counts for one of them only while the others hold for the whole call.
    let paths_hold = |rule: &Rule| {
        rule.path.is_none() || (facts.is_only_paths() && facts.paths.iter().all(|path| path_fits(rule, path)))
    };
    let hosts_hold = |rule: &Rule| {
        rule.host.is_none() || (!facts.hosts.is_empty() && facts.hosts.iter().all(|host| host_fits(rule, host)))
    };

    let whole = rules.iter().any(|rule| rule.command.is_none() && rule.path.is_none() && rule.host.is_none())
        || grants.iter().any(|grant| match &grant.scope {
            Scope::Any => facts.grant_key.is_none(),
            Scope::Workspace(root) => *root == facts.workspace && stays_in_workspace(facts),
            _ => has_key(grant, facts),
        });
    let path_covered = |path: &Path| {
        rules.iter().any(|rule| rule.command.is_none() && hosts_hold(rule) && path_fits(rule, path))
            || grants.iter().any(|grant| matches!(&grant.scope, Scope::Paths(places) if places.iter().any(|place| is_under(path, place))))
    };
    let host_covered = |host: &str| {
        rules.iter().any(|rule| rule.command.is_none() && paths_hold(rule) && host_fits(rule, host))
            || (facts.grant_key.is_none() && grants.iter().any(|grant| has_host(grant, host)))
    };
    if whole
        || (facts.is_only_paths() && facts.paths.iter().all(|path| path_covered(path)))
        || (facts.command.is_none() && !facts.hosts.is_empty() && facts.hosts.iter().all(|host| host_covered(host)))
    {
        return true;
    }

    let from_rules =
        rules.iter().filter(|rule| paths_hold(rule) && hosts_hold(rule)).filter_map(|rule| rule.command.as_ref());
    let from_grants = grants.iter().flat_map(|grant| match &grant.scope {
        Scope::Commands(patterns) => patterns.as_slice(),
        _ => &[],
    });
    let patterns: Vec<_> = from_rules.chain(from_grants).collect();
    !patterns.is_empty()
        && call
            .script()
            .is_some_and(|script| script.most_access(facts.confined) >= Some(access) && script.is_covered_by(&patterns))
}
