//! `search_files`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use anyy_runtime::{Call, Governance, Output, Plan, Spec, Tool, invalid};
use anyy_text::counted;
use async_trait::async_trait;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{self, Disk, Request};
use super::finder::{self, Line};
use super::guarded::Guarded;
use super::{TOOLSET, marks};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 2000;
const MAX_CONTEXT: usize = 20;
/// What a result leaves of the visible budget for its notes.
const NOTE_CHARS: usize = 200;

pub struct SearchFiles;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Regex; (?i) ignores case. Omit to list files
    pattern: Option<String>,
    path: Option<String>,
    /// As *.rs or !test/**
    glob: Option<String>,
    /// Lines around a match
    context: Option<usize>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for SearchFiles {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("search_files", TOOLSET, "Search file contents, skipping what git ignores.", Governance::READ)
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        super::plan_for(call, args.path.as_deref().filter(|path| !path.is_empty()).unwrap_or("."))
    }

    async fn run(&self, call: &Call, args: Args, plan: Plan) -> Result<Output> {
        let root = super::target(&plan)?;
        let request = Search {
            root: root.clone(),
            pattern: args.pattern.filter(|pattern| !pattern.is_empty()),
            glob: args.glob.filter(|glob| !glob.is_empty()),
            context: args.context.unwrap_or(0).min(MAX_CONTEXT),
            limit: args.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT),
            guarded: Guarded::of(call),
        };
        let limit = request.limit;
        let found = disk::send(call, request).await;
        let found = found.with_context(|| format!("cannot search {}", super::shown(call, &root)))?;
        Ok(Output::text(render(call, &found, limit)))
    }
}

/// Each file's name, and under it `12:match` and `13-context`.
fn render(call: &Call, found: &Found, limit: usize) -> String {
    let budget = call.visible_chars();
    let (mut text, mut room, mut matches) = (String::new(), budget - NOTE_CHARS.min(budget / 2), 0);
    let mut is_cut = false;
    'files: for (path, lines) in &found.files {
        let mut heading = Some(format!("{}\n", super::shown(call, Path::new(path)).to_string().replace('\n', "\\n")));
        for Line { number, is_match, text: line } in lines {
            is_cut = matches == limit && (*is_match || heading.is_some());
            let mut row = heading.take().unwrap_or_default();
            if *number > 0 {
                row += &format!("{number}{}{line}\n", if *is_match { ':' } else { '-' });
            }
            match room.checked_sub(row.chars().count()) {
                Some(left) if !is_cut => room = left,
                _ => {
                    is_cut = true;
                    break 'files;
                }
            }
            text += &row;
            matches += usize::from(*is_match);
        }
    }
    if is_cut {
        marks::add_note(&mut text, format_args!("only the first {matches}; narrow the search or raise `limit`"));
    } else if text.is_empty() {
        text += "No matches.";
    }
    if found.unreadable > 0 {
        marks::add_note(&mut text, format_args!("{} could not be read", counted(found.unreadable, "path")));
    }
    text
}

pub struct Search {
    root: PathBuf,
    pattern: Option<String>,
    glob: Option<String>,
    context: usize,
    limit: usize,
    guarded: Guarded,
}

pub struct Found {
    files: Vec<(String, Vec<Line>)>,
    unreadable: usize,
}

impl Request for Search {
    type Reply = Found;

    fn perform(self, disk: &Disk) -> Result<Found> {
        std::fs::metadata(&self.root)?;
        // If the root is itself a secret, a person has agreed to this search.
        let hides_secrets = !(disk.is_secret)(&self.root);
        let guarded = self.guarded.below(&self.root);
        let search = finder::Search {
            root: &self.root,
            matcher: self.pattern.as_deref().map(matcher).transpose()?,
            globs: globs(&self.root, self.glob.as_deref())?,
            context: self.context,
            limit: self.limit,
            is_hidden: &|path| (hides_secrets && (disk.is_secret)(path)) || guarded.covers(path),
            is_cancelled: disk.is_cancelled,
        };
        let found = search.run();
        let files = found.files.into_iter().map(|(path, lines)| (path.to_string_lossy().into_owned(), lines));
        Ok(Found { files: files.collect(), unreadable: found.unreadable })
    }
}

fn matcher(pattern: &str) -> Result<RegexMatcher> {
    let built = RegexMatcherBuilder::new().multi_line(true).crlf(true).ban_byte(Some(0)).build(pattern);
    built.map_err(|error| invalid(format!("`pattern` must be a regex that matches within one line: {error}")))
}

fn globs(root: &Path, glob: Option<&str>) -> Result<Override> {
    let Some(glob) = glob else { return Ok(Override::empty()) };
    let built = OverrideBuilder::new(root).add(glob.strip_prefix("./").unwrap_or(glob)).and_then(|globs| globs.build());
    built.map_err(|error| invalid(format!("`glob`: {error}")))
}
