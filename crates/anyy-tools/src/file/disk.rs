//! Running the file tools' blocking work.

use std::path::{Path, PathBuf};

use anyhow::Result;
use anyy_host::changes::Vault;
use anyy_policy::PathClass;
use anyy_runtime::{Call, blocking};

/// What a request may use.
pub struct Disk<'a> {
    pub vault: &'a Vault,
    pub is_secret: &'a (dyn Fn(&Path) -> bool + Sync),
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// Work on files.
pub trait Request: Send + 'static {
    type Reply: Send + 'static;

    /// Whether it takes less time than handing it to another thread would.
    fn is_quick(&self) -> bool {
        false
    }

    fn perform(self, disk: &Disk) -> Result<Self::Reply>;
}

/// Performs a request, on a thread of its own unless it is quick.
pub async fn send<R: Request>(call: &Call, request: R) -> Result<R::Reply> {
    let (vault, settings, stop) = (call.runtime.vault().clone(), call.settings.clone(), call.stop_token());
    let is_quick = request.is_quick();
    let work = move || {
        let is_secret = |path: &Path| settings.classify(path) == Some(PathClass::Secret);
        request.perform(&Disk { vault: &vault, is_secret: &is_secret, is_cancelled: &|| stop.is_cancelled() })
    };
    if is_quick { work() } else { blocking(work).await }
}

/// Where a path that a model gave really leads, whether or not it exists yet.
pub fn resolve(call: &Call, given: &Path) -> std::io::Result<PathBuf> {
    anyy_host::changes::resolve(&call.path(given))
}
