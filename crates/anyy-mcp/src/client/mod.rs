//! One connection to an MCP server.

mod call;
pub mod catalogue;
mod elicit;
mod failure;
mod inbound;
mod process;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, ProtocolVersion, SubscriptionFilter};
use rmcp::service::{PeerRequestOptions, serve_client_with_lifecycle_and_ct};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport, Transport};
use rmcp::{ClientLifecycleMode, Peer, RoleClient};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use call::Caller;
use catalogue::{Catalogue, Pages};
pub use failure::{Failure, Kind};
use inbound::{Handler, Inbound, Tap};
use process::Process;
pub use process::{Log, Program};

use crate::oauth::Account;

/// The time for any request but a tool call, which has its tool's own limit.
const REQUEST_LIMIT: Duration = Duration::from_secs(30);

/// Where a server is, with every setting resolved.
#[derive(Clone)]
pub enum Endpoint {
    Stdio(Program),
    Http { headers: HashMap<HeaderName, HeaderValue>, account: Account },
}

/// The tasks of all connections, so that the gateway can end them and wait for that.
#[derive(Clone, Default)]
pub struct Tasks {
    stop: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    pub async fn shut_down(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// An initialised session. Dropping it closes the session and ends the server's processes.
pub struct Connection {
    peer: Peer<RoleClient>,
    inbound: Arc<Inbound>,
    process: Option<Process>,
    catalogue: parking_lot::Mutex<Arc<Catalogue>>,
    listing: tokio::sync::Mutex<()>,
    _stop: DropGuard,
}

impl Connection {
    /// Connects and reads the server's tools.
    pub async fn open(endpoint: &Endpoint, log: &Arc<Log>, tasks: &Tasks) -> Result<Self, Failure> {
        // Most servers know only `initialize`, and some of those stay silent when asked `server/discover`. So the
        // newer form is tried second.
        let connection = match Self::start(endpoint, ClientLifecycleMode::Initialize, log, tasks).await {
            Err(refusal) if refusal.kind == Kind::Refused => {
                let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                let connection = Self::start(endpoint, discover, log, tasks).await.map_err(|_| refusal)?;
                connection.subscribe();
                connection
            }
            other => other?,
        };
        connection.inbound.set_tools_changed(true);
        connection.refresh().await?;
        Ok(connection)
    }

    async fn start(
        endpoint: &Endpoint,
        lifecycle: ClientLifecycleMode,
        log: &Arc<Log>,
        tasks: &Tasks,
    ) -> Result<Self, Failure> {
        let stop = tasks.stop.child_token();
        let guard = stop.clone().drop_guard();
        let inbound = Arc::<Inbound>::default();
        let (process, peer) = match endpoint {
            Endpoint::Stdio(program) => {
                let (process, pipes) =
                    Process::start(program, log, stop.clone(), &tasks.tracker).map_err(Failure::not_sent)?;
                (Some(process), handshake(pipes, lifecycle, &inbound, stop, tasks).await)
            }
            Endpoint::Http { headers, account } => {
                let mut config =
                    StreamableHttpClientTransportConfig::with_uri(account.url.as_str()).custom_headers(headers.clone());
                let mut retry = ExponentialBackoff::default();
                retry.max_delay = Some(Duration::from_secs(60));
                config.retry_config = Arc::new(retry);
                let client = AuthClient::new(http_client()?, account.manager().await.map_err(Failure::not_sent)?);
                let transport = StreamableHttpClientTransport::with_client(client, config);
                (None, handshake(transport, lifecycle, &inbound, stop, tasks).await)
            }
        };
        match peer {
            Ok(peer) => {
                let (catalogue, listing) = Default::default();
                Ok(Self { peer, inbound, process, catalogue, listing, _stop: guard })
            }
            Err(failure) => Err(explain(failure, process.as_ref()).await),
        }
    }

    /// A server without `initialize` reports changes only to a client that asks. [`Tap`] sees them go by.
    fn subscribe(&self) {
        let peer = self.peer.clone();
        tokio::spawn(async move {
            if let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await {
                while let Ok(Some(_)) = changes.next().await {}
            }
        });
    }

    pub fn is_closed(&self) -> bool {
        self.peer.is_transport_closed()
    }

    /// The tools as they were last listed.
    pub fn catalogue(&self) -> Arc<Catalogue> {
        self.catalogue.lock().clone()
    }

    /// Whether the server has announced a change that [`Self::catalogue`] may not show yet.
    pub fn is_stale(&self) -> bool {
        self.inbound.tools_changed() || self.listing.try_lock().is_err()
    }

    /// Lists the tools again if the server has announced a change.
    pub async fn refresh(&self) -> Result<(), Failure> {
        let _one_at_a_time = self.listing.lock().await;
        if self.inbound.tools_changed() {
            // Cleared first, so that a change during the listing leads to another.
            self.inbound.set_tools_changed(false);
            match self.list_tools().await {
                Ok(catalogue) => *self.catalogue.lock() = Arc::new(catalogue),
                Err(failure) => return Err(explain(failure, self.process.as_ref()).await),
            }
        }
        Ok(())
    }

    async fn list_tools(&self) -> Result<Catalogue, Failure> {
        let mut pages = Pages::default();
        let mut cursor = None;
        loop {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let page = self.request(ClientRequest::ListToolsRequest(request)).await?;
            if !page["tools"].is_array() {
                return Err(Failure::not_sent("its answer to tools/list has no tools"));
            }
            cursor = pages.add(&page);
            if cursor.is_none() {
                return Ok(pages.finish());
            }
        }
    }

    /// The result as plain JSON, because rmcp's types refuse a whole result for one odd entry.
    async fn request(&self, request: ClientRequest) -> Result<Value, Failure> {
        let sent = self.peer.send_request_with_option(request, PeerRequestOptions::with_timeout(REQUEST_LIMIT)).await?;
        serde_json::to_value(sent.await_response().await?).map_err(Failure::not_sent)
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.as_ref().map(|process| process.id)
    }

    /// The server's name and version, as it gives them.
    pub fn product(&self) -> Option<String> {
        let info = self.peer.peer_info()?;
        let server = info.server_info.as_ref()?;
        Some(anyy_text::one_line(&format!("{} {}", server.name, server.version), 80))
    }
}

async fn handshake<T: Transport<RoleClient> + 'static>(
    transport: T,
    lifecycle: ClientLifecycleMode,
    inbound: &Arc<Inbound>,
    stop: CancellationToken,
    tasks: &Tasks,
) -> Result<Peer<RoleClient>, Failure> {
    let transport = Tap(transport, inbound.clone());
    let service = serve_client_with_lifecycle_and_ct(Handler(inbound.clone()), transport, lifecycle, stop).await?;
    let peer = service.peer().clone();
    tasks.tracker.spawn(service.waiting());
    Ok(peer)
}

/// Redirects may not leave the server's origin, because the configured headers would follow them.
fn http_client() -> Result<reqwest::Client, Failure> {
    let redirects = reqwest::redirect::Policy::custom(|attempt| {
        let earlier = attempt.previous();
        match earlier.len() < 5 && earlier.iter().all(|url| url.origin() == attempt.url().origin()) {
            true => attempt.follow(),
            false => attempt.stop(),
        }
    });
    anyy_net::builder().redirect(redirects).build().map_err(Failure::not_sent)
}

/// Adds what a dead server printed, which says more than "the connection closed".
async fn explain(failure: Failure, process: Option<&Process>) -> Failure {
    match process {
        Some(process) if failure.kind == Kind::Lost => {
            Failure::new(Kind::Lost, format!("{failure}: {}", process.last_words().await))
        }
        _ => failure,
    }
}
