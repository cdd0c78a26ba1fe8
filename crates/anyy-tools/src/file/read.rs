//! `read_file`.

use std::fs;
use std::io::{BufRead, BufReader, Cursor, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use anyy_runtime::{Call, Governance, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::content::{self, Form};
use super::disk::{self, Disk, Request};
use super::page::{self, Next, Page, Window};
use super::{TOOLSET, marks};
use crate::artifact::document;

/// Up to this size, reading is quicker than waking another thread.
const SMALL_FILE: u64 = 256 << 10;
/// What a page leaves of the visible budget for its notes.
const NOTE_CHARS: usize = 200;
const MAX_ENTRIES: usize = 200_000;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// First line, from 1; negative counts from the end
    offset: Option<i64>,
    /// Lines
    limit: Option<usize>,
    /// Only to resume a cut line
    column: Option<u64>,
    encoding: Option<String>,
}

#[async_trait]
impl Tool for ReadFile {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Read a text file, image, PDF or office document, or list a directory.";
        Spec::new("read_file", TOOLSET, description, Governance::READ.budget(40_000, 200_000))
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        super::plan_for(call, &args.path)
    }

    async fn run(&self, call: &Call, args: Args, plan: Plan) -> Result<Output> {
        let window = window(call, args.offset, args.limit, args.column)?;
        show(call, super::target(&plan)?, window, args.encoding).await
    }
}

/// The part of a text that a call asks for and has room for.
pub fn window(call: &Call, offset: Option<i64>, limit: Option<usize>, column: Option<u64>) -> Result<Window> {
    if limit == Some(0) {
        return Err(invalid("`limit` must be at least 1"));
    }
    let budget = call.visible_chars();
    Ok(Window {
        line: offset.unwrap_or(1),
        column: column.unwrap_or(1).saturating_sub(1),
        lines: limit.unwrap_or(usize::MAX),
        chars: budget - NOTE_CHARS.min(budget / 2),
    })
}

/// A page of whatever is at `path`, which has no link in it.
pub async fn show(call: &Call, path: PathBuf, window: Window, encoding: Option<String>) -> Result<Output> {
    let read = async {
        match disk::send(call, Read { path: path.clone(), window, encoding }).await? {
            Content::Text(page) => Ok(Output::text(render(page))),
            Content::Binary(bytes) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                document::show(call, &name, bytes, window).await
            }
        }
    };
    read.await.with_context(|| format!("cannot read {}", super::shown(call, &path)))
}

/// A page of text that is in memory.
pub fn page_of(bytes: &[u8], window: Window, encoding: Option<&str>) -> Result<String> {
    let form = Form::of(bytes, encoding)?;
    ensure!(!form.is_binary(bytes), "it is a binary file");
    page::read(&mut Cursor::new(form.decode(bytes)), 0, &window).map(render)
}

/// The text as it is, with no line numbers, which cost tokens and get copied into edits.
fn render(Page { mut text, first, next, has_invalid_bytes }: Page) -> String {
    if text.is_empty() && next.is_none() {
        marks::add_note(&mut text, "it is empty");
    }
    let more = next.map(|next| match next {
        Next { line, column: 0 } => format!("lines {first} to {}; go on with offset={line}", line - 1),
        Next { line, column } => format!("the line is cut here; go on with offset={line} column={}", column + 1),
    });
    let invalid = has_invalid_bytes.then(|| "not UTF-8; give an `encoding` such as latin1, gbk or sjis".to_owned());
    more.into_iter().chain(invalid).for_each(|note| marks::add_note(&mut text, note));
    text
}

pub struct Read {
    path: PathBuf,
    window: Window,
    encoding: Option<String>,
}

pub enum Content {
    Text(Page),
    /// All of an image or a document.
    Binary(Vec<u8>),
}

impl Request for Read {
    type Reply = Content;

    fn is_quick(&self) -> bool {
        // A file that claims to be empty may be one of the kernel's, which take any time.
        fs::metadata(&self.path).is_ok_and(|found| found.is_file() && (1..=SMALL_FILE).contains(&found.len()))
    }

    fn perform(self, _: &Disk) -> Result<Content> {
        let (file, size) = match content::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                return page::read(&mut Cursor::new(list(&self.path)?), 0, &self.window).map(Content::Text);
            }
            Err(error) if error.kind() == ErrorKind::NotFound => bail!("it does not exist{}", similar_name(&self.path)),
            opened => opened?,
        };
        let mut reader = BufReader::with_capacity((size as usize).clamp(8192, page::CHUNK), &file);
        let head = reader.fill_buf()?;
        let form = Form::of(head, self.encoding.as_deref())?;
        let is_document = document::Kind::of(head).is_some();
        if !is_document && form.is_binary(head) {
            bail!("it is a binary file of {}", anyy_text::byte_size(size));
        }
        if !is_document && form.is_utf8() && size > 0 {
            return page::read(&mut reader, form.mark as u64, &self.window).map(Content::Text);
        }
        reader.rewind()?;
        let bytes = content::read_all(&file, size)?;
        if is_document {
            return Ok(Content::Binary(bytes));
        }
        page::read(&mut Cursor::new(form.decode(&bytes)), 0, &self.window).map(Content::Text)
    }
}

/// A line for each entry. A directory's ends in `/`.
fn list(directory: &Path) -> Result<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        lines.push(format!("{}{slash}\n", entry.file_name().to_string_lossy().replace('\n', "\\n")));
        if lines.len() > MAX_ENTRIES {
            bail!("it has more than {MAX_ENTRIES} entries; use search_files with a glob");
        }
    }
    lines.sort_unstable();
    Ok(lines.concat())
}

/// Names a neighbour of a missing file, if one is nearly the same.
fn similar_name(path: &Path) -> String {
    let wanted = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let entries = path.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    let names = entries.take(2000).map(|entry| entry.file_name().to_string_lossy().into_owned());
    let scored = names.map(|name| (strsim::damerau_levenshtein(&name.to_lowercase(), &wanted), name));
    let best = scored.filter(|(distance, _)| *distance <= (wanted.len() / 4).min(3)).min();
    best.map(|(_, name)| format!(". Did you mean {name}?")).unwrap_or_default()
}
