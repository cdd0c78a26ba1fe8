//! Reading a `SKILL.md`.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyy_runtime::ToolsetList;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

pub const FILE: &str = "SKILL.md";
const MAX_BYTES: u64 = 1_000_000;
const MAX_FRONT_MATTER_BYTES: usize = 64_000;
/// The format's limit. A longer description is cut rather than refused.
const DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug)]
pub struct Manifest {
    /// What it calls itself. A skill goes by the name of its folder, which installing takes from here.
    pub name: Option<String>,
    /// On one line.
    pub description: String,
    pub toolsets: ToolsetList,
    /// `disable-model-invocation`: only the user can activate it.
    pub is_manual: bool,
    pub body: String,
}

/// Why a skill cannot load.
#[derive(Debug, Serialize, thiserror::Error)]
pub struct Fault {
    pub file: String,
    pub line: usize,
    pub reason: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.reason)
    }
}

impl Fault {
    pub fn new(file: &Path, line: usize, reason: impl fmt::Display) -> Self {
        Self { file: file.display().to_string(), line, reason: anyy_text::one_line(&reason.to_string(), 300) }
    }
}

/// The manifest of the skill in `folder`, if it has one. Its name may be in any case.
pub fn find(folder: &Path) -> Option<PathBuf> {
    [FILE, "skill.md", "Skill.md", "SKILL.MD"].into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

impl Manifest {
    pub fn read(file: &Path) -> Result<Self, Fault> {
        let mut bytes = Vec::with_capacity(16 << 10);
        let read = std::fs::File::open(file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| Fault::new(file, 1, error))?;
        Self::parse(&bytes, file)
    }

    /// `file` only names it in a fault.
    pub fn parse(bytes: &[u8], file: &Path) -> Result<Self, Fault> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Fault::new(file, 1, format_args!("it is larger than {}", anyy_text::byte_size(MAX_BYTES))));
        }
        let text = anyy_text::decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.lines().collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let opening = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        let fault = |index: usize, reason: &str| Fault::new(file, index + 1, reason);
        if !lines.get(opening).is_some_and(is_fence) {
            return Err(fault(opening, "it must start with a `---` line, then `name:` and `description:`, then `---`"));
        }
        let start = opening + 1;
        let length = lines[start..].iter().position(is_fence);
        let head = &lines[start..][..length.ok_or_else(|| fault(opening, "this `---` is never closed by another"))?];
        if head.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_FRONT_MATTER_BYTES {
            return Err(fault(opening, "the front matter is longer than 64 kB"));
        }
        let fields = yaml(&head.join("\n")).or_else(|_| yaml(&quote_prose(head))).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line() as usize);
            fault(opening + line, &UserMessageFormatter.format_message(error.without_snippet()))
        })?;

        let line_of = |key: &str| {
            head.iter().position(|line| line.trim_start().starts_with(key)).map_or(opening, |at| start + at)
        };
        let text_of =
            |key: &str| fields.get(key).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
        let no_description =
            || fault(line_of("description"), "it needs a `description:` that says when to use the skill");
        let toolsets = fields.get("metadata").map(|metadata| &metadata["toolsets"]).filter(|list| !list.is_null());
        let toolsets = toolsets.map(ToolsetList::deserialize).transpose();
        Ok(Self {
            name: text_of("name").map(str::to_owned),
            description: anyy_text::one_line(text_of("description").ok_or_else(no_description)?, DESCRIPTION_CHARS),
            toolsets: (toolsets
                .map_err(|_| fault(line_of("toolsets"), "`metadata.toolsets` must be a list of names"))?)
            .unwrap_or_default(),
            is_manual: fields.get("disable-model-invocation") == Some(&Value::Bool(true)),
            body: lines[start + head.len() + 1..].join("\n").trim().to_owned(),
        })
    }
}

fn yaml(text: &str) -> Result<Map<String, Value>, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! { with_snippet: false };
    Ok(serde_saphyr::from_str_with_options::<Option<_>>(text, options)?.unwrap_or_default())
}

/// Quotes each top-level value that is prose rather than YAML, as in `description: Use for: invoices`, which other
/// agents accept. Every line keeps its number.
fn quote_prose(head: &[&str]) -> String {
    let entries = head.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t']));
    let repaired = entries.map(|entry| {
        let written = entry.join("\n");
        let is_prose = |key: &str, value: &str| {
            key != "metadata" && !value.is_empty() && !value.starts_with(['|', '>', '#']) && yaml(&written).is_err()
        };
        match entry[0].split_once(':') {
            Some((key, value)) if is_prose(key, value.trim()) => {
                let prose = anyy_text::one_line(&format!("{value} {}", entry[1..].join(" ")), usize::MAX);
                format!("{key}: {}{}", Value::String(prose), "\n".repeat(entry.len() - 1))
            }
            _ => written,
        }
    });
    repaired.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_a_manifest_or_a_fault_on_one_of_its_lines() {
        let pieces = [
            "---\n",
            "description: ",
            "metadata:\n",
            "  toolsets: ",
            "a: b",
            "[",
            "\"",
            "\n",
            "\r\n",
            "会",
            " ",
            "*x",
            "|",
        ];
        let mut rng = fastrand::Rng::with_seed(5);
        let mut loaded = 0;
        for _ in 0..2000 {
            let head: String = (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect();
            let text = format!("---\n{head}\n---\nbody");
            match Manifest::parse(text.as_bytes(), Path::new(FILE)) {
                Ok(manifest) => {
                    assert!(!manifest.description.is_empty() && manifest.body.ends_with("body"), "{text}");
                    loaded += 1;
                }
                Err(fault) => assert!((1..=text.lines().count()).contains(&fault.line), "{text}: {fault}"),
            }
        }
        assert!(loaded > 0);
    }
}
