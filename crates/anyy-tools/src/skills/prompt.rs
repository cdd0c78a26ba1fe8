//! The skills in the system prompt: names and descriptions, within a budget.

use anyhow::Result;
use anyy_runtime::{Runtime, Session, ToolsetList};

use super::library::{Entry, Library};

/// With less room than this for each skill, descriptions would be too short to choose by. Names alone are then given,
/// for which no manifest is read: the time that a session takes to start does not grow with the library.
const SHORTEST_LINE: usize = 120;

pub fn section(runtime: &Runtime, session: &Session, toolsets: &ToolsetList) -> Result<Option<String>> {
    if !toolsets.contains(super::TOOLSET) {
        return Ok(None);
    }
    let config = runtime.config();
    let (skills, budget) =
        (Library::new(&config, runtime.profile(), &session.workspace).all(), config.skills.prompt_chars);
    let list = if skills.len() * SHORTEST_LINE <= budget { described(&skills, budget) } else { named(&skills, budget) };
    Ok((!list.is_empty()).then(|| format!("Skills. When one fits the task, first load it with skill_view.\n{list}")))
}

fn described(skills: &[Entry], budget: usize) -> String {
    let loaded =
        skills.iter().filter_map(|entry| Some((entry, entry.manifest().ok().filter(|found| !found.is_manual)?)));
    let lines: Vec<_> = loaded.map(|(entry, manifest)| format!("- {}: {}", entry.name, manifest.description)).collect();
    // What short lines leave of their share goes to the long ones.
    let mut lengths: Vec<_> = lines.iter().map(|line| line.chars().count() + 1).collect();
    lengths.sort_unstable();
    let (mut room, mut longest) = (budget, usize::MAX);
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            longest = share - 1;
            break;
        }
        room -= length;
    }
    lines.iter().map(|line| anyy_text::ellipsis(line, longest)).collect::<Vec<_>>().join("\n")
}

fn named(skills: &[Entry], budget: usize) -> String {
    let mut room = budget;
    let fits = |name: &&str| room.checked_sub(name.len() + 1).map(|left| room = left).is_some();
    let names: Vec<_> = skills.iter().map(|entry| entry.name.as_str()).take_while(fits).collect();
    let among = if names.len() < skills.len() { ", among them" } else { "" };
    format!("skills_list searches their descriptions. There are {}{among}: {}", skills.len(), names.join(" "))
}
