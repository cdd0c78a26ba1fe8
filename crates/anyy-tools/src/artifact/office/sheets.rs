//! Excel workbooks, as rows of tab-separated values.

use anyhow::Result;
use jiff::SignedDuration;
use jiff::civil::date;
use roxmltree::Node;

use super::{Package, Text, attribute, linked, named, parse};

const MAX_COLUMNS: usize = 16_384;
const SLICE_ROWS: usize = 2000;
/// What precedes the rows is repeated in each slice, for its namespaces.
const SLICE_HEAD_BYTES: usize = 100_000;

/// What a cell's number means, going by its format.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Number,
    Percent,
    Moment,
}

struct Workbook {
    strings: Vec<String>,
    /// By style.
    meanings: Vec<Meaning>,
    counts_from_1904: bool,
}

pub fn write(package: &mut Package, text: &mut Text) -> Result<()> {
    let (xml, links) = (package.read("xl/workbook.xml")?, package.links("xl/workbook.xml")?);
    let index = parse(&xml)?;
    let mut optional = |part| if package.has(part) { package.read(part) } else { Ok("<none/>".to_owned()) };
    let workbook = Workbook {
        strings: named(parse(&optional("xl/sharedStrings.xml")?)?.root(), "si").map(string).collect(),
        meanings: meanings(parse(&optional("xl/styles.xml")?)?.root()),
        counts_from_1904: named(index.root(), "workbookPr")
            .any(|node| matches!(attribute(node, "date1904"), Some("1" | "true"))),
    };
    for sheet in named(index.root(), "sheet") {
        let Some(part) = linked(&links, sheet).filter(|_| !text.is_full()) else { continue };
        text.line(&format!("[sheet {}]", attribute(sheet, "name").unwrap_or_default()));
        for slice in slices(&package.read(part)?) {
            named(parse(&slice)?.root(), "row").for_each(|row| workbook.write_row(row, text));
            if text.is_full() {
                break;
            }
        }
    }
    Ok(())
}

/// A sheet as documents of some rows each, since its tree takes ten times the memory of its XML.
fn slices(xml: &str) -> Box<dyn Iterator<Item = String> + '_> {
    let body = xml.split_once("<sheetData>").filter(|(head, _)| head.len() < SLICE_HEAD_BYTES);
    let Some((head, (rows, _))) = body.and_then(|(head, rest)| Some((head, rest.split_once("</sheetData>")?))) else {
        return Box::new(std::iter::once(xml.to_owned()));
    };
    let mut rows = rows.split_inclusive("</row>");
    Box::new(std::iter::from_fn(move || {
        let some: String = rows.by_ref().take(SLICE_ROWS).collect();
        (!some.is_empty()).then(|| format!("{head}{some}</worksheet>"))
    }))
}

impl Workbook {
    fn write_row(&self, row: Node, text: &mut Text) {
        let mut column = 0;
        for cell in row.children().filter(|cell| cell.tag_name().name() == "c") {
            let gap = attribute(cell, "r").map_or(0, |reference| column_of(reference).saturating_sub(column));
            if !text.is_full() {
                text.push(&format!("{}{}\t", "\t".repeat(gap), self.value(cell).replace(['\t', '\n', '\r'], " ")));
            }
            column += gap + 1;
        }
        text.end_line();
    }

    fn value(&self, cell: Node) -> String {
        let child = |name| cell.children().find(|child| child.tag_name().name() == name);
        let Some(raw) = child("v").and_then(|value| value.text()) else {
            // A program that writes formulas leaves their values for Excel to work out.
            let formula = child("f").and_then(|formula| formula.text()).map(|formula| format!("={formula}"));
            return formula.or_else(|| child("is").map(string)).unwrap_or_default();
        };
        let meaning = attribute(cell, "s").and_then(|style| self.meanings.get(style.parse::<usize>().ok()?));
        let shown = match (attribute(cell, "t"), raw.parse::<f64>()) {
            (Some("s"), _) => raw.parse().ok().and_then(|index: usize| self.strings.get(index).cloned()),
            (Some("b"), _) => Some(if raw == "1" { "TRUE" } else { "FALSE" }.to_owned()),
            (None | Some("n"), Ok(value)) => match meaning {
                Some(Meaning::Moment) => self.moment(value),
                Some(Meaning::Percent) => Some(number(value * 100.0) + "%"),
                _ => Some(number(value)),
            },
            _ => None,
        };
        shown.unwrap_or_else(|| raw.to_owned())
    }

    fn moment(&self, days: f64) -> Option<String> {
        let epoch = match self.counts_from_1904 {
            true => date(1904, 1, 1),
            // Excel counts a 29 February 1900 that never was.
            false if days < 60.0 => date(1899, 12, 31),
            false => date(1899, 12, 30),
        };
        let moment =
            epoch.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs((days * 86_400.0).round() as i64)).ok()?;
        let format = match days {
            0.0..1.0 => "%H:%M:%S",
            _ if days.fract() == 0.0 => "%Y-%m-%d",
            _ => "%Y-%m-%d %H:%M:%S",
        };
        Some(moment.strftime(format).to_string())
    }
}

/// To the fifteen digits that Excel shows, so that 0.1 is not 0.10000000000000001.
fn number(value: f64) -> String {
    format!("{value:.14e}").parse().unwrap_or(value).to_string()
}

/// A string's runs, without their phonetic guides.
fn string(node: Node) -> String {
    let runs = node.children().flat_map(|child| match child.tag_name().name() {
        "r" => child.children().find(|inner| inner.tag_name().name() == "t"),
        name => Some(child).filter(|_| name == "t"),
    });
    runs.filter_map(|run| run.text()).collect()
}

/// From 0: `C7` is in column 2.
fn column_of(reference: &str) -> usize {
    let letters = reference.bytes().take_while(u8::is_ascii_uppercase).take(3);
    letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1).clamp(1, MAX_COLUMNS) - 1
}

fn meanings(styles: Node) -> Vec<Meaning> {
    let custom = named(styles, "numFmt")
        .filter_map(|format| Some((attribute(format, "numFmtId")?, attribute(format, "formatCode")?)));
    let custom: std::collections::HashMap<_, _> = custom.map(|(id, code)| (id, meaning_of(code))).collect();
    let formats = named(styles, "cellXfs").take(1).flat_map(|list| named(list, "xf"));
    let meaning = |id: &str| match (custom.get(id), id.parse::<u32>()) {
        (Some(meaning), _) => *meaning,
        (None, Ok(9 | 10)) => Meaning::Percent,
        (None, Ok(14..=22 | 27..=36 | 45 | 47 | 50..=58)) => Meaning::Moment,
        _ => Meaning::Number,
    };
    formats.map(|format| meaning(attribute(format, "numFmtId").unwrap_or_default())).collect()
}

/// Looks at a format's letters, apart from those that are quoted, escaped or in brackets.
fn meaning_of(code: &str) -> Meaning {
    let code = code.to_ascii_lowercase();
    // Elapsed time is no moment.
    if code == "general" || ["[h", "[m]", "[mm]", "[s"].iter().any(|elapsed| code.contains(elapsed)) {
        return Meaning::Number;
    }
    let mut letters = code.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '"' => _ = letters.find(|next| *next == '"'),
            '[' => _ = letters.find(|next| *next == ']'),
            '\\' | '_' | '*' => _ = letters.next(),
            '%' => return Meaning::Percent,
            'y' | 'm' | 'd' | 'h' | 's' => return Meaning::Moment,
            _ => {}
        }
    }
    Meaning::Number
}
