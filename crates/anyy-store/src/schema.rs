//! Creating and upgrading the database.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

/// The step from each format to the next, starting from an empty file. A released step never changes.
const MIGRATIONS: &[&str] = &[concat!(
    include_str!("../schema/sessions.sql"),
    include_str!("../schema/governance.sql"),
    include_str!("../schema/api.sql"),
    include_str!("../schema/artifacts.sql"),
    include_str!("../schema/plans.sql"),
    include_str!("../schema/search.sql"),
    include_str!("../schema/personal.sql"),
    include_str!("../schema/channels.sql"),
    include_str!("../schema/mcp.sql"),
    include_str!("../schema/processes.sql"),
    include_str!("../schema/imports.sql"),
)];

/// The format that this version writes, kept in SQLite's `user_version`.
pub const FORMAT: u32 = MIGRATIONS.len() as u32;

pub(crate) fn prepare(connection: &mut Connection, path: &Path) -> Result<()> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    // Closing would otherwise move a newer version's log into its file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, found > FORMAT)?;
    ensure!(
        found <= FORMAT,
        "it has format {found}, and this version of Anyy reads up to {FORMAT}. Upgrade Anyy; the file was not changed"
    );
    connection.pragma_update(None, "journal_mode", if shares_memory(path) { "WAL" } else { "TRUNCATE" })?;
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA checkpoint_fullfsync = ON;
         PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216;",
    )?;
    if found < FORMAT {
        let upgrade = connection.transaction()?;
        for step in &MIGRATIONS[found as usize..] {
            upgrade.execute_batch(step)?;
        }
        upgrade.pragma_update(None, "user_version", FORMAT)?;
        upgrade.commit()?;
    }
    Ok(())
}

/// Whether the file system gives the coherent shared memory that a write-ahead log needs. Network mounts and the
/// folders that a virtual machine shares with its host do not.
fn shares_memory(path: &Path) -> bool {
    let Ok(system) = rustix::fs::statfs(path) else { return true };
    #[cfg(target_os = "linux")]
    {
        // NFS, SMB, CIFS, SMB2, 9p, FUSE (virtiofs too) and VirtualBox, by their magic numbers.
        let remote = [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x0102_1997, 0x6573_5546, 0x786F_4256];
        !remote.contains(&(system.f_type as u32))
    }
    #[cfg(not(target_os = "linux"))]
    {
        const MNT_LOCAL: u32 = 0x1000;
        system.f_flags & MNT_LOCAL != 0
    }
}
