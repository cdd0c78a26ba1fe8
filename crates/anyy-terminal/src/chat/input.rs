//! Keys from a terminal, or lines from a pipe.

use std::io;

use crossterm::event::{Event, EventStream, KeyEvent, KeyEventKind};
use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader, Split, Stdin};

pub enum Input {
    Terminal(EventStream),
    Pipe(Split<BufReader<Stdin>>),
}

pub enum Typed {
    Key(KeyEvent),
    Paste(String),
    Resize,
    Line(String),
    End,
}

impl Input {
    pub fn open(is_live: bool) -> Self {
        match is_live {
            true => Self::Terminal(EventStream::new()),
            false => Self::Pipe(BufReader::new(tokio::io::stdin()).split(b'\n')),
        }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Typed> {
        match self {
            Self::Pipe(lines) => {
                let line = lines.next_segment().await?;
                Ok(line.map_or(Typed::End, |line| Typed::Line(anyy_text::decode(&line).into_owned())))
            }
            Self::Terminal(events) => loop {
                match events.next().await.transpose()? {
                    Some(Event::Key(key)) if key.kind != KeyEventKind::Release => return Ok(Typed::Key(key)),
                    Some(Event::Paste(text)) => return Ok(Typed::Paste(text)),
                    Some(Event::Resize(..)) => return Ok(Typed::Resize),
                    Some(_) => {}
                    None => return Ok(Typed::End),
                }
            },
        }
    }
}
