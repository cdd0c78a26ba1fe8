//! An outgoing message: what the user is shown, and the MIME that is made from exactly that.

use anyhow::{Context, Result, ensure};
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Body, Mailbox, MultiPart, SinglePart};
use serde::{Deserialize, Serialize};

/// What the large providers accept, once base64 has added its third.
pub const MAX_ATTACHED_BYTES: u64 = 25_000_000;
const MAX_RECIPIENTS: usize = 100;
/// How many earlier messages of a thread a reply names.
const MAX_REFERENCES: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    pub media_type: String,
    #[serde(with = "as_base64")]
    pub bytes: Vec<u8>,
    /// The file that it was read from, with links resolved: a name alone could hide what is being sent.
    pub origin: Option<String>,
}

/// Everything in a message but the time of sending. It is stored with the approval.
#[derive(Default, Serialize, Deserialize)]
pub struct Draft {
    pub message_id: String,
    pub from: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    pub subject: String,
    pub body: String,
    pub attachments: Vec<Attachment>,
    /// The thread's message ids, ending with the one that this answers.
    pub references: Vec<String>,
}

pub fn mailbox(text: &str) -> Result<Mailbox> {
    let mailbox = text.trim().parse().ok().filter(|_| !text.trim().contains(char::is_control));
    mailbox.with_context(|| format!("{text:?} is not one address such as a@example.com or Name <a@example.com>"))
}

impl Draft {
    /// Makes this a reply. The recipients and subject that are already set stay.
    pub fn answer(&mut self, original: &mail_parser::Message, to_all: bool) -> Result<()> {
        let own = mailbox(&self.from)?.email.to_string();
        let others = |address: Option<&mail_parser::Address>| -> Vec<String> {
            let person = |person: &mail_parser::Addr| {
                let address = person.address().filter(|address| !address.eq_ignore_ascii_case(&own))?;
                let name = person.name().map(|name| anyy_text::one_line(&name.replace(char::is_control, " "), 100));
                Some(Mailbox::new(name, address.parse().ok()?).to_string())
            };
            address.into_iter().flat_map(mail_parser::Address::iter).filter_map(person).collect()
        };
        if self.to.is_empty() {
            // An answer to one's own message goes to whom that went to.
            let own_message = original.from().is_some_and(|from| from.contains(&own));
            self.to = others(if own_message { original.to() } else { original.reply_to().or(original.from()) });
        }
        if to_all {
            self.cc.extend([others(original.to()), others(original.cc())].concat());
        }
        if self.subject.is_empty() {
            let subject = anyy_text::one_line(original.subject().unwrap_or_default(), 500);
            let marked = anyy_text::head(&subject, 3).eq_ignore_ascii_case("re:");
            self.subject = if marked { subject } else { format!("Re: {subject}") };
        }
        let earlier =
            original.references().as_text_list().or(original.in_reply_to().as_text_list()).unwrap_or_default();
        let ids = earlier.iter().map(AsRef::as_ref).chain(original.message_id());
        let usable = |id: &&str| id.len() < 900 && id.bytes().all(|byte| byte.is_ascii_graphic());
        self.references = ids.filter(usable).map(|id| format!("<{id}>")).collect();
        if self.references.len() > MAX_REFERENCES {
            self.references.drain(1..=self.references.len() - MAX_REFERENCES);
        }
        Ok(())
    }

    /// Checks the draft and writes each recipient once, in the form that will be sent.
    pub fn settle(&mut self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for list in [&mut self.to, &mut self.cc, &mut self.bcc] {
            let mut people = list.iter().map(|text| mailbox(text)).collect::<Result<Vec<_>>>()?;
            people.retain(|person| seen.insert(person.email.to_string().to_lowercase()));
            *list = people.iter().map(ToString::to_string).collect();
        }
        ensure!(!seen.is_empty(), "the message has no recipient: give `to`");
        ensure!(seen.len() <= MAX_RECIPIENTS, "{} recipients are more than the limit of {MAX_RECIPIENTS}", seen.len());
        ensure!(!self.subject.contains(char::is_control), "`subject` must be one line");
        self.mime(false).map(drop)
    }

    pub fn recipients(&self) -> Vec<&str> {
        [&self.to, &self.cc, &self.bcc].into_iter().flatten().map(String::as_str).collect()
    }

    /// The whole message as labelled facts, for the person who approves it.
    pub fn details(&self) -> Vec<(String, String)> {
        let mut details = vec![("From", self.from.clone())];
        for (label, people) in [("To", &self.to), ("Cc", &self.cc), ("Bcc", &self.bcc)] {
            details.extend((!people.is_empty()).then(|| (label, people.join(", "))));
        }
        details.push(("Subject", self.subject.clone()));
        details.extend(self.references.last().map(|id| ("In reply to", id.clone())));
        for Attachment { name, bytes, origin, .. } in &self.attachments {
            let origin = origin.as_ref().map(|path| format!(", from {path}")).unwrap_or_default();
            details.push(("Attachment", format!("{name} ({}){origin}", anyy_text::byte_size(bytes.len() as u64))));
        }
        details.push(("Body", self.body.clone()));
        details.into_iter().map(|(label, value)| (label.to_owned(), value)).collect()
    }

