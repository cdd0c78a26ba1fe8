//! Change sets, checkpoints and previews on real directories.

mod applying;
mod checkpoints;
mod previews;
mod properties;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyy_host::changes::{ChangeSet, Checkpoint, CheckpointLimits, State, Vault};
use tempfile::TempDir;

/// A workspace and a vault beside it.
struct Place {
    root: TempDir,
    workspace: PathBuf,
    vault: Vault,
}

impl Place {
    fn with(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let workspace = root.path().canonicalize().unwrap().join("workspace");
        fs::create_dir(&workspace).unwrap();
        let place = Self { vault: Vault::new(root.path().join("vault")), workspace, root };
        files.iter().for_each(|(name, content)| place.write(name, content));
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.workspace.join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A set that writes each file, or deletes it for `None`.
    fn plan(&self, files: &[(&str, Option<&str>)]) -> ChangeSet {
        let mut draft = self.vault.draft();
        for (name, content) in files {
            match content {
                Some(content) => draft.write(&self.path(name), content.as_bytes()).unwrap(),
                None => draft.remove(&self.path(name)).unwrap(),
            }
        }
        draft.finish()
    }

    fn apply(&self, set: &ChangeSet) {
        self.vault.apply("operation", set).unwrap();
        self.vault.settle("operation");
        self.vault.release(set);
    }

    fn checkpoint(&self) -> Checkpoint {
        self.vault.checkpoint(&self.workspace, CheckpointLimits::default(), |path| path.ends_with("key")).unwrap()
    }

    fn tree(&self) -> BTreeMap<PathBuf, State> {
        let mut tree = BTreeMap::new();
        let mut directories = vec![self.workspace.clone()];
        while let Some(directory) = directories.pop() {
            for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
                let state = State::of(&path).unwrap();
                directories.extend(state.is_directory().then(|| path.clone()));
                tree.insert(path, state);
            }
        }
        tree
    }
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}
