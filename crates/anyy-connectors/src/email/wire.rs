//! An IMAP connection (RFC 3501): commands out, parsed responses in, and every refusal an error.
//!
//! async-imap does not serve here: it reports a refused search as one without matches, and cannot send the counted
//! strings that a search for anything but ASCII needs.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use imap_proto::Response;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

/// The most that the server may send in answer to one command.
pub const MAX_ANSWER_BYTES: usize = 80_000_000;
/// Servers without a search index are silent while they read through a folder.
const SILENCE: Duration = Duration::from_secs(100);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub struct Wire {
    stream: BufReader<Box<dyn Stream>>,
    commands: u32,
}

/// A command, cut where it has to wait for the server's go-ahead.
pub struct Command {
    pieces: Vec<Vec<u8>>,
}

/// The server said no, in these words.
#[derive(Debug, thiserror::Error)]
#[error("the mail server said: {0}")]
pub struct Refused(pub String);

impl Command {
    pub fn new(words: &str) -> Self {
        Self { pieces: vec![words.into()] }
    }

    /// Adds words of the protocol itself. Text from anyone else goes through [`Self::text`].
    pub fn words(mut self, words: &str) -> Self {
        self.pieces.last_mut().into_iter().for_each(|piece| piece.extend([b" ", words.as_bytes()].concat()));
        self
    }

    /// Adds a string: in quotes if it is plain ASCII, and otherwise counted, so that nothing in it can end it.
    pub fn text(self, text: &str) -> Self {
        match text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            true => self.words(&format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))),
            false => self.literal(text.as_bytes()),
        }
    }

    pub fn literal(self, bytes: &[u8]) -> Self {
        self.words(&format!("{{{}}}", bytes.len())).then(bytes)
    }

    /// Adds what to send once the server asks for more.
    pub fn then(mut self, bytes: &[u8]) -> Self {
        self.pieces.push(bytes.into());
        self
    }

    pub fn followed_by(self, other: &Self) -> Self {
        let mut joined = self.words("");
        joined.pieces.last_mut().into_iter().for_each(|piece| piece.extend(&other.pieces[0]));
        joined.pieces.extend(other.pieces.iter().skip(1).cloned());
        joined
    }
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream: BufReader::with_capacity(32 * 1024, stream), commands: 0 }
    }

    /// The connection, for TLS to take over. Anything sent ahead of the handshake is dropped unread.
    pub fn into_stream(self) -> Box<dyn Stream> {
        self.stream.into_inner()
    }

    pub async fn greeting(&mut self) -> Result<()> {
        let line = self.read(4096).await?;
        let line = String::from_utf8_lossy(&line);
        ensure!(line.to_ascii_uppercase().starts_with("* OK"), "it greeted with `{}`", anyy_text::one_line(&line, 200));
        Ok(())
    }

    /// Runs a command to its end. Responses that cannot be parsed are extensions that were not asked for.
    pub async fn run(&mut self, command: Command) -> Result<Vec<Response<'static>>> {
        self.commands += 1;
        let tag = format!("a{} ", self.commands);
        let mut pieces = command.pieces.into_iter();
        self.send(&[tag.as_bytes(), &pieces.next().unwrap_or_default()].concat()).await?;
        let (mut responses, mut allowance) = (Vec::new(), MAX_ANSWER_BYTES);
        loop {
            let line = self.read(allowance).await?;
            allowance -= line.len();
            if let Some(status) = line.strip_prefix(tag.as_bytes()) {
                let status = String::from_utf8_lossy(status);
                return match status.to_ascii_uppercase().starts_with("OK") {
                    true => Ok(responses),
                    false => Err(Refused(anyy_text::one_line(&status, 300)).into()),
                };
            } else if line.starts_with(b"+") {
                // A failed XOAUTH2 login asks once more, and gives its verdict after an empty line.
                self.send(&pieces.next().unwrap_or_default()).await?;
            } else if let Ok((_, response)) = Response::parse(&line) {
                responses.push(response.into_owned());
            }
        }
    }

    async fn send(&mut self, line: &[u8]) -> Result<()> {
        self.stream.write_all(&[line, b"\r\n"].concat()).await?;
        Ok(self.stream.flush().await?)
    }

    /// One response: a line, and with it each counted string that a line announces at its end.
    async fn read(&mut self, limit: usize) -> Result<Vec<u8>> {
        let too_much = || format!("the mail server sent more than {}", anyy_text::byte_size(limit as u64));
        let mut response = Vec::new();
        loop {
            let start = response.len();
            let mut rest = (&mut self.stream).take((limit - start) as u64);
            timeout(SILENCE, rest.read_until(b'\n', &mut response))
                .await
                .context("the mail server stopped answering")??;
            if !response[start..].ends_with(b"\n") {
                ensure!(response.len() < limit, too_much());
                bail!("the mail server closed the connection");
            }
            let Some(length) = announced(&response[start..]) else { return Ok(response) };
            ensure!(length < limit - response.len(), too_much());
            (&mut self.stream).take(length as u64).read_to_end(&mut response).await?;
        }
    }
}

/// The `n` of a line that ends in `{n}`.
fn announced(line: &[u8]) -> Option<usize> {
    let digits = line.trim_ascii_end().strip_suffix(b"}")?.rsplit(|byte| *byte == b'{').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}
