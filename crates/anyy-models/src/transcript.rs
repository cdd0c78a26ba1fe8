//! A session's history, with what has been learned from sending it.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use bytes::Bytes;

use crate::body::Body;
use crate::{Endpoint, Message, Request};

/// About what providers charge for an image of the size that Anyy sends.
const IMAGE_TOKENS: u64 = 1_500;
/// Role markers and the like.
const MESSAGE_TOKENS: u64 = 4;

/// An append-only history. It keeps the last request's bytes, so the next one costs only its new messages.
#[derive(Default)]
pub struct Transcript {
    messages: Vec<Message>,
    /// The estimate for all messages.
    estimated: u64,
    /// The provider's count of the last request, plus the estimate for later messages.
    tokens: u64,
    body: Option<Body>,
    withheld: HashMap<String, Withheld>,
    warned_of_truncation: bool,
    /// Models that failed, and when to try them again.
    pub(crate) resting: HashMap<String, Instant>,
}

/// What one model has refused to take.
#[derive(Default)]
pub(crate) struct Withheld {
    /// Messages before this index go without their provider data.
    pub opaque_before: usize,
    /// Indexes of messages whose images are replaced by a note.
    pub images: HashSet<usize>,
}

impl Transcript {
    /// An empty history.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        let tokens = message.estimated_tokens();
        self.estimated += tokens;
        self.tokens = self.tokens.saturating_add(tokens);
        self.messages.push(message);
    }

    /// All messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// About how large the next request is. After the first reply, this includes the system text and the tools.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The bytes of the next request.
    pub(crate) fn encode(&mut self, endpoint: &Endpoint, request: &Request, warnings: &mut Vec<String>) -> Bytes {
        let body = match self.body.take() {
            Some(body) if body.is_for(endpoint, request) => body,
            _ => Body::new(endpoint, request, warnings),
        };
        let withheld = self.withheld.entry(endpoint.label()).or_default();
        self.body.insert(body).extend(&self.messages, withheld, warnings)
    }

    /// Takes the provider's count of the request just sent. Returns a warning, once, if the server seems to have
    /// dropped much of it.
    pub(crate) fn measured(&mut self, endpoint: &Endpoint, reported: u64) -> Option<String> {
        let sent = self.estimated + self.body.as_ref().map_or(0, Body::prompt_tokens);
        // Hosted services refuse what does not fit. And no window is under 1,000 tokens, so a lower count has
        // some other cause.
        let truncated = reported >= 1_000 && reported < sent / 2 && endpoint.is_local();
        self.tokens = if reported == 0 || truncated { sent } else { reported };
        (truncated && !std::mem::replace(&mut self.warned_of_truncation, true)).then(|| {
            format!(
                "The server read {reported} tokens of about {sent} sent, so the model may have missed instructions and \
                 tools. Raise the server's context window, or set model.context_tokens to its real size."
            )
        })
    }

    /// Stops sending `model` the provider data stored so far. False if there is none to drop.
    pub(crate) fn withhold_opaque(&mut self, model: &str) -> bool {
        let withheld = self.withheld.entry(model.into()).or_default();
        let any = self.messages[withheld.opaque_before..].iter().any(|message| {
            matches!(message, Message::Assistant(said) if said.opaque.as_ref().is_some_and(|data| data.model == model))
        });
        withheld.opaque_before = self.messages.len();
        self.body = None;
        any
    }

    /// Stops sending `model` the images that it has not yet accepted or, if there are none, all images so far.
    /// False if none is left to drop.
    pub(crate) fn withhold_images(&mut self, model: &str) -> bool {
        let withheld = self.withheld.entry(model.into()).or_default();
        let last_reply = self.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        self.body = None;
        [last_reply.unwrap_or(0), 0].into_iter().any(|from| {
            let before = withheld.images.len();
            withheld.images.extend((from..self.messages.len()).filter(|&at| !self.messages[at].images().is_empty()));
            withheld.images.len() > before
        })
    }
}

impl Message {
    /// About how much of the context it takes.
    pub fn estimated_tokens(&self) -> u64 {
        let calls = if let Self::Assistant(said) = self { said.calls.as_slice() } else { &[] };
        let calls: u64 = calls
            .iter()
            .filter(|call| !call.cut_off)
            .map(|call| MESSAGE_TOKENS + estimate_tokens(&call.arguments))
            .sum();
        MESSAGE_TOKENS + estimate_tokens(self.text()) + IMAGE_TOKENS * self.images().len() as u64 + calls
    }
}

impl From<Vec<Message>> for Transcript {
    fn from(messages: Vec<Message>) -> Self {
        let mut transcript = Self::new();
        messages.into_iter().for_each(|message| transcript.push(message));
        transcript
    }
}

/// A rough count without a tokenizer: four ASCII characters to a token, and three bytes of anything else, which is
/// one Chinese character.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii.div_ceil(4) + (text.len() - ascii).div_ceil(3)) as u64
}
