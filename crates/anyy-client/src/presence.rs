//! The file by which a running gateway is found.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyy_config::Profile;
use serde::{Deserialize, Serialize};

/// Where a gateway listens. The gateway keeps the file locked, so one left by a killed gateway is never believed
/// and the token is never sent to whoever took over its port.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Presence {
    pub address: SocketAddr,
    pub pid: u32,
    /// Started by a command, rather than by the user or a service manager.
    pub on_demand: bool,
    /// When its binary was written, in Unix seconds.
    pub built: u64,
}

impl Presence {
    /// Describes this process.
    pub fn new(address: SocketAddr, on_demand: bool) -> Self {
        Self { address, pid: std::process::id(), on_demand, built: own_build_time() }
    }

    /// The profile's gateway, if one is running.
    pub fn find(profile: &Profile) -> Option<Self> {
        let file = File::open(path(profile)).ok()?;
        let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        held.then(|| serde_json::from_str(&io::read_to_string(file).ok()?).ok())?
    }

    /// Announces this gateway until the returned file is dropped.
    pub fn publish(&self, profile: &Profile) -> io::Result<File> {
        // Locked and filled before it gets its name. It needs no sync: it means nothing after a power cut.
        let draft = path(profile).with_extension("new");
        let mut file = File::create(&draft)?;
        file.lock()?;
        file.write_all(&serde_json::to_vec(self)?)?;
        // Renaming over a file makes ext4 write the new one out first, which costs a millisecond.
        let _ = fs::remove_file(path(profile));
        fs::rename(draft, path(profile))?;
        Ok(file)
    }

    /// The address that a client on this machine connects to.
    pub fn local_address(&self) -> SocketAddr {
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => ([127, 0, 0, 1], any.port()).into(),
            SocketAddr::V6(any) if any.ip().is_unspecified() => (std::net::Ipv6Addr::LOCALHOST, any.port()).into(),
            address => address,
        }
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.on_demand && self.built < own_build_time()
    }
}

fn path(profile: &Profile) -> PathBuf {
    profile.dir().join("gateway.json")
}

fn own_build_time() -> u64 {
    let written = std::env::current_exe().and_then(fs::metadata).and_then(|file| file.modified());
    written.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |age| age.as_secs())
}
