//! Shows a chat that Anyy is working.

use std::time::Duration;

use anyy_runtime::Runtime;
use anyy_store::Query;

use crate::address::Address;
use crate::{hub, lanes, outbox};

/// A quicker answer needs no sign.
const FIRST_SIGN: Duration = Duration::from_millis(700);
/// Telegram shows one for five seconds.
const INTERVAL: Duration = Duration::from_millis(4500);

/// Goes on while the session's turn runs. It gives way to real messages, and stops at the first failure.
pub fn show(runtime: &Runtime, address: Address, session_id: String) {
    lanes::wake(runtime, format!("typing for {session_id}"), move |runtime| {
        let (address, session_id) = (address.clone(), session_id.clone());
        async move {
            let is_working = "SELECT 1 FROM turns WHERE session_id = ? AND NOT waiting";
            tokio::time::sleep(FIRST_SIGN).await;
            while runtime.store().read(|db| db.any(is_working, [&session_id]))?
                && let Some(adapter) = hub::adapter(&runtime, &address.channel)
                && (runtime.store().read(|db| outbox::is_backed_up(db, &address))?
                    || adapter.typing(&address.place).await.is_ok())
            {
                tokio::time::sleep(INTERVAL).await;
            }
            Ok(())
        }
    });
}
