//! A received message as clean text and files.

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mail_parser::{Addr, Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::compose::Attachment;

/// How many levels of forwarded messages are shown as text. Deeper ones are still there as files.
const MAX_FORWARDS: usize = 3;

/// The headers that [`summary`] and a reply need, as a section to fetch.
pub const HEADERS: &str = "HEADER.FIELDS (DATE FROM TO CC REPLY-TO SUBJECT MESSAGE-ID IN-REPLY-TO REFERENCES \
                           CONTENT-TYPE LIST-UNSUBSCRIBE AUTO-SUBMITTED)";

#[derive(Default)]
pub struct Letter {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

pub fn parse_headers(raw: &[u8]) -> Option<Message<'_>> {
    MessageParser::default().parse_headers(raw)
}

/// One line about a message, from its headers and flags. A message from `own_address` shows whom it went to.
pub fn summary(raw: &[u8], flags: &[String], own_address: &str, zone: &TimeZone) -> String {
    let Some(message) = parse_headers(raw) else { return "(no headers)".into() };
    let party = match message.from().is_some_and(|from| from.contains(own_address)) {
        true => format!("to {}", people(message.to())),
        false => people(message.from()),
    };
    let flagged = |name: &str| flags.iter().any(|flag| flag.eq_ignore_ascii_case(name));
    let automatic = message.header_raw("Auto-Submitted").is_some_and(|how| how.trim() != "no");
    let marks = [
        (!flagged("\\Seen"), " [unread]"),
        (flagged("\\Flagged"), " [flagged]"),
        (flagged("\\Answered"), " [answered]"),
        (message.is_content_type("multipart", "mixed"), " [attachments]"),
        (message.header_raw("List-Unsubscribe").is_some(), " [list]"),
        (automatic || message.is_content_type("multipart", "report"), " [automatic]"),
    ];
    let marks: String = marks.iter().filter(|(has, _)| *has).map(|(_, mark)| *mark).collect();
    let subject = anyy_text::one_line(message.subject().unwrap_or("(no subject)"), 200);
    format!("{} | {} | {subject}{marks}", date(&message, zone), anyy_text::one_line(&party, 120))
}

pub fn read(raw: &[u8], zone: &TimeZone) -> Result<Letter> {
    let message = MessageParser::default().parse(raw).context("the message is empty")?;
    let mut letter = Letter::default();
    letter.add(&message, zone, 0);
    letter.text.truncate(letter.text.trim_end().len());
    Ok(letter)
}

impl Letter {
    fn add(&mut self, message: &Message, zone: &TimeZone, depth: usize) {
        for (name, value) in [
            ("From", people(message.from())),
            ("Reply-To", people(message.reply_to().filter(|reply_to| Some(*reply_to) != message.from()))),
            ("To", people(message.to())),
            ("Cc", people(message.cc())),
            ("Bcc", people(message.bcc())),
            ("Date", date(message, zone)),
            ("Subject", message.subject().unwrap_or_default().to_owned()),
        ] {
            if !value.is_empty() {
                self.text += &format!("{name}: {}\n", anyy_text::one_line(&value, 2000));
            }
        }
        let body = |parts: &[u32]| -> Vec<String> {
            parts.iter().filter_map(|id| text_of(message, message.part(*id)?)).filter(|text| !text.is_empty()).collect()
        };
        // Some senders leave the plain alternative empty.
        let plain = body(&message.text_body);
        for text in if plain.is_empty() { body(&message.html_body) } else { plain } {
            self.text += &format!("\n{text}\n");
        }
        for part in message.attachments() {
            match part.message() {
                Some(inner) if depth < MAX_FORWARDS => {
                    self.text += "\n--- Attached message ---\n";
                    self.add(inner, zone, depth + 1);
                }
                // The part of a bounce that says why.
                _ if part.is_content_type("message", "delivery-status") => {
                    self.text += &format!("\n{}\n", tidy(&anyy_text::decode(part.contents())));
                }
                _ => self.attachments.push(attachment(message, part, self.attachments.len() + 1)),
            }
        }
    }
}

fn text_of(message: &Message, part: &MessagePart) -> Option<String> {
    let parameter = |name, value: &str| part.content_type()?.attribute(name).filter(|v| v.eq_ignore_ascii_case(value));
    // Some senders label UTF-8 as ASCII.
    let utf8 = parameter("charset", "us-ascii").and_then(|_| String::from_utf8(undecoded(message, part)?).ok());
    let text = utf8.as_deref().or(part.text_contents())?;
    Some(tidy(&match &part.body {
        PartType::Html(_) => anyy_web::html_to_markdown(text, None)
            .unwrap_or_else(|error| format!("(This part cannot be shown: {error})")),
        PartType::Text(_) if parameter("format", "flowed").is_some() => {
            unflow(text, parameter("delsp", "yes").is_some())
        }
        PartType::Text(_) => text.to_string(),
        _ => return None,
    }))
}

/// Joins the lines that the sender wrapped and marked with a trailing space (RFC 3676).
fn unflow(text: &str, delete_space: bool) -> String {
    let mut joined = String::new();
    let mut continued = None;
    for line in text.lines() {
        let content = line.trim_start_matches('>');
        let depth = line.len() - content.len();
        let content = content.strip_prefix(' ').unwrap_or(content);
        if continued != Some(depth) {
            joined += &format!("\n{}{}", ">".repeat(depth), if depth > 0 { " " } else { "" });
        }
        let wrapped = content.strip_suffix(' ').filter(|_| content != "-- ");
        joined += wrapped.filter(|_| delete_space).unwrap_or(content);
        continued = wrapped.map(|_| depth);
    }
    joined
}

/// Drops trailing space, runs of blank lines, and the invisible filler that newsletters pad their previews with.
fn tidy(text: &str) -> String {
    let filler =
        |c: char| c.is_whitespace() || matches!(c, '\u{ad}' | '\u{34f}' | '\u{200b}' | '\u{200c}' | '\u{feff}');
    let mut lines: Vec<&str> = text.lines().map(|line| line.trim_end_matches(filler)).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n").trim_matches('\n').to_owned()
}

fn attachment(message: &Message, part: &MessagePart, number: usize) -> Attachment {
    let media_type = part.content_type().and_then(|kind| Some(format!("{}/{}", kind.ctype(), kind.subtype()?)));
    let media_type = media_type.unwrap_or_else(|| "application/octet-stream".into()).to_ascii_lowercase();
    let extension = match media_type.rsplit('/').next().unwrap_or_default() {
        "calendar" => "ics",
        "rfc822" => "eml",
        "plain" => "txt",
        subtype if subtype.chars().all(|c| c.is_ascii_alphanumeric()) => subtype,
        _ => "bin",
    };
    let name = part.attachment_name().and_then(|name| name.rsplit(['/', '\\']).next()).filter(|name| !name.is_empty());
    let name = name.map_or_else(|| format!("attachment-{number}.{extension}"), |name| anyy_text::one_line(name, 200));
    // The parser turns text parts into UTF-8, which damages a file that names no character set and is not UTF-8.
    let named_charset = part.content_type().is_some_and(|kind| kind.has_attribute("charset"));
    let bytes = if part.is_text() && !named_charset { undecoded(message, part) } else { None };
    let bytes = bytes.unwrap_or_else(|| part.contents().to_vec());
    let is_uuencoded = part.content_transfer_encoding().is_some_and(|how| how.to_ascii_lowercase().contains("uue"));
    Attachment { name, media_type, bytes: if is_uuencoded { uudecode(&bytes) } else { bytes }, origin: None }
}

/// The parser does not know this encoding of old mail programs. Each line starts with the number of its bytes.
fn uudecode(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
    let lines = lines.skip_while(|line| !line.starts_with(b"begin ")).skip(1).take_while(|line| *line != b"end");
    let decode = |line: &[u8]| -> Vec<u8> {
        let six = |at: usize| line.get(at).map_or(0, |byte| u32::from(byte.wrapping_sub(b' ') & 63));
        let groups = (1..).step_by(4).map(|at| (at..at + 4).fold(0, |bits, at| bits << 6 | six(at)));
        groups.flat_map(|bits| bits.to_be_bytes().into_iter().skip(1)).take(six(0) as usize).collect()
    };
    lines.flat_map(decode).collect()
}

fn undecoded(message: &Message, part: &MessagePart) -> Option<Vec<u8>> {
    let raw = message.raw_message.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        mail_parser::Encoding::None => Some(raw.to_vec()),
        mail_parser::Encoding::Base64 => mail_parser::decoders::base64::base64_decode(raw),
        mail_parser::Encoding::QuotedPrintable => mail_parser::decoders::quoted_printable::quoted_printable_decode(raw),
    }
}

