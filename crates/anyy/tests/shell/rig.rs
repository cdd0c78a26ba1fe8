//! What the tests of this suite share.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyy_testkit::{Agent, Ran, ToolEnd};
use serde_json::{Value, json};

pub const ALLOW: &str = "tool_governance: {rules: [{tool: bash, decision: allow}]}\n";

/// Whether this machine has the guard and rehearsals. Tests of those are skipped on one that has only fallbacks.
pub fn has_all_stages() -> bool {
    static COMPLETE: LazyLock<bool> = LazyLock::new(|| {
        let profile = tempfile::tempdir().unwrap();
        let stages = tokio::runtime::Runtime::new().unwrap().block_on(anyy_host::shell::stages(profile.path()));
        stages.iter().filter(|stage| !stage.complete).inspect(|stage| eprintln!("skipped: {stage:?}")).count() == 0
    });
    assert!(*COMPLETE || std::env::var_os("ANYY_TEST_ALL_STAGES").is_none(), "a stage of the guard is missing");
    *COMPLETE
}

/// A [`Shell`], or an early return on a machine without all stages.
macro_rules! guarded {
    ($config:expr) => {
        if $crate::rig::has_all_stages() { $crate::rig::Shell::new($config) } else { return }
    };
}
pub(crate) use guarded;

/// An agent whose calls all belong to one session.
pub struct Shell {
    agent: Agent,
    session: OnceCell<String>,
}

impl Deref for Shell {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl Shell {
    pub fn new(config: &str) -> Self {
        // On a loaded machine, the usual two seconds would turn some rehearsals into runs.
        let patience = if config.contains("terminal:") { "" } else { "terminal: {rehearsal_ms: 60000}\n" };
        Self { agent: Agent::new(&format!("{config}{patience}")), session: OnceCell::new() }
    }

    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> ToolEnd {
        let mut words = vec!["call", "--json", name, "-"];
        words.extend(self.session.get().into_iter().flat_map(|id| ["--session", id]));
        let end = self.cli_with_input(&words, arguments.to_string()).last_result();
        self.session.get_or_init(|| end.session_id.clone());
        end
    }

    #[track_caller]
    pub fn bash(&self, command: &str) -> ToolEnd {
        self.tool("bash", json!({"command": command}))
    }

    /// The output of a command that must succeed unasked.
    #[track_caller]
    pub fn output(&self, command: &str) -> String {
        self.bash(command).expect("success").content
    }

    /// The plan of a command that must ask.
    #[track_caller]
    pub fn plan(&self, command: &str) -> Value {
        self.bash(command).expect("change_plan_created");
        self.pending()
    }

    #[track_caller]
    pub fn pending(&self) -> Value {
        let mut approvals = self.approvals();
        assert_eq!(approvals.len(), 1, "{approvals:?}");
        approvals.remove(0)["plan"].take()
    }

    #[track_caller]
    pub fn allow(&self) -> ToolEnd {
        self.approve(&[]).last_result()
    }

    /// Runs a script in the workspace, as the user would without Anyy.
    #[track_caller]
    pub fn directly(&self, script: &str) -> String {
        Ran::finish(self.program("bash").args(["-ec", script]).spawn().unwrap()).expect(0).stdout
    }
}

/// Each path under `root` with its mode and its content or target and, if `exactly`, the time of its last change.
pub fn tree(root: &Path, exactly: bool) -> BTreeMap<PathBuf, String> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = waiting.pop() {
        let about = path.symlink_metadata().unwrap();
        let content = match about.file_type() {
            kind if kind.is_symlink() => format!("-> {}", path.read_link().unwrap().display()),
            kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
            _ => String::new(),
        };
        if about.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
        let changed = exactly.then(|| (about.ctime(), about.ctime_nsec()));
        found.insert(path.strip_prefix(root).unwrap().to_owned(), format!("{:o} {changed:?} {content}", about.mode()));
    }
    found
}

/// Whether a process is there, and has not ended.
pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}
