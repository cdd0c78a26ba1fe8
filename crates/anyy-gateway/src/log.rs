//! The gateway's log file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyy_config::Profile;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

/// Past this size the log becomes `gateway.log.1`, replacing the one before.
const MAX_BYTES: u64 = 5_000_000;

/// Sends Anyy's own messages to the log. Libraries' messages are left out, since they can quote tokens and URLs.
pub(crate) fn start(profile: &Profile, also_stderr: bool) {
    let path = profile.logs_dir().join("gateway.log");
    let lines = tracing_subscriber::fmt::layer().with_writer(move || Log { path: path.clone(), also_stderr });
    let subscriber = tracing_subscriber::registry().with(lines).with(Targets::new().with_target("anyy", Level::INFO));
    let _ = tracing::subscriber::set_global_default(subscriber);
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Opens the file for each line: lines are rare, and most runs write none.
struct Log {
    path: PathBuf,
    also_stderr: bool,
}

impl Log {
    fn append(&self, line: &[u8]) -> io::Result<()> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::options().append(true).create(true).open(&self.path)?;
        file.write_all(line)?;
        if file.metadata()?.len() > MAX_BYTES {
            fs::rename(&self.path, self.path.with_extension("log.1"))?;
        }
        Ok(())
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that cannot be written, on a full disk say, must not stop the gateway.
        let _ = self.append(line);
        if self.also_stderr {
            let _ = io::stderr().write_all(line);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
