//! Columns that fit the window.

use pulldown_cmark::Alignment;

use crate::line::{DIM, Line, indent, line};

const GAP: usize = 2;
/// A column squeezed below this is unreadable.
const NARROWEST: usize = 8;

/// A table whose first row is its header. The widest columns wrap. If that is not enough, each row becomes a list of
/// labelled values.
pub fn grid(rows: &[Vec<Line>], alignments: &[Alignment], width: usize) -> Vec<Line> {
    let Some((header, body)) = rows.split_first() else { return Vec::new() };
    let natural = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let natural: Vec<_> = (0..header.len()).map(natural).collect();
    let fits = |cap: &usize| natural.iter().map(|wanted| wanted.min(cap) + GAP).sum::<usize>() <= width + GAP;
    let none = Line::default();
    let widest = natural.iter().copied().fold(NARROWEST, usize::max);
    let Some(cap) = (NARROWEST..=widest.min(width)).rev().find(fits) else {
        let labelled =
            |(label, value): (&Line, &Line)| label.clone().with(DIM, ": ").then(value).wrap(width, &none, &indent(2));
        let record = |row: &Vec<Line>| header.iter().zip(row).flat_map(labelled).collect::<Vec<_>>();
        return body.iter().map(record).collect::<Vec<_>>().join(&none);
    };
    let widths: Vec<_> = natural.iter().map(|wanted| cap.min(*wanted)).collect();
    let rule: Vec<_> = widths.iter().map(|width| line(DIM, &"─".repeat(*width))).collect();
    let lay_out = |row: &Vec<Line>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| cell.wrap(*width, &none, &none)).collect();
        let row_at = |index: usize| {
            let (mut row, mut start) = (Line::default(), 0);
            for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
                if let Some(text) = cell.get(index) {
                    let spare = width.saturating_sub(text.width());
                    let shift = match alignments.get(column) {
                        Some(Alignment::Right) => spare,
                        Some(Alignment::Center) => spare / 2,
                        _ => 0,
                    };
                    row = row.padded(start + shift).then(text);
                }
                start += width + GAP;
            }
            row
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row_at).collect::<Vec<_>>()
    };
    [header, &rule].into_iter().chain(body).flat_map(lay_out).collect()
}

/// Names in one column, and beside each what it means. In a narrow window that goes under the name.
pub fn glossary(entries: &[(Line, Line)], width: usize) -> Vec<Line> {
    let column = entries.iter().map(|(name, _)| name.width() + GAP).max().unwrap_or(0);
    let entry = |(name, meaning): &(Line, Line)| match column * 2 <= width {
        true => meaning.wrap(width, &name.clone().padded(column), &indent(column)),
        false => [name.wrap(width, &indent(0), &indent(0)), meaning.wrap(width, &indent(4), &indent(4))].concat(),
    };
    entries.iter().flat_map(entry).collect()
}
