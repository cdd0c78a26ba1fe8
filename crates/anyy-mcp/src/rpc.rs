//! The `mcp.*` methods.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anyy_config::McpServer;
use anyy_runtime::{Builder, Caller, Runtime, Settings, invalid};
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::api::{
    Candidate, FinishLogin, Health, Inspection, LoginRequest, Logout, Offered, PinRequest, State, Status, StatusRequest,
};
use crate::client::{Connection, Endpoint, Failure, Kind, Tasks};
use crate::link::{self, Phase};
use crate::oauth::{self, Login};
use crate::pins;
use crate::pool::{self, Server};
use crate::target::Target;

/// Longer than a turn's limit, because this is when `npx` and `uvx` download a server.
const INSPECT_LIMIT: Duration = Duration::from_secs(300);

/// The logins that wait for a browser, by server.
#[derive(Default)]
struct Logins(Mutex<HashMap<String, Login>>);

pub fn install(builder: &mut Builder) {
    builder.method("mcp.status", status).method("mcp.inspect", inspect).blocking_method("mcp.pin", pin);
    builder.method("mcp.login", login).method("mcp.finish_login", finish_login).method("mcp.logout", logout);
}

async fn status(Caller { runtime, .. }: Caller, request: StatusRequest) -> Result<Status> {
    let settings = runtime.settings_for(request.env.map(Arc::new));
    let servers = pool::servers(&runtime, &settings);
    let wanted = servers.iter().filter(|server| request.connect && server.config.is_enabled());
    join_all(wanted.map(|server| server.connect(&runtime, &settings, None))).await;
    Ok(Status { servers: servers.iter().map(|server| health(server, &runtime, &settings)).collect::<Result<_>>()? })
}

fn health(server: &Server, runtime: &Runtime, settings: &Settings) -> Result<Health> {
    let masked = |text: String| settings.masker().mask(&text).into_owned();
    let mut health = Health {
        id: server.id.clone(),
        toolset: server.toolset.clone(),
        default: settings.config.default_toolsets().contains(&server.toolset),
        transport: if server.config.url.is_some() { "http" } else { "stdio" }.into(),
        state: State::Idle,
        reason: server.why_unused(),
        product: None,
        pid: None,
        logged_in: oauth::is_logged_in(runtime.store(), &server.id)?,
        included: server.names.iter().map(|(own, _)| own.clone()).collect(),
        missing: Vec::new(),
        changed: Vec::new(),
        log: server.link.log.lines().into_iter().map(masked).collect(),
    };
    match server.link.phase() {
        _ if !server.config.is_enabled() => health.state = State::Disabled,
        Phase::Idle => {}
        Phase::Starting(_) => health.state = State::Starting,
        Phase::Down(failure, _) => {
            health.state = if matches!(failure.kind, Kind::Login(_)) { State::NeedsLogin } else { State::Down };
            health.reason = Some(masked(failure.reason));
        }
        Phase::Ready(connection) => {
            (health.state, health.product, health.pid) = (State::Ready, connection.product(), connection.process_id());
            let catalogue = connection.catalogue();
            for name in &health.included {
                match catalogue.find(name) {
                    None => health.missing.push(name.clone()),
                    Some(tool) if pins::differs(runtime.store(), &server.id, tool)? => {
                        health.changed.push(name.clone())
                    }
                    Some(_) => {}
                }
            }
        }
    }
    Ok(health)
}

fn resolve(candidate: &Candidate, runtime: &Runtime) -> Result<(Target, Arc<Settings>)> {
    let settings = runtime.settings_for(candidate.env.clone().map(Arc::new));
    let server =
        McpServer::from_entry(&candidate.id, &candidate.server).map_err(|problem| invalid(problem.to_string()))?;
    Ok((Target::new(&candidate.id, &server, &settings).map_err(|missing| invalid(missing.to_string()))?, settings))
}

async fn within_limit(opening: impl Future<Output = Result<Connection, Failure>>) -> Result<Connection, Failure> {
    let too_slow = |_| Err(Failure::not_sent(format!("it did not start within {} s", INSPECT_LIMIT.as_secs())));
    tokio::time::timeout(INSPECT_LIMIT, opening).await.unwrap_or_else(too_slow)
}