    /// The message itself. Only the sender's own copy names the blind recipients.
    pub fn mime(&self, own_copy: bool) -> Result<lettre::Message> {
        let mut builder = lettre::Message::builder().from(mailbox(&self.from)?).subject(&self.subject);
        builder = builder.message_id(Some(self.message_id.clone()));
        builder = self.to.iter().try_fold(builder, |builder, text| mailbox(text).map(|to| builder.to(to)))?;
        builder = self.cc.iter().try_fold(builder, |builder, text| mailbox(text).map(|cc| builder.cc(cc)))?;
        builder = self.bcc.iter().try_fold(builder, |builder, text| mailbox(text).map(|bcc| builder.bcc(bcc)))?;
        if own_copy {
            builder = builder.keep_bcc();
        }
        if let Some(parent) = self.references.last() {
            builder = builder.in_reply_to(parent.clone()).references(self.references.join(" "));
        }
        let text = SinglePart::plain(self.body.clone());
        if self.attachments.is_empty() {
            return Ok(builder.singlepart(text)?);
        }
        let mut parts = MultiPart::mixed().singlepart(text);
        for file in &self.attachments {
            // Base64 keeps a file's line ends, but may not wrap a part that is itself MIME.
            let body = Body::new_with_encoding(file.bytes.clone(), ContentTransferEncoding::Base64);
            let body = body.ok().context("an attachment cannot be encoded")?;
            let nested = file.media_type.starts_with("message/") || file.media_type.starts_with("multipart/");
            let media_type = ContentType::parse(&file.media_type).ok().filter(|_| !nested);
            let media_type = media_type.map_or_else(|| ContentType::parse("application/octet-stream"), Ok)?;
            parts = parts.singlepart(lettre::message::Attachment::new(file.name.clone()).body(body, media_type));
        }
        Ok(builder.multipart(parts)?)
    }
}

mod as_base64 {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use mail_parser::{MessageParser, MimeHeaders};

    use super::*;

    fn draft() -> Draft {
        let (from, to) = ("me@example.com".into(), vec!["you@example.com".into()]);
        Draft { message_id: "<1@example.com>".into(), from, to, ..Draft::default() }
    }

    #[test]
    fn what_is_sent_reads_back_as_what_was_shown() {
        let mut rng = fastrand::Rng::with_seed(5);
        let words = ["plain", "Grüße", "会议", "🙂", "Bcc: x@example.com", "\"quoted\"", "a=b;", "."];
        for _ in 0..100 {
            let mut text =
                |joiner| (0..rng.usize(1..30)).filter_map(|_| rng.choice(words)).collect::<Vec<_>>().join(joiner);
            let (subject, body, name) = (text(" "), text("\n"), anyy_text::head(&text("_"), 60).to_owned());
            let bytes: Vec<u8> = (0..rng.usize(1..200)).map(|_| rng.u8(..)).collect();
            let attachments = vec![Attachment { name, media_type: "application/pdf".into(), bytes, origin: None }];
            let draft = Draft { subject, body, attachments, ..draft() };
            let raw = draft.mime(false).unwrap().formatted();
            let read = MessageParser::default().parse(&raw).unwrap();
            assert_eq!(read.subject(), Some(draft.subject.as_str()));
            assert_eq!(read.body_text(0).unwrap().replace("\r\n", "\n"), draft.body);
            assert_eq!(read.attachment(0).unwrap().attachment_name(), Some(draft.attachments[0].name.as_str()));
            assert_eq!(read.attachment(0).unwrap().contents(), draft.attachments[0].bytes);
            assert!(read.bcc().is_none());
        }
    }

    #[test]
    fn a_line_break_cannot_add_a_header() {
        assert!(Draft { subject: "Hi\r\nBcc: x@example.com".into(), ..draft() }.settle().is_err());
        assert!(Draft { to: vec!["a@example.com\r\nBcc: x@example.com".into()], ..draft() }.settle().is_err());
    }

    #[test]
    fn a_reply_to_all_names_everyone_else_once() {
        let raw = "From: A <a@example.com>\nReply-To: \"Desk, \\\"Front\\\" ü\" <desk@example.com>\nSubject: RE: x\n\
                   To: ME@example.com, b@example.com\nCc: DESK@example.com\nMessage-ID: <3@x>\nReferences: <1@x> <2@x>\n\n";
        let mut reply = Draft { to: Vec::new(), ..draft() };
        reply.answer(&MessageParser::default().parse(raw).unwrap(), true).unwrap();
        reply.settle().unwrap();
        assert_eq!(reply.recipients(), ["\"Desk, \\\"Front\\\" ü\" <desk@example.com>", "b@example.com"]);
        assert_eq!((reply.subject.as_str(), reply.references.join("")), ("RE: x", "<1@x><2@x><3@x>".into()));
    }
}
