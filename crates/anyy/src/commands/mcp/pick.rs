//! Showing a server's tools, and settling which are included.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use anyy_mcp::api::{Inspection, Offered};

use super::draft::{Draft, did_you_mean};
use super::options::Options;
use super::{is_interactive, login};
use crate::context::{Context, misuse};
use crate::output;

/// Applies `--include` or asks the owner, and checks that an activation can go ahead. With `shows`, it connects even if
/// `--include` is not given.
pub async fn settle(draft: &mut Draft, options: &Options, shows: bool, context: &Context) -> Result<()> {
    let (server, wanted) = (draft.server()?, options.include.as_deref());
    if draft.activate == Some(true) && !server.is_enabled() {
        bail!(misuse(format!("{} is disabled, so its toolset cannot be activated. --enable enables it", draft.id)));
    }
    let connects = server.is_enabled() && !options.no_connect && (shows || wanted.is_some_and(|list| list != "none"));
    let offer = if connects { inspect(draft, context).await? } else { None };
    match (offer, wanted) {
        (Some(offer), _) => {
            show(&offer, &server.include)?;
            let chosen = match wanted {
                Some(list) => Some(choose(list, &offer, false)?),
                None if is_interactive() && !offer.tools.is_empty() => ask(&offer, server.include.is_empty())?,
                None => None,
            };
            if let Some(chosen) = chosen {
                draft.entry["include"] = chosen.iter().map(|tool| tool.name.as_str()).collect();
                draft.pins = chosen.iter().map(|tool| (tool.name.clone(), tool.fingerprint.clone())).collect();
            }
        }
        (None, Some(word @ ("all" | "read-only"))) => {
            bail!(misuse(format!(
                "`--include {word}` needs the server's list of tools. Name them, or include them later"
            )));
        }
        (None, Some(list)) => {
            let names = list.split(',').map(str::trim).filter(|name| !name.is_empty() && list != "none");
            draft.entry["include"] = names.collect();
        }
        (None, None) => {}
    }
    if draft.activate == Some(true) && draft.server()?.include.is_empty() {
        bail!(misuse(format!(
            "no tool of {} is included, so there is nothing to activate. Add --include LIST",
            draft.id
        )));
    }
    Ok(())
}

/// `None` if the server wants a login, and nobody is here to make one.
async fn inspect(draft: &Draft, context: &Context) -> Result<Option<Inspection>> {
    output::note(format_args!("Connecting to {}…", draft.id));
    let mut offer: Inspection = context.call("mcp.inspect", draft.candidate()).await?;
    if offer.needs_login && is_interactive() {
        login::run(draft, true, context).await?;
        offer = context.call("mcp.inspect", draft.candidate()).await?;
    }
    if offer.needs_login {
        output::note(format_args!("{0} needs a login: `anyy mcp login {0}`", draft.id));
    }
    Ok(Some(offer).filter(|offer| !offer.needs_login))
}

fn show(offer: &Inspection, included: &[String]) -> Result<()> {
    let product = offer.product.as_deref().unwrap_or("The server");
    output::line(format_args!("{product} offers {}.", anyy_text::counted(offer.tools.len(), "tool")))?;
    let included: HashSet<_> = included.iter().collect();
    let row = |(tool, number): (&Offered, usize)| {
        let marks =
            [(included.contains(&tool.name), "included"), (tool.changed, "changed"), (tool.read_only, "read-only")];
        let marks: Vec<_> = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).collect();
        [number.to_string(), tool.name.clone(), marks.join(", "), anyy_text::one_line(&tool.description, 70)]
    };
    output::table(["#", "TOOL", "", "DESCRIPTION"], offer.tools.iter().zip(1..).map(row), "")?;
    for (name, why) in &offer.broken {
        output::line(format_args!("{name} cannot be used: {why}"))?;
    }
    for Offered { name, description, arguments, .. } in offer.tools.iter().filter(|tool| tool.changed) {
        output::line(format_args!("\n{name} now reads:\n{description}\nArguments: {arguments}"))?;
    }
    Ok(())
}

/// `None` if the owner keeps what is included, without vouching for it anew.
fn ask(offer: &Inspection, is_first: bool) -> Result<Option<Vec<&Offered>>> {
    loop {
        let question = "Include which? Numbers or names, all, read-only or none";
        let answer = output::ask(question, Some(if is_first { "all" } else { "keep" }))?;
        match choose(&answer, offer, true) {
            _ if answer == "keep" => return Ok(None),
            Ok(chosen) => return Ok(Some(chosen)),
            Err(mistake) => output::note(mistake),
        }
    }
}

/// The tools that a list means, in the server's order. A name may hold spaces, so commas divide it first.
fn choose<'a>(list: &str, offer: &'a Inspection, numbered: bool) -> Result<Vec<&'a Offered>> {
    let tools = &offer.tools;
    let places: HashMap<&str, usize> = tools.iter().map(|tool| tool.name.as_str()).zip(0..).collect();
    let words = list.split(',').map(str::trim).flat_map(|piece| match places.contains_key(piece) {
        true => vec![piece],
        false => piece.split_whitespace().collect(),
    });
    let place = |number: &str| number.parse::<usize>().ok()?.checked_sub(1).filter(|at| numbered && *at < tools.len());
    let mut chosen = vec![false; tools.len()];
    for word in words {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        match (places.get(word), word, place(first).zip(place(last))) {
            (Some(&at), ..) => chosen[at] = true,
            (_, "all", _) => chosen.fill(true),
            (_, "read-only", _) => chosen.iter_mut().zip(tools).for_each(|(taken, tool)| *taken |= tool.read_only),
            (_, "none", _) => {}
            (.., Some((first, last))) if first <= last => chosen[first..=last].fill(true),
            _ => {
                let hint = did_you_mean(word, tools.iter().map(|tool| tool.name.as_str()));
                bail!(misuse(format!("the server has no tool `{word}` that can be used{hint}")));
            }
        }
    }
    Ok(tools.iter().zip(chosen).filter_map(|(tool, taken)| taken.then_some(tool)).collect())
}
