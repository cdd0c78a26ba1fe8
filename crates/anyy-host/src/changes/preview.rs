//! A change set as a person sees it.

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyy_text::{byte_size, counted, printable};
use serde::{Deserialize, Serialize};

use super::diff::{as_text, diff};
use super::set::{Change, ChangeSet};
use super::state::{Hash, State, open_file};
use super::vault::Vault;

/// The most rows that are listed.
const ROWS: usize = 100;
/// In a set with more changes than this, a directory that is created or deleted whole is one row.
const FOLD_ABOVE: usize = 20;
/// The size of all diffs together.
const DIFF_BYTES: usize = 96 << 10;
/// A deleted file's diff only has to show which file it is.
const DELETED_DIFF_BYTES: usize = 600;
/// The most content that is read to make one preview.
const READ_BYTES: u64 = 512 << 20;

/// What happens to a path, in the order in which rows are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Delete,
    Change,
    Create,
}

impl Action {
    fn of(change: &Change) -> Self {
        match (&change.before, &change.after) {
            (State::Absent, _) => Self::Create,
            (_, State::Absent) => Self::Delete,
            _ => Self::Change,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Delete => "delete",
            Self::Change => "change",
            Self::Create => "create",
        })
    }
}

/// One row of a preview. Its `Display` is the row without the diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePreview {
    pub action: Action,
    /// Relative to the workspace if it lies inside. A directory's ends in `/`.
    pub path: String,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
    /// What a diff cannot show, such as `mode 644 → 755`, `binary, 1.2 MB` or `link to ../x`.
    pub notes: Vec<String>,
    /// Unified hunks with no file header; empty if there are none to show. Escape it before showing it.
    pub diff: String,
    /// Whether the diff leaves something out.
    pub diff_cut: bool,
}

/// A summary of bounded size, deletions first. `{}` prints the rows and their diffs, and `{:#}` the rows alone; both
/// are safe to print on a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// The counts cover the whole set. A directory counts only if nothing inside it does, or it is changed itself.
    pub deleted: usize,
    pub changed: usize,
    pub created: usize,
    pub files: Vec<FilePreview>,
    /// How many rows did not fit.
    pub omitted: usize,
}

impl Preview {
    /// One line: `change src/main.rs (+2 -1)`, or `delete 3 files, create 1 file`.
    pub fn headline(&self) -> String {
        match self.files.as_slice() {
            [] => "no changes".to_owned(),
            [only] => only.to_string(),
            _ => [(Action::Delete, self.deleted), (Action::Change, self.changed), (Action::Create, self.created)]
                .iter()
                .filter(|(_, count)| *count > 0)
                .map(|(action, count)| format!("{action} {}", counted(*count, "file")))
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}

impl fmt::Display for FilePreview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = match (self.added, self.removed) {
            (0, 0) => None,
            (added, 0) => Some(format!("+{added}")),
            (0, removed) => Some(format!("-{removed}")),
            (added, removed) => Some(format!("+{added} -{removed}")),
        };
        let details: Vec<&str> = lines.iter().chain(&self.notes).map(String::as_str).collect();
        let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
        // A newline in a name could pass for another row.
        write!(f, "{} {}", self.action, printable(&format!("{}{details}", self.path).replace('\n', "\\n")))
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        let several = self.files.len() > 1;
        if several {
            self.files.iter().try_for_each(|file| write!(f, "\n  {file}"))?;
        }
        if self.omitted > 0 {
            write!(f, "\n  and {} more", self.omitted)?;
        }
        if f.alternate() {
            return Ok(());
        }
        for file in self.files.iter().filter(|file| !file.diff.is_empty()) {
            if several {
                write!(f, "\n\n{file}")?;
            }
            write!(f, "\n{}", printable(file.diff.trim_end_matches('\n')))?;
            if file.diff_cut {
                f.write_str("\n(not all of this diff is shown)")?;
            }
        }
        Ok(())
    }
}

impl Vault {
    /// Describes `set`, applied or not, with paths relative to `workspace`.
    pub fn preview(&self, set: &ChangeSet, workspace: &Path) -> Preview {
        self.preview_hiding(set, workspace, &|_| false)
    }

