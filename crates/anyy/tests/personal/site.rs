//! A web server on loopback that remembers what it was asked.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, Method, Response, Uri};
use tokio::runtime::Runtime;

pub type Reply = Response<Body>;

#[derive(Clone, Debug)]
pub struct Visit {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Site {
    pub port: u16,
    visits: Arc<Mutex<Vec<Visit>>>,
    _threads: Runtime,
}

impl Site {
    /// `answer` may block.
    pub fn start(answer: impl Fn(&Visit) -> Reply + Send + Sync + 'static) -> Self {
        let (answer, visits) = (Arc::new(answer), Arc::<Mutex<Vec<Visit>>>::default());
        let log = visits.clone();
        let handle = async move |method, uri, headers, body| {
            let visit = Visit { method, uri, headers, body };
            log.lock().unwrap().push(visit.clone());
            tokio::task::spawn_blocking(move || answer(&visit)).await.unwrap()
        };
        let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = threads.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        threads.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { port, visits, _threads: threads }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// A `web` block that lets tools reach this site, and nothing else that is private.
    pub fn allowed(&self) -> String {
        format!("web:\n  allow_private_hosts: ['127.0.0.1:{}']\n", self.port)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().unwrap().clone()
    }

    /// The path and query of each visit.
    pub fn paths(&self) -> Vec<String> {
        self.visits().iter().map(|visit| visit.uri.to_string()).collect()
    }
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Reply {
    let builder = headers.iter().fold(Response::builder(), |builder, (name, value)| builder.header(*name, *value));
    builder.status(status).body(body.into()).unwrap()
}

pub fn page(content_type: &str, body: impl Into<Body>) -> Reply {
    reply(200, &[("content-type", content_type)], body)
}

pub fn redirect(to: &str) -> Reply {
    reply(302, &[("location", to)], "")
}