fn people(address: Option<&Address>) -> String {
    let person = |person: &Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) if name != address => format!("{name} <{address}>"),
        (name, address) => address.or(name).unwrap_or_default().to_owned(),
    };
    address.into_iter().flat_map(Address::iter).map(person).collect::<Vec<_>>().join(", ")
}

fn date(message: &Message, zone: &TimeZone) -> String {
    let instant =
        message.date().filter(|date| date.is_valid()).and_then(|d| Timestamp::from_second(d.to_timestamp()).ok());
    instant.map(|instant| zone.to_datetime(instant).strftime("%Y-%m-%d %H:%M").to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letter(raw: &[u8]) -> Letter {
        read(raw, &TimeZone::UTC).unwrap()
    }

    #[test]
    fn mislabelled_text_and_uuencoded_files_are_decoded() {
        assert_eq!(letter("Content-Type: text/plain; charset=US-ASCII\n\nEnvoyé".as_bytes()).text.trim(), "Envoyé");
        let raw =
            b"Content-Type: image/png\nContent-Transfer-Encoding: x-uuencode\n\nbegin 600 a\r\n$0V%T<P``\r\n`\nend\n";
        assert_eq!(letter(raw).attachments[0].bytes, b"Cats");
    }

    #[test]
    fn wrapped_lines_are_joined_within_each_level_of_quoting() {
        let raw = b"Content-Type: text/plain; format=flowed\r\n\r\n> one \r\n> two \r\nthree \r\nfour\r\n-- \r\nme\r\n";
        assert_eq!(letter(raw).text.trim(), "> one two\nthree four\n--\nme");
    }

    #[test]
    fn a_text_file_keeps_its_bytes_and_loses_its_folders() {
        let raw = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nhi\r\n--b\r\nContent-Type: text/csv\r\n\
                    Content-Disposition: attachment; filename=\"../../a.csv\"\r\nContent-Transfer-Encoding: base64\r\n\r\n\
                    Y2Fm6Q==\r\n--b--\r\n";
        let file = &letter(raw).attachments[0];
        assert_eq!((file.name.as_str(), file.bytes.as_slice()), ("a.csv", &b"caf\xe9"[..]));
    }
}