    /// Like [`Vault::preview`], but shows no content of the files for which `is_secret` holds.
    pub fn preview_hiding(&self, set: &ChangeSet, workspace: &Path, is_secret: &dyn Fn(&Path) -> bool) -> Preview {
        let mut preview = Preview::default();
        // Each row is a change and, if that is a folded directory, the number of files in it.
        let mut rows: Vec<(&Change, usize)> = Vec::new();
        let changes = set.changes();
        for (index, change) in changes.iter().enumerate() {
            let action = Action::of(change);
            let has_content = action != Action::Change
                && changes.get(index + 1).is_some_and(|next| next.path.starts_with(&change.path));
            if !has_content {
                *match action {
                    Action::Delete => &mut preview.deleted,
                    Action::Change => &mut preview.changed,
                    Action::Create => &mut preview.created,
                } += 1;
            }
            match rows.last_mut() {
                Some((row, files)) if Action::of(row) != Action::Change && change.path.starts_with(&row.path) => {
                    *files += usize::from(!has_content);
                }
                _ if has_content && changes.len() <= FOLD_ABOVE => {}
                _ => rows.push((change, 0)),
            }
        }
        rows.sort_by_key(|(change, _)| Action::of(change));
        preview.omitted = rows.len().saturating_sub(ROWS);
        rows.truncate(ROWS);

        let (mut diff_bytes, mut read_bytes) = (DIFF_BYTES, READ_BYTES);
        for (index, (change, files)) in rows.iter().enumerate() {
            let mut row = describe(change, *files, workspace);
            if change.before.content() != change.after.content() {
                let size = size(&change.before) + size(&change.after);
                if is_secret(&change.path) {
                    row.notes.push("secret, not shown".to_owned());
                } else if size <= read_bytes {
                    read_bytes -= size;
                    let share = diff_bytes / (rows.len() - index);
                    let budget = if row.action == Action::Delete { share.min(DELETED_DIFF_BYTES) } else { share };
                    self.compare(change, budget, &mut row);
                    diff_bytes = diff_bytes.saturating_sub(row.diff.len());
                } else {
                    row.notes.push(sizes(change));
                }
            }
            preview.files.push(row);
        }
        preview
    }

    fn compare(&self, change: &Change, budget: usize, row: &mut FilePreview) {
        let (Some(old), Some(new)) = (self.load(&change.before, &change.path), self.load(&change.after, &change.path))
        else {
            return row.notes.push(sizes(change));
        };
        let (Some(old), Some(new)) = (as_text(&old), as_text(&new)) else {
            return row.notes.extend(["binary".to_owned(), sizes(change)]);
        };
        match (uses_crlf(&old), uses_crlf(&new)) {
            (Some(false), Some(true)) => row.notes.push("line ends LF → CRLF".to_owned()),
            (Some(true), Some(false)) => row.notes.push("line ends CRLF → LF".to_owned()),
            _ => {}
        }
        let diff = diff(&old, &new, budget);
        (row.added, row.removed, row.diff, row.diff_cut) = (diff.added, diff.removed, diff.text, diff.cut);
    }

    /// The content of `state`, from the vault or, before a set is applied, from the file itself.
    fn load(&self, state: &State, path: &Path) -> Option<Vec<u8>> {
        let Some((hash, size)) = state.content() else { return Some(Vec::new()) };
        let read = |path: &Path| {
            let mut bytes = Vec::with_capacity(usize::try_from(size).ok()?);
            open_file(path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
            (Hash::of(&bytes) == hash).then_some(bytes)
        };
        read(&self.blob(hash)).or_else(|| read(path))
    }
}

/// A row with all that can be said without reading content.
fn describe(change: &Change, files: usize, workspace: &Path) -> FilePreview {
    let action = Action::of(change);
    let inside = change.path.strip_prefix(workspace).ok();
    let path = inside.map_or(change.path.as_path(), |path| if path == Path::new("") { Path::new(".") } else { path });
    let subject = if action == Action::Delete { &change.before } else { &change.after };
    let path = format!("{}{}", path.display(), if subject.is_directory() { "/" } else { "" });

    let kind = |state: &State| match state {
        State::Link { target } => format!("link to {}", target.display()),
        State::Directory { .. } => "directory".to_owned(),
        _ => "file".to_owned(),
    };
    let mut notes = Vec::new();
    match (&change.before, &change.after) {
        (State::File { mode: old, .. }, State::File { mode: new, .. })
        | (State::Directory { mode: old }, State::Directory { mode: new }) => {
            notes.extend((old != new).then(|| format!("mode {old:o} → {new:o}")));
        }
        (before, after) if action == Action::Change => notes.push(format!("{} → {}", kind(before), kind(after))),
        _ => match subject {
            State::Link { .. } => notes.push(kind(subject)),
            State::File { mode, .. } if mode & 0o7111 != 0 => notes.push(format!("mode {mode:o}")),
            State::File { size: 0, .. } => notes.push("empty".to_owned()),
            _ => notes.extend((files > 0).then(|| counted(files, "file"))),
        },
    }
    FilePreview { action, path, added: 0, removed: 0, notes, diff: String::new(), diff_cut: false }
}

fn size(state: &State) -> u64 {
    state.content().map_or(0, |(_, size)| size)
}

fn sizes(change: &Change) -> String {
    let sizes = [&change.before, &change.after].into_iter().filter_map(State::content);
    sizes.map(|(_, size)| byte_size(size)).collect::<Vec<_>>().join(" → ")
}

fn uses_crlf(text: &[u8]) -> Option<bool> {
    memchr::memchr(b'\n', text).map(|newline| text[..newline].ends_with(b"\r"))
}
