//! Which guard this machine has.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyy_policy::Access;
use serde::{Deserialize, Serialize};

use crate::spawn::{self, Environment};

/// Makes the gateway use less than the machine has: `no-userns`, `landlock-N`, `seatbelt` or `none`, comma-separated.
const OVERRIDE: &str = "ANYY_GUARD";

/// What enforces the access levels.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    /// Landlock and seccomp, which also see attempts.
    Landlock {
        version: u32,
        /// Whether the supervisor can use a command's sockets, which `network` access depends on.
        sockets: bool,
    },
    /// macOS's `sandbox-exec`.
    Seatbelt {
        program: PathBuf,
    },
    None {
        reason: String,
    },
}

/// What the guard can do here.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Support {
    pub mechanism: Mechanism,
    /// Why a rehearsal is not even tried.
    pub no_rehearsal: Option<String>,
}

impl Support {
    /// Looks at the machine on first use.
    pub fn get() -> &'static Self {
        static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
            let found = if cfg!(target_os = "macos") { seatbelt() } else { super::kernel::detect() };
            Support::limited(found, &std::env::var(OVERRIDE).unwrap_or_default())
        });
        &SUPPORT
    }

    /// Whether the attempts of a command with this access are seen.
    pub fn observes_at(&self, access: Access) -> bool {
        access < Access::Full && matches!(self.mechanism, Mechanism::Landlock { .. })
    }

    /// The least level that includes `wanted` and can be enforced here. A plan must ask for this one.
    pub fn enforceable(&self, wanted: Access) -> Access {
        match self.mechanism {
            Mechanism::None { .. } => Access::Full,
            Mechanism::Landlock { sockets: false, .. } if wanted == Access::Network => Access::Full,
            _ => wanted,
        }
    }

    /// One line for `anyy doctor`.
    pub fn describe(&self) -> String {
        const ASKS: &str = "all but plainly read-only commands ask";
        match &self.mechanism {
            Mechanism::Landlock { version, sockets: true } => format!("Landlock {version} and seccomp"),
            Mechanism::Landlock { version, sockets: false } => {
                format!("Landlock {version} and seccomp; without pidfd_getfd, using the network takes full access")
            }
            Mechanism::Seatbelt { .. } => format!("Seatbelt; attempts are not seen, so {ASKS}"),
            Mechanism::None { reason } => format!("no kernel guard ({reason}); {ASKS}, and run with full access"),
        }
    }

    fn limited(mut mechanism: Mechanism, limits: &str) -> Self {
        let mut no_rehearsal = None;
        for limit in limits.split(',').map(str::trim).filter(|limit| !limit.is_empty()) {
            let most = limit.strip_prefix("landlock-").and_then(|most| most.parse::<u32>().ok());
            match (limit, most, &mut mechanism) {
                ("no-userns", ..) => no_rehearsal = Some(format!("{OVERRIDE} is {limit}")),
                (_, _, Mechanism::None { .. }) => {}
                ("seatbelt", ..) => mechanism = seatbelt(),
                (_, Some(most @ 1..), Mechanism::Landlock { version, .. }) => *version = most.min(*version),
                // A misspelt value, too, must not give more than was meant.
                _ => mechanism = Mechanism::None { reason: format!("{OVERRIDE} is {limit}") },
            }
        }
        if !matches!(mechanism, Mechanism::Landlock { .. }) {
            no_rehearsal = Some("it needs Landlock and seccomp".into());
        }
        Self { mechanism, no_rehearsal }
    }
}

fn seatbelt() -> Mechanism {
    let name = if cfg!(target_os = "macos") { "/usr/bin/sandbox-exec" } else { "sandbox-exec" };
    match spawn::find(name, &Environment::of_this_process(), "/".as_ref()) {
        Ok(program) => Mechanism::Seatbelt { program },
        Err(_) => Mechanism::None { reason: format!("{name} was not found") },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_override_only_takes_away() {
        let landlock = |version| Mechanism::Landlock { version, sockets: true };
        let limited = |limits| Support::limited(landlock(4), limits);
        assert_eq!(limited(""), Support { mechanism: landlock(4), no_rehearsal: None });
        assert_eq!(limited("landlock-9").mechanism, landlock(4));
        assert_eq!(limited("no-userns, landlock-1").mechanism, landlock(1));
        assert!(limited("no-userns").no_rehearsal.is_some());
        for limits in ["none", "landlock-0", "typo", "none,landlock-3"] {
            assert_eq!(limited(limits).enforceable(Access::Read), Access::Full, "{limits}");
        }
    }
}