/// Lists a server's tools. One that is not already running is stopped again.
async fn inspect(Caller { runtime, .. }: Caller, candidate: Candidate) -> Result<Inspection> {
    let (target, settings) = resolve(&candidate, &runtime)?;
    let running =
        pool::server(&runtime, &settings, &candidate.id).ok().and_then(|server| server.link.connected_to(&target));
    let connection = match running {
        Some(connection) => connection.refresh().await.map(|()| connection),
        None => within_limit(link::open(&target, &Arc::default(), &runtime, &settings)).await.map(Arc::new),
    };
    let connection = match connection {
        Ok(connection) => connection,
        Err(Failure { kind: Kind::Login(_), .. }) => {
            return Ok(Inspection { needs_login: true, ..Inspection::default() });
        }
        Err(failure) => {
            return Err(anyhow!("cannot connect to {}: {}", candidate.id, settings.masker().mask(&failure.reason)));
        }
    };
    let catalogue = connection.catalogue();
    let tools = catalogue.tools.iter().map(|tool| {
        Ok(Offered {
            name: tool.name.clone(),
            description: tool.description.clone(),
            arguments: tool.input_schema.clone(),
            read_only: tool.read_only,
            fingerprint: tool.fingerprint.clone(),
            changed: pins::differs(runtime.store(), &candidate.id, tool)?,
        })
    });
    Ok(Inspection {
        needs_login: false,
        product: connection.product(),
        tools: tools.collect::<Result<_>>()?,
        broken: catalogue.broken.clone(),
    })
}

fn pin(runtime: &Runtime, request: PinRequest) -> Result<()> {
    let tools = request.tools.iter().map(|(tool, fingerprint)| (tool.as_str(), fingerprint.as_str()));
    pins::pin(runtime.store(), &request.id, tools, true)
}

async fn login(Caller { runtime, .. }: Caller, request: LoginRequest) -> Result<String> {
    let id = request.candidate.id.clone();
    let (target, settings) = resolve(&request.candidate, &runtime)?;
    let account =
        target.account(&runtime, &settings).map_err(|error| invalid(format!("cannot log in to {id}: {error}")))?;
    // The refusal of a request without a token says where to log in, and for what.
    let mut anonymous = target.endpoint(&runtime, &settings).await?;
    if let Endpoint::Http { account, .. } = &mut anonymous {
        account.server.clear();
    }
    let challenge = match within_limit(Connection::open(&anonymous, &Arc::default(), &runtime.state::<Tasks>())).await {
        Err(Failure { kind: Kind::Login(challenge), .. }) => challenge,
        Ok(_) | Err(Failure { kind: Kind::Refused, .. }) => None,
        Err(failure) => return Err(anyhow!("cannot connect to {id}: {failure}")),
    };
    let login = Login::start(account, challenge, &request.redirect_uri)
        .await
        .with_context(|| format!("cannot log in to {id}"))?;
    let url = login.url().to_owned();
    runtime.state::<Logins>().0.lock().insert(id, login);
    Ok(url)
}

async fn finish_login(Caller { runtime, .. }: Caller, FinishLogin { id, callback }: FinishLogin) -> Result<()> {
    let login = runtime
        .state::<Logins>()
        .0
        .lock()
        .remove(&id)
        .ok_or_else(|| invalid(format!("no login to {id} is under way")))?;
    login.finish(&callback).await.with_context(|| format!("cannot log in to {id}"))?;
    reconnect(&runtime, &id);
    Ok(())
}

async fn logout(Caller { runtime, .. }: Caller, Logout { id }: Logout) -> Result<()> {
    oauth::forget(runtime.store(), &id)?;
    reconnect(&runtime, &id);
    Ok(())
}

fn reconnect(runtime: &Runtime, id: &str) {
    if let Ok(server) = pool::server(runtime, &runtime.settings(), id) {
        server.link.stop();
    }
}
