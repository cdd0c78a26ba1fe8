//! Deciding a confined command's calls, and keeping track of what it lacked.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyy_policy::Access;
use rustix::io::{Errno, Result};

use super::call::{Call, Outcome};
use super::filter::NATIVE;
use super::resolve::{self, Found, Place};
use super::ruleset::Ruleset;
use super::zones::{Zone, Zones};
use super::{errno, syscalls};
use crate::guard::scratch::NAMES;
use crate::guard::{BeforeChange, Bounds, Findings, Mode, Need, Touched};
use crate::spawn::tree::Tag;

/// Copying a larger file into the view would take longer than a rehearsal may.
const LARGEST_REHEARSED: i64 = 64 << 20;

/// Beyond this many paths, the supervisor stops keeping track of which ones a command changed.
const MOST_TOUCHED: usize = 50_000;

/// Something that the command made in order to talk to itself.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Channel {
    /// A pipe or a socket, by device and inode.
    File((u64, u64)),
    AbstractSocket(Vec<u8>),
}

pub(super) struct Supervisor {
    pub bounds: Arc<Bounds>,
    pub access: Access,
    pub rehearsing: bool,
    pub tag: Tag,
    /// Whether Landlock keeps signals inside.
    pub scoped: bool,
    pub own: HashSet<Channel>,
    /// Whether the command has changed a split directory, whose new entries Landlock does not let it read.
    pub changed_split: bool,
    pub findings: Findings,
    /// Whether the command is stopped at the first thing it lacks.
    tentative: bool,
    before_change: Option<BeforeChange>,
    ruleset: Arc<Ruleset>,
    /// Most commands change nothing, and never need these.
    zones: OnceCell<Zones>,
}

impl Supervisor {
    pub(super) fn new(
        bounds: Arc<Bounds>,
        ruleset: Arc<Ruleset>,
        mode: Mode<'_>,
        tag: Tag,
        scoped: bool,
        before_change: Option<BeforeChange>,
    ) -> Self {
        Self {
            bounds,
            access: if let Mode::Run(access) = mode { access } else { Access::Read },
            rehearsing: matches!(mode, Mode::Rehearse(_)),
            tag,
            scoped,
            own: HashSet::new(),
            changed_split: false,
            findings: Findings { touched: Touched(Some(HashSet::new())), ..Findings::default() },
            tentative: !matches!(mode, Mode::Run(_)),
            before_change,
            ruleset,
            zones: OnceCell::new(),
        }
    }

    pub(super) fn answer(&mut self, call: Call) {
        let outcome = match syscalls::find(call.number) {
            _ if call.abi != NATIVE => self.refuse("run a 32-bit program"),
            Some((_, handle)) => handle(self, &call),
            None => Err(Errno::NOSYS),
        };
        if self.tentative && self.findings.lacked.is_some() {
            self.tag.kill();
        }
        call.reply(outcome);
    }

    /// Refuses what only `full` access allows.
    pub(super) fn refuse<T>(&mut self, attempt: impl Into<String>) -> Result<T> {
        self.lack(Need { access: Access::Full, attempt: attempt.into(), rehearsable: false });
        Err(Errno::PERM)
    }

    /// Refuses unless the command has `access`.
    pub(super) fn require(&mut self, access: Access, attempt: impl FnOnce() -> String) -> Result<()> {
        if self.access >= access {
            return Ok(());
        }
        self.lack(Need { access, attempt: attempt(), rehearsable: false });
        Err(Errno::ACCESS)
    }

    fn lack(&mut self, need: Need) {
        if self.findings.lacked.as_ref().is_none_or(|earlier| earlier.access < need.access) {
            self.findings.lacked = Some(need);
        }
    }

    /// Passes on what was read from the caller. One that hides its memory or its files cannot be served.
    pub(super) fn seen<T>(&mut self, read: Result<T>) -> Result<T> {
        match read {
            Err(Errno::PERM) => self.refuse("do something that the guard cannot look at"),
            other => other,
        }
    }

