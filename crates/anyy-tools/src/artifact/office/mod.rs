//! The text of Word, Excel, PowerPoint and OpenDocument files, which are all XML in a zip archive.

mod prose;
mod sheets;

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node, ParsingOptions};
use zip::ZipArchive;

/// How much XML is unpacked from one file.
const MAX_XML_BYTES: u64 = 100_000_000;
const MAX_NODES: u32 = 3_000_000;
const MAX_TEXT_BYTES: usize = 5_000_000;

pub fn to_text(file: &[u8]) -> Result<String> {
    let mut package =
        Package { zip: ZipArchive::new(Cursor::new(file)).context("it is damaged")?, room: MAX_XML_BYTES };
    let mut text = Text::default();
    if package.has("word/document.xml") {
        for part in ["word/document.xml", "word/footnotes.xml", "word/endnotes.xml", "word/comments.xml"] {
            if package.has(part) {
                prose::write(parse(&package.read(part)?)?.root(), &mut text)?;
            }
        }
    } else if package.has("ppt/presentation.xml") {
        slides(&mut package, &mut text)?;
    } else if package.has("xl/workbook.xml") {
        sheets::write(&mut package, &mut text)?;
    } else if package.has("content.xml") {
        prose::write(parse(&package.read("content.xml")?)?.root(), &mut text)?;
    } else {
        bail!("it is a zip archive, and no office document");
    }
    let cut = if text.is_full() { "\n[The rest is left out: the text is too long.]" } else { "" };
    Ok(text.0.trim_end().to_owned() + cut)
}

fn slides(package: &mut Package, text: &mut Text) -> Result<()> {
    let (xml, links) = (package.read("ppt/presentation.xml")?, package.links("ppt/presentation.xml")?);
    let presentation = parse(&xml)?;
    let parts = named(presentation.root(), "sldId").filter_map(|slide| linked(&links, slide));
    for (index, part) in parts.enumerate() {
        text.line(&format!("[slide {}]", index + 1));
        prose::write(parse(&package.read(part)?)?.root(), text)?;
        for (_, notes) in package.links(part)?.iter().filter(|(_, target)| target.contains("notesSlide")) {
            text.line("[notes]");
            prose::write(parse(&package.read(notes)?)?.root(), text)?;
        }
    }
    Ok(())
}

/// Output that stops growing at its limit.
#[derive(Default)]
struct Text(String);

impl Text {
    fn is_full(&self) -> bool {
        self.0.len() >= MAX_TEXT_BYTES
    }

    fn push(&mut self, text: &str) {
        if !self.is_full() {
            self.0.push_str(text);
        }
    }

    fn end_line(&mut self) {
        self.0.truncate(self.0.trim_end_matches([' ', '\t']).len());
        if !self.0.is_empty() && !self.0.ends_with('\n') {
            self.0.push('\n');
        }
    }

    fn line(&mut self, line: &str) {
        self.end_line();
        self.push(line);
        self.end_line();
    }
}

struct Package<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// How many more bytes may be unpacked.
    room: u64,
}

/// The id and the part of each of a part's relationships.
type Links = Vec<(String, String)>;

impl Package<'_> {
    fn has(&mut self, part: &str) -> bool {
        self.zip.by_name(part).is_ok()
    }

    fn read(&mut self, part: &str) -> Result<String> {
        let mut bytes = Vec::new();
        let packed = self.zip.by_name(part).with_context(|| format!("it is damaged: {part}"))?;
        packed.take(self.room + 1).read_to_end(&mut bytes).context("it is damaged")?;
        ensure!(bytes.len() as u64 <= self.room, "it unpacks to more than {}", anyy_text::byte_size(MAX_XML_BYTES));
        self.room -= bytes.len() as u64;
        Ok(anyy_text::decode(&bytes).into_owned())
    }

    fn links(&mut self, part: &str) -> Result<Links> {
        let (folder, name) = part.rsplit_once('/').unwrap_or_default();
        let list = format!("{folder}/_rels/{name}.rels");
        if !self.has(&list) {
            return Ok(Links::new());
        }
        let link = |node: Node| {
            let target =
                anyy_policy::normalise(&std::path::Path::new("/").join(folder).join(node.attribute("Target")?));
            Some((node.attribute("Id")?.to_owned(), target.to_str()?.trim_start_matches('/').to_owned()))
        };
        Ok(named(parse(&self.read(&list)?)?.root(), "Relationship").filter_map(link).collect())
    }
}

fn parse(xml: &str) -> Result<Document<'_>> {
    match Document::parse_with_options(xml, ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() }) {
        Err(roxmltree::Error::NodesLimitReached) => bail!("it has a part with more than {MAX_NODES} XML nodes"),
        parsed => parsed.context("it is damaged"),
    }
}

/// The elements of this name under `node`. Namespaces are ignored, as the strict and transitional formats differ in them.
fn named<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |found| found.tag_name().name() == name)
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|found| found.name() == name).map(|found| found.value())
}

/// The part that a node's `r:id` leads to.
fn linked<'a>(links: &'a Links, node: Node) -> Option<&'a str> {
    let id = node.attributes().find(|found| found.name() == "id" && found.namespace().is_some())?.value();
    links.iter().find(|(link, _)| link == id).map(|(_, part)| part.as_str())
}
