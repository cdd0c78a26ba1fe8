//! Being a profile's only gateway.

use std::fs::{self, File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use anyy_client::Presence;
use anyy_config::Profile;

/// How long a gateway that is starting or stopping may hold the lock without being reachable.
const PATIENCE: Duration = Duration::from_secs(30);

/// Another gateway serves the profile.
#[derive(Debug, thiserror::Error)]
#[error("a gateway is already running for this profile, as process {0}. Stop it with `anyy gateway stop`")]
pub struct AlreadyRunning(u32);

/// Takes the profile's lock, which lasts as long as the returned file.
pub(crate) fn acquire(profile: &Profile) -> Result<File> {
    profile.create()?;
    let path = profile.lock_path();
    let file = File::create(&path).with_context(|| format!("cannot write to the profile at {}", path.display()))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
            Err(TryLockError::WouldBlock) => {}
        }
        if let Some(running) = Presence::find(profile) {
            bail!(AlreadyRunning(running.pid));
        }
        if started.elapsed() > PATIENCE {
            bail!("another process has locked {}, and is not answering", path.display());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The profile's token, made on first use.
pub(crate) fn token(profile: &Profile) -> Result<String> {
    let path = profile.token_path();
    let saved = fs::read_to_string(&path).unwrap_or_default();
    if !saved.trim().is_empty() {
        return Ok(saved.trim().to_owned());
    }
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    let token = hex::encode(bytes);
    anyy_host::atomic::write_private(&path, token.as_bytes())?;
    Ok(token)
}