    /// Resolves the path at `address`, starting from the caller's descriptor `from`. `flags` are `AT_*` flags.
    pub(super) fn place(&mut self, call: &Call, from: i32, address: u64, flags: i32) -> Result<Place> {
        let path = self.seen(call.string(address))?;
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return resolve::descriptor(call, from);
        }
        resolve::resolve(call, self.tag, from, path.as_bytes(), flags & libc::AT_SYMLINK_NOFOLLOW == 0)
    }

    pub(super) fn zones(&self) -> &Zones {
        self.zones.get_or_init(|| Zones::new(&self.bounds, &self.ruleset.hidden))
    }

    pub(super) fn zone(&self, path: &Path) -> Zone {
        match path.parent() {
            Some(parent) if parent.starts_with(&self.bounds.scratch) => Zone::Scratch,
            _ => self.zones().of(path),
        }
    }

    /// Refuses unless the command may do `verb` to `place`. Call without [`NAMES`] held.
    pub(super) fn permit(&mut self, verb: &str, place: &Place) -> Result<Zone> {
        self.permit_in(self.zone(&place.path), verb, place)
    }

    pub(super) fn permit_in(&mut self, zone: Zone, verb: &str, place: &Place) -> Result<Zone> {
        let path = &place.path;
        let in_workspace = matches!(zone, Zone::Workspace | Zone::Protected(_));
        let access = match zone {
            Zone::Scratch => Access::Read,
            Zone::Workspace | Zone::Temporary | Zone::Cache => Access::Workspace,
            Zone::Protected(_) | Zone::Outside => Access::Full,
        };
        let need = |this: &Self| {
            let which =
                if let Zone::Protected(class) = zone { format!(", which {}", class.reason()) } else { "".into() };
            Need { access, attempt: format!("{verb} {}{which}", this.show(path)), rehearsable: in_workspace }
        };
        if self.rehearsing && in_workspace {
            if access == Access::Full && self.findings.protected.is_none() {
                self.findings.protected = Some(need(self));
            }
            if path.strip_prefix(&self.bounds.workspace).is_ok_and(|inner| inner.iter().any(|name| name == ".git")) {
                self.unfaithful(zone, "writes into .git");
            }
        } else if self.access < access {
            self.lack(need(self));
            return Err(Errno::ACCESS);
        }
        if in_workspace && !self.tentative {
            self.touch(place);
        }
        if zone == Zone::Scratch && self.tentative {
            let _names = NAMES.lock();
            self.findings.scratch.save(&self.bounds.scratch, path).map_err(|error| errno(&error))?;
        }
        self.changed_split |= path.parent().is_some_and(|parent| self.ruleset.split.contains(parent));
        Ok(zone)
    }

    /// Call before a real change to the workspace.
    fn touch(&mut self, place: &Place) {
        if let Some(before_change) = self.before_change.take() {
            before_change();
        }
        let Some(touched) = &mut self.findings.touched.0 else { return };
        if !place.path.ancestors().any(|path| touched.contains(path)) {
            touched.insert(place.path.clone());
        }
        // A file with several names changes under all of them, and JSON cannot carry a name that is not text.
        let is_linked = place.found.as_ref().is_some_and(Found::is_hard_linked);
        if touched.len() > MOST_TOUCHED || is_linked || place.path.to_str().is_none() {
            self.findings.touched = Touched::default();
        }
    }

    /// [`Self::permit`] for a change that makes a view copy the existing file first.
    pub(super) fn permit_rewriting(&mut self, verb: &str, place: &Place, keeps_content: bool) -> Result<Zone> {
        let zone = self.permit(verb, place)?;
        if let Some(found) = place.found.as_ref().filter(|_| self.is_view(zone)) {
            if found.is_hard_linked() {
                self.unfaithful(zone, "changes a file that has several names");
            }
            if keeps_content && found.stat.st_size > LARGEST_REHEARSED {
                self.require(Access::Workspace, || format!("{verb} a file that is too large to rehearse"))?;
            }
        }
        Ok(zone)
    }

    pub(super) fn is_view(&self, zone: Zone) -> bool {
        self.rehearsing && matches!(zone, Zone::Workspace | Zone::Protected(_))
    }

    /// Notes that the files which a rehearsal leaves in `zone` will not tell the whole truth.
    pub(super) fn unfaithful(&mut self, zone: Zone, why: &str) {
        if self.is_view(zone) {
            self.findings.unfaithful.get_or_insert_with(|| why.into());
        }
    }

    /// Passes on the result of something done for the caller, noting errors that only a view would give.
    pub(super) fn did(&mut self, zone: Zone, outcome: Outcome) -> Outcome {
        if let Err(Errno::XDEV | Errno::OVERFLOW | Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::NOSPC) = outcome {
            self.unfaithful(zone, "does something that a copy-on-write view cannot");
        }
        outcome
    }

    /// A path as a message gives it.
    pub(super) fn show(&self, path: &Path) -> String {
        let inner = path.strip_prefix(&self.bounds.workspace).ok().filter(|inner| !inner.as_os_str().is_empty());
        inner.unwrap_or(path).to_string_lossy().replace(char::is_control, "?")
    }
}
