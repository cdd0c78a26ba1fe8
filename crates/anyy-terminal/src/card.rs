//! A request for approval, as it is printed. Every row stands behind a bar that only Anyy draws, so no text inside a
//! plan can pass for the end of it.

use anyy_host::changes::{Action, FilePreview};
use anyy_protocol::{Access, Approval, Preview, Question};
use anyy_text::one_line;

use crate::line::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, Style, YELLOW, indent, line, paragraphs};

/// Diffs of more rows than this may scroll out of sight.
const GLANCE_ROWS: usize = 15;

pub fn card(approval: &Approval, width: usize) -> Vec<Line> {
    let (bar, width) = (line(YELLOW, "┃ "), width.saturating_sub(2));
    let mut rows = Vec::new();
    if let Some(label) = &approval.label {
        rows.extend(paragraphs(DIM, &format!("From {}", one_line(label, 200)), &indent(0), width));
    }
    match &approval.question {
        Some(asked) => rows.extend(question(asked, width)),
        None => rows.extend(plan(approval, width)),
    }
    rows.iter().map(|row| bar.clone().then(row)).collect()
}

fn question(asked: &Question, width: usize) -> Vec<Line> {
    let choices = asked.choices.iter().zip(1..).flat_map(|(choice, number)| {
        let number = line(BOLD.and(CYAN), &format!("  {number}  "));
        line(PLAIN, choice).wrap(width, &number, &indent(number.width()))
    });
    paragraphs(BOLD, &asked.text, &indent(0), width).into_iter().chain(choices).collect()
}

fn plan(approval: &Approval, width: usize) -> Vec<Line> {
    let plan = &approval.plan;
    let title = line(BOLD.and(YELLOW), &approval.tool_name).with(BOLD, &format!("  {}", one_line(&plan.summary, 500)));
    let mut rows = title.with(DIM, &format!("  risk: {}", plan.risk)).wrap(width, &indent(0), &indent(2));
    if let Some(changes) = &plan.changes {
        rows.extend(files(changes, width));
    }
    if let Some(forecast) = &plan.forecast {
        rows.push(Line::default());
        rows.extend(paragraphs(DIM, "Expected, from a rehearsal. The real run may differ.", &indent(0), width));
        rows.extend(files(forecast, width));
    }
    // The facts come last, so that a long diff cannot push a command or its access out of sight.
    rows.push(Line::default());
    let mut facts = plan.facts();
    facts.push(("Why", approval.reason.clone()));
    facts.extend(approval.grant.clone().map(|grant| ("Keys 2, 3", format!("also allow {grant}"))));
    let column = facts.iter().map(|(label, _)| line(DIM, label).width() + 2).max().unwrap_or(0).min(width / 2);
    for (label, value) in facts {
        let style = match label {
            "Command" => BOLD,
            "Access" if plan.access == Some(Access::Full) => BOLD.and(RED),
            _ => PLAIN,
        };
        let mut margin = line(DIM, label).cut(column.saturating_sub(1)).padded(column);
        for text in value.lines() {
            // A space can change what a command does, so none of its spaces is dropped at a line's end.
            let lay_out = if label == "Command" { Line::fold } else { Line::wrap };
            rows.extend(lay_out(&line(style, text), width, &margin, &indent(column)));
            margin = indent(column);
        }
    }
    rows
}

/// Each file with its diff, then a list of them if some could be overlooked.
fn files(preview: &Preview, width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    let is_alone = preview.files.len() == 1;
    for file in preview.files.iter().filter(|file| is_alone || !file.diff.is_empty()) {
        rows.push(Line::default());
        rows.extend(heading(file, BOLD).wrap(width, &indent(0), &indent(2)));
        rows.extend(hunks(&file.diff, width));
        rows.extend(file.diff_cut.then(|| line(YELLOW, "Not all of this diff is shown.")));
    }
    let is_seen_at_a_glance = rows.len() <= GLANCE_ROWS && preview.files.iter().all(|file| !file.diff.is_empty());
    if !is_alone && !is_seen_at_a_glance {
        rows.push(Line::default());
        rows.extend(paragraphs(BOLD, &format!("In all: {}", preview.headline()), &indent(0), width));
        rows.extend(preview.files.iter().flat_map(|file| heading(file, PLAIN).wrap(width, &indent(2), &indent(4))));
    }
    rows.extend((preview.omitted > 0).then(|| line(YELLOW, &format!("  and {} more", preview.omitted))));
    rows
}

fn heading(file: &FilePreview, style: Style) -> Line {
    let mut row = line(if file.action == Action::Delete { RED } else { DIM }, &format!("{} ", file.action))
        .with(style, &file.path);
    for (count, sign, style) in [(file.added, '+', GREEN), (file.removed, '-', RED)] {
        if count > 0 {
            row.push(style, &format!(" {sign}{count}"));
        }
    }
    file.notes.iter().fold(row, |row, note| row.with(YELLOW, &format!("  {note}")))
}

/// Unified hunks, with line numbers in place of their headers.
fn hunks(diff: &str, width: usize) -> Vec<Line> {
    let (mut old, mut new) = (0_usize, 0_usize);
    let mut numbered = Vec::new();
    for text in diff.lines() {
        let (style, number) = match text.chars().next() {
            Some('@') => {
                let mut starts =
                    text.split(['-', '+']).skip(1).map(|range| range.split([',', ' ']).next()?.parse().ok());
                (old, new) = (starts.next().flatten().unwrap_or(0), starts.next().flatten().unwrap_or(0));
                numbered.extend((!numbered.is_empty()).then_some((DIM, None, " ⋮")));
                continue;
            }
            Some('-') => (RED, Some(old)),
            Some('+') => (GREEN, Some(new)),
            Some(' ') => (PLAIN, Some(new)),
            _ => (DIM, None),
        };
        old += usize::from(text.starts_with(['-', ' ']));
        new += usize::from(text.starts_with(['+', ' ']));
        numbered.push((style, number, text));
    }
    let digits = old.max(new).to_string().len().max(2);
    let row = |(style, number, text): (Style, Option<usize>, &str)| {
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        let mut rest = text.chars();
        let margin = line(DIM, &format!("{number:>digits$} ")).with(style, &format!("{} ", rest.next().unwrap_or(' ')));
        line(style, rest.as_str()).fold(width, &margin, &indent(digits + 3))
    };
    numbered.into_iter().flat_map(row).collect()
}
