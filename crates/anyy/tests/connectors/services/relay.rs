//! Stands between Anyy and a server, to see what passes and to lose an answer.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub port: u16,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    sent: String,
    received_bytes: usize,
    withhold_after: Option<&'static str>,
    /// The connections whose answers were withheld.
    waiting: Vec<TcpStream>,
}

impl Relay {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), traffic: Arc::default() };
        let traffic = relay.traffic.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { return };
                pump(&client, &server, &traffic, |traffic, bytes, _| {
                    traffic.sent += &String::from_utf8_lossy(bytes);
                    true
                });
                pump(&server, &client, &traffic, |traffic, bytes, client| {
                    traffic.received_bytes += bytes.len();
                    let withheld = traffic.withhold_after.is_some_and(|mark| traffic.sent.contains(mark));
                    traffic.waiting.extend(withheld.then(|| client.try_clone().unwrap()));
                    !withheld
                });
            }
        });
        relay
    }

    /// All that Anyy has sent.
    pub fn sent(&self) -> String {
        self.traffic.lock().unwrap().sent.clone()
    }

    pub fn received_bytes(&self) -> usize {
        self.traffic.lock().unwrap().received_bytes
    }

    /// Once Anyy has sent `mark`, the server acts but its answer does not arrive.
    pub fn withhold_after(&self, mark: &'static str) {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.sent.clear();
        traffic.withhold_after = Some(mark);
    }

    pub fn is_withholding(&self) -> bool {
        !self.traffic.lock().unwrap().waiting.is_empty()
    }

    /// Breaks the connections that wait for an answer, and lets later ones through.
    pub fn hang_up(&self) {
        let mut traffic = self.traffic.lock().unwrap();
        traffic.withhold_after = None;
        traffic.waiting.drain(..).for_each(|client| _ = client.shutdown(Shutdown::Both));
    }
}

/// Copies one direction in a thread, for as long as `passes` agrees.
fn pump(
    from: &TcpStream,
    to: &TcpStream,
    traffic: &Arc<Mutex<Traffic>>,
    passes: fn(&mut Traffic, &[u8], &TcpStream) -> bool,
) {
    let (mut from, mut to, traffic) = (from.try_clone().unwrap(), to.try_clone().unwrap(), traffic.clone());
    thread::spawn(move || {
        let mut buffer = [0; 16_384];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if !passes(&mut traffic.lock().unwrap(), &buffer[..length], &to) || to.write_all(&buffer[..length]).is_err()
            {
                return;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
