//! A model server on loopback that plays a script.
//!
//! It speaks Chat Completions, Responses, Anthropic Messages and Ollama's chat API, chosen by each request's path.
//! Like a real provider, it answers 400 to a history that is not well formed.

mod render;
mod request;
mod step;

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

pub use request::{Entry, Request, Wire};
use serde_json::json;
pub use step::{Gate, Step};

/// The name that the server lists.
pub const MODEL_NAME: &str = "scripted";
/// The reply when the script has run out.
pub const FINAL_TEXT: &str = "Done.";
const PATIENCE: Duration = Duration::from_secs(120);

type Responder = Arc<dyn Fn(&Request) -> Step + Send + Sync>;

/// The running server. It stops when dropped.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    responder: Option<Responder>,
    routes: HashMap<String, Responder>,
    log: Vec<Request>,
    connections: Vec<TcpStream>,
    lenient: bool,
    stopped: bool,
}

impl Model {
    /// Listens on a free port.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("bind a loopback port");
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let list = json!({"object": "list", "data": [{"id": MODEL_NAME, "object": "model"}]});
        model.route("/v1/models", move |_| Step::http(200, list.to_string()));
        let shared = model.shared.clone();
        thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                let mut state = shared.lock();
                if state.stopped {
                    return;
                }
                state.connections.extend(stream.try_clone());
                let shared = shared.clone();
                thread::spawn(move || {
                    // Tests kill the client on purpose.
                    let _ = shared.serve(&stream, number);
                    let _ = stream.shutdown(Shutdown::Both);
                });
            }
        });
        model
    }

    /// The value for `model.base_url`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Appends to the script. Each request takes one step.
    pub fn play(&self, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.shared.lock().script.extend(steps);
        self
    }

    /// Decides the reply to each request that finds the script empty.
    pub fn respond_with(&self, responder: impl Fn(&Request) -> Step + Send + Sync + 'static) -> &Self {
        self.shared.lock().responder = Some(Arc::new(responder));
        self
    }

    /// Whether to take histories that strict providers refuse, as other agents send them.
    pub fn set_lenient(&self, lenient: bool) {
        self.shared.lock().lenient = lenient;
    }

    /// Serves another path, such as a list of models. Such requests take no step and are not logged.
    pub fn route(&self, path: &str, responder: impl Fn(&Request) -> Step + Send + Sync + 'static) -> &Self {
        self.shared.lock().routes.insert(path.into(), Arc::new(responder));
        self
    }

    /// Every request for a reply so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().log.clone()
    }

    /// The latest request for a reply.
    #[track_caller]
    pub fn last_request(&self) -> Request {
        let last = self.shared.lock().log.last().cloned();
        last.expect("the model has not been called")
    }

    /// Waits until `count` requests have arrived, and returns all so far.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Request> {
        let waited =
            self.shared.arrived.wait_timeout_while(self.shared.lock(), PATIENCE, |state| state.log.len() < count);
        let log = waited.unwrap().0.log.clone();
        assert!(log.len() >= count, "the model got {} requests, not {count}", log.len());
        log
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.stopped = true;
        for connection in state.connections.drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
        drop(state);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, mut stream: &TcpStream, connection: usize) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(request) = Request::read(&mut reader, connection)? {
            let (step, number) = self.step_for(&request);
            if let Some(gate) = &step.gate {
                gate.wait();
            }
            let (status, content_type, pieces) = render::render(&step, &request, number);
            let headers: String = step.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let mut out = format!(
                "HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\nTransfer-Encoding: chunked\r\n{headers}\r\n"
            )
            .into_bytes();
            let chunks = |out: &mut Vec<u8>, pieces: &[Vec<u8>]| {
                for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
                    out.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
                }
            };
            chunks(&mut out, &pieces.first_half);
            if step.dropped {
                return stream.write_all(&out);
            }
            if let Some(gate) = &step.pause {
                stream.write_all(&std::mem::take(&mut out))?;
                gate.wait();
            }
            chunks(&mut out, &pieces.rest);
            out.extend(b"0\r\n\r\n");
            stream.write_all(&out)?;
        }
        Ok(())
    }

    fn step_for(&self, request: &Request) -> (Step, usize) {
        let mut state = self.lock();
        let number = state.log.len();
        let responder = if request.wire.is_none() {
            let Some(route) = state.routes.get(&request.path) else {
                return (Step::error(404, "no such route"), number);
            };
            Some(route.clone())
        } else {
            state.log.push(request.clone());
            self.arrived.notify_all();
            if !state.lenient
                && let Err(flaw) = request.check()
            {
                return (Step::error(400, &format!("malformed request: {flaw}")), number);
            }
            if let Some(step) = state.script.pop_front() {
                return (step, number);
            }
            state.responder.clone()
        };
        // A responder may block.
        drop(state);
        (responder.map_or_else(|| Step::text(FINAL_TEXT), |respond| respond(request)), number)
    }
}
