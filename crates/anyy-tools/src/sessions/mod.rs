//! The `sessions` toolset, and the methods that list, search and export conversations.

mod common;
mod rpc;
mod tools;
mod transcript;

use anyhow::Result;
use anyy_runtime::{Builder, Runtime};
pub(crate) use common::{Actor, Id, Page, Paging, bounded_text, misread, query, recall};
use tokio::sync::Notify;

pub fn install(builder: &mut Builder) {
    builder.tool(tools::SessionSearch).tool(tools::SessionRead);
    builder.service("the search index", keep_index).on_turn_end(|runtime, _, _, _| {
        runtime.state::<TurnEnded>().0.notify_one();
        Ok(())
    });
    rpc::install(builder);
}

#[derive(Default)]
struct TurnEnded(Notify);

/// Indexes after each turn, so that a search seldom has much to catch up on.
async fn keep_index(runtime: Runtime) -> Result<()> {
    let ended = runtime.state::<TurnEnded>();
    loop {
        ended.0.notified().await;
        // The client gets its answer first, and turns in quick succession are indexed together.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        let runtime = runtime.clone();
        anyy_runtime::blocking(move || anyy_store::search::catch_up(runtime.store())).await?;
    }
}
