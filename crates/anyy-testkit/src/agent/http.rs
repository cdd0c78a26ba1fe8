//! The gateway's RPC over plain HTTP, without a command in between.

use std::io::{self, Read, Write};
use std::net::TcpStream;

/// The status and body of a POST to `/rpc`.
pub fn post_rpc(address: &str, token: &str, body: &str) -> io::Result<(u16, String)> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(super::PATIENCE))?;
    let head = format!("POST /rpc HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nConnection: close");
    socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    let mut reply = String::new();
    socket.read_to_string(&mut reply)?;
    let parsed = || Some((reply.split(' ').nth(1)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.to_owned()));
    parsed().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
