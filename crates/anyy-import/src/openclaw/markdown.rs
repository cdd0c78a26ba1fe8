//! OpenClaw's Markdown files as separate entries, without the text of the forms that they start as.

/// How the instructions in the forms begin.
const INSTRUCTIONS: [&str; 11] = [
    "Store stable user preferences and profile facts as directives",
    "Use one directive per entry:",
    "Begin each directive with an imperative",
    "Record the observation date and either",
    "When a preference changes, mark the old entry",
    "Keep stable communication style, relationships",
    "Save this file at the workspace root",
    "Replace the example below with a real directive",
    "Prefer ...",
    "[Agent workspace](",
    "The more you know, the better you can help.",
];
const IDENTITY: [&str; 5] = ["name", "creature", "vibe", "emoji", "theme"];

/// Each list item or paragraph, with the heading that it stands under, unless that is the file's title.
pub fn entries(text: &str) -> Vec<String> {
    let (mut blocks, mut heading) = (Vec::<(&str, String)>::new(), "");
    let (mut fenced, mut open, mut superseded) = (false, false, false);
    for line in text.lines() {
        let (trimmed, item) = (line.trim(), ["- ", "* ", "+ "].iter().find_map(|mark| line.strip_prefix(mark)));
        let is_fence = trimmed.starts_with("```");
        match blocks.last_mut() {
            Some((_, block)) if fenced || is_fence || (line.starts_with([' ', '\t']) && !trimmed.is_empty()) => {
                block.extend(["\n", line])
            }
            _ if trimmed.starts_with("<!--") && trimmed.ends_with("-->") => {
                (open, superseded) = (false, trimmed.contains("status: superseded"));
            }
            _ if line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') => {
                (open, heading) =
                    (false, if line.starts_with("# ") { "" } else { line.trim_start_matches('#').trim() });
            }
            _ if trimmed.is_empty() || trimmed == "---" => open = false,
            Some((_, block)) if open && item.is_none() => block.extend(["\n", line]),
            _ => {
                let mark = if std::mem::take(&mut superseded) { "(superseded) " } else { "" };
                blocks.push((heading, format!("{mark}{}", item.unwrap_or(line))));
                open = true;
            }
        }
        fenced ^= is_fence;
    }
    let labelled = |(heading, block): (&str, String)| match heading {
        "" | "Directives" => block,
        _ => format!("{heading}: {block}"),
    };
    blocks.into_iter().filter(|(_, block)| !is_form(block)).map(labelled).collect()
}

/// A day's notes as one text that names the day.
pub fn notes(day: &str, text: &str) -> Vec<String> {
    let entries = entries(text);
    (!entries.is_empty()).then(|| format!("{day}: {}", entries.join("\n"))).into_iter().collect()
}

/// The fields of `IDENTITY.md` that are filled in, one a line.
pub fn identity(text: &str) -> String {
    let field = |entry: &String| {
        let (label, value) = entry.split_once(':')?;
        let (label, value) = (label.trim_matches('*'), value.trim_start_matches('*').trim());
        IDENTITY.contains(&label.to_lowercase().as_str()).then(|| format!("{label}: {value}\n"))
    };
    entries(text).iter().filter_map(field).collect()
}

/// An instruction, a hint in italics, or a field that is left empty.
fn is_form(block: &str) -> bool {
    let field = block.strip_prefix("**").and_then(|rest| rest.split_once(":**"));
    let value = field.map_or(block, |(_, value)| value).trim();
    let is_hint = [("_(", ")_"), ("*(", ")*"), ("_Learn about the person", "_"), ("*Learn about the person", "*")];
    value.is_empty()
        || is_hint.iter().any(|(start, end)| value.starts_with(start) && value.ends_with(end))
        || INSTRUCTIONS.iter().any(|start| block.starts_with(start))
}
