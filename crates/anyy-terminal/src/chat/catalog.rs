//! `/tools` and `/toolsets`.

use anyhow::{Context, Result};
use anyy_text::{counted, one_line};
use serde_json::{Value, json};

use super::Chat;
use super::events::{items, text};
use super::footer::tokens;
use crate::line::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, indent, line, paragraphs};
use crate::table::{glossary, grid};

const BYTES_PER_TOKEN: u64 = 4;
/// In a narrower window, `/tools` leaves out descriptions.
const WIDE: usize = 100;

impl Chat {
    async fn catalog(&mut self) -> Result<Value> {
        let params = json!({ "session_id": self.session.session_id, "env": anyy_client::environment() });
        let catalog: Value = self.link.call("tools.list", params).await?;
        self.vocabulary.learn_tools(&catalog);
        Ok(catalog)
    }

    pub(super) async fn tools(&mut self, name: &str) -> Result<()> {
        let (catalog, width) = (self.catalog().await?, self.view.width());
        let tools = items(&catalog["tools"]);
        if !name.is_empty() {
            let tool = tools
                .iter()
                .find(|tool| tool["name"] == name)
                .with_context(|| format!("There is no tool {name} here. /tools lists them."))?;
            self.view.block(descriptor(tool, width));
            return Ok(());
        }
        let (visible, hidden): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool["hidden"].is_null());
        for group in visible.chunk_by(|one, next| one["source"] == next["source"]) {
            self.view.block([line(BOLD.and(CYAN), text(&group[0]["source"]))
                .with(DIM, &format!("  {}", counted(group.len(), "tool")))]);
            self.view.screen.print(overview(group, width));
        }
        for tool in hidden {
            self.view.say(DIM, &format!("{} is hidden: {}", text(&tool["name"]), text(&tool["hidden"])));
        }
        self.warn(&catalog);
        self.view.say(
            DIM,
            if visible.is_empty() {
                "No tool is visible. See /toolsets."
            } else {
                "/tools NAME gives a tool's whole descriptor."
            },
        );
        Ok(())
    }

    pub(super) async fn toolsets(&mut self) -> Result<()> {
        let catalog = self.catalog().await?;
        let toolsets = items(&catalog["toolsets"]);
        let cost = |toolset: &Value| toolset["bytes"].as_u64().unwrap_or(0) / BYTES_PER_TOKEN;
        let mut rows =
            vec![["Toolset", "Default", "Selected", "Tokens", "Tools"].map(|title| line(BOLD, title)).to_vec()];
        rows.extend(toolsets.iter().map(|toolset| {
            let is_selected = toolset["selected"] == true;
            let tools: Vec<_> = items(&toolset["tools"]).iter().map(text).collect();
            vec![
                line(if is_selected { CYAN } else { DIM }, text(&toolset["name"])),
                line(PLAIN, if toolset["default"] == true { "yes" } else { "no" }),
                if is_selected {
                    line(GREEN, "yes").with(DIM, &format!(": {}", text(&toolset["why"])))
                } else {
                    line(DIM, "no")
                },
                line(PLAIN, &tokens(cost(toolset))),
                if tools.is_empty() { line(DIM, "none") } else { line(PLAIN, &tools.join(" ")) },
            ]
        }));
        self.view.block(grid(&rows, &[], self.view.width()));
        for toolset in toolsets.iter().filter(|toolset| toolset["selected"] == true) {
            let problems =
                items(&toolset["problems"]).iter().map(|why| format!("{}: {}", text(&toolset["name"]), text(why)));
            problems.for_each(|problem| self.view.say(YELLOW, &problem));
        }
        self.warn(&catalog);
        let total = tokens(toolsets.iter().filter(|toolset| toolset["selected"] == true).map(cost).sum());
        self.view.say(DIM, &format!("Those selected add about {total} tokens to each request. toolsets.default in config.yaml selects them for new conversations."));
        Ok(())
    }

    fn warn(&mut self, catalog: &Value) {
        items(&catalog["warnings"]).iter().for_each(|warning| self.view.say(YELLOW, text(warning)));
    }
}

fn risk(tool: &Value) -> Line {
    let style = match text(&tool["risk"]) {
        "read" => GREEN,
        "runtime-low" | "config-low" => PLAIN,
        "runtime-high" | "config-high" => YELLOW,
        _ => RED,
    };
    line(style, text(&tool["risk"]))
}

/// A row for each tool, or two in a narrow window.
fn overview(tools: &[&Value], width: usize) -> Vec<Line> {
    let cells = |tool: &&Value| {
        let field = |style, name: &str| line(style, text(&tool[name]));
        vec![
            field(BOLD, "name"),
            field(DIM, "toolset"),
            risk(tool),
            field(PLAIN, "approval_policy"),
            field(PLAIN, "execution_policy"),
        ]
    };
    let header = ["Tool", "Toolset", "Risk", "Approval", "Execution"].map(|title| line(DIM, title)).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(tools.iter().map(cells)).collect();
    let table = grid(&rows, &[], usize::from(u16::MAX));
    let used = table.iter().map(Line::width).max().unwrap_or(0);
    if used > width {
        let entry = |row: &Vec<Line>| {
            (row[0].clone(), row[2..].iter().fold(row[1].clone(), |all, cell| all.with(DIM, ", ").then(cell)))
        };
        return glossary(&rows[1..].iter().map(entry).collect::<Vec<_>>(), width);
    }
    // The header and its rule have none.
    let descriptions = ["", ""].into_iter().chain(tools.iter().map(|tool| text(&tool["description"])));
    let described = |(row, about): (Line, &str)| match width >= WIDE && !about.is_empty() {
        true => row.padded(used + 2).with(DIM, &one_line(about, width)).cut(width),
        false => row,
    };
    table.into_iter().zip(descriptions).map(described).collect()
}

fn descriptor(tool: &Value, width: usize) -> Vec<Line> {
    let mut rows = vec![line(BOLD.and(CYAN), text(&tool["name"]))];
    rows.extend(paragraphs(PLAIN, text(&tool["description"]), &indent(0), width));
    let budget = &tool["output_budget"];
    let mut entries = vec![(line(DIM, "risk"), risk(tool))];
    for field in [
        "source",
        "toolset",
        "approval_policy",
        "execution_policy",
        "audit_category",
        "timeout_ms",
        "enabled",
        "hidden",
    ] {
        let value = tool[field].as_str().map_or_else(|| tool[field].to_string(), str::to_owned);
        entries.extend((!tool[field].is_null()).then(|| (line(DIM, field), line(PLAIN, &value))));
    }
    entries.push((
        line(DIM, "output_budget"),
        line(PLAIN, &format!("{} characters visible, {} stored", budget["visible_chars"], budget["stored_chars"])),
    ));
    entries.push(Default::default());
    let schema = &tool["input_schema"];
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let choices: Vec<_> = items(&property["enum"]).iter().map(text).collect();
        let kind = if choices.is_empty() { text(&property["type"]).to_owned() } else { choices.join(" | ") };
        let required = if items(&schema["required"]).contains(&json!(name)) { ", required" } else { "" };
        entries.push((
            line(CYAN, name),
            line(DIM, &format!("{kind}{required}  ")).with(PLAIN, &one_line(text(&property["description"]), 400)),
        ));
    }
    rows.push(Line::default());
    rows.extend(glossary(&entries, width));
    rows
}
