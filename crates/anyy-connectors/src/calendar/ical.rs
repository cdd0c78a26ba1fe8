//! iCalendar text (RFC 5545) as a tree that keeps every property as it was written, so that an edit changes only
//! what it names.

use anyhow::{Result, bail, ensure};

/// Real files nest three deep.
const MAX_DEPTH: usize = 16;
const MAX_LINE_BYTES: usize = 75;

/// One content line. Parameters and value stay in their escaped form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: String,
    pub params: Vec<(String, String)>,
    pub value: String,
}

/// Everything between `BEGIN:NAME` and `END:NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    pub properties: Vec<Property>,
    pub children: Vec<Component>,
}

impl Property {
    /// A property whose value needs no escaping.
    pub fn new(name: &str, value: impl Into<String>) -> Self {
        Self { name: name.into(), params: Vec::new(), value: value.into() }
    }

    /// A property that holds free text.
    pub fn from_text(name: &str, text: &str) -> Self {
        let mut value = String::with_capacity(text.len());
        for c in text.chars() {
            match c {
                '\\' | ';' | ',' => value.extend(['\\', c]),
                '\n' => value.push_str("\\n"),
                c if c.is_control() && c != '\t' => {}
                c => value.push(c),
            }
        }
        Self::new(name, value)
    }

    /// Adds a parameter, in quotes if it needs them.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        let value: String = value.chars().filter(|c| *c != '"' && !c.is_control()).collect();
        let quote = if value.contains([':', ';', ',']) { "\"" } else { "" };
        self.params.push((name.into(), format!("{quote}{value}{quote}")));
        self
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim_matches('"'))
    }

    /// The value with its escapes undone.
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.value.len());
        let mut chars = self.value.chars();
        while let Some(c) = chars.next() {
            match (c == '\\').then(|| chars.next()).flatten() {
                None => text.push(c),
                Some('n' | 'N') => text.push('\n'),
                Some(escaped @ ('\\' | ';' | ',' | ':' | '"')) => text.push(escaped),
                Some(other) => text.extend(['\\', other]),
            }
        }
        text
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = vec![String::new()];
        let mut quoted = false;
        let mut chars = line.chars();
        loop {
            match chars.next()? {
                ':' if !quoted => break,
                ';' if !quoted => fields.push(String::new()),
                c => {
                    quoted ^= c == '"';
                    fields.last_mut()?.push(c);
                }
            }
        }
        let name = fields.remove(0).trim_end().to_ascii_uppercase();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return None;
        }
        let params = fields.iter().filter_map(|field| field.split_once('='));
        let params = params.map(|(key, value)| (key.trim().to_ascii_uppercase(), value.to_owned())).collect();
        Some(Self { name, params, value: chars.as_str().to_owned() })
    }

    fn write(&self, out: &mut String) {
        let params: String = self.params.iter().map(|(key, value)| format!(";{key}={value}")).collect();
        let mut width = 0;
        for c in format!("{}{params}:{}", self.name, self.value).chars() {
            if width + c.len_utf8() > MAX_LINE_BYTES {
                out.push_str("\r\n ");
                width = 1;
            }
            out.push(c);
            width += c.len_utf8();
        }
        out.push_str("\r\n");
    }
}

impl Component {
    pub fn new(name: &str, properties: Vec<Property>) -> Self {
        Self { name: name.into(), properties, children: Vec::new() }
    }

    /// Reads a calendar. Several calendars in one file are merged into the first.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let unfolded = unfold(bytes);
        let mut open: Vec<Component> = Vec::new();
        let mut calendar: Option<Component> = None;
        for line in anyy_text::decode(&unfolded).split(['\r', '\n']).filter(|line| !line.trim().is_empty()) {
            let Some(property) = Property::parse(line) else {
                // Some exporters break a description's lines without escaping them.
                if let Some(previous) = open.last_mut().and_then(|parent| parent.properties.last_mut())
                    && matches!(previous.name.as_str(), "SUMMARY" | "DESCRIPTION" | "LOCATION")
                {
                    previous.value.extend(["\\n", line]);
                }
                continue;
            };
            match property.name.as_str() {
                "BEGIN" => {
                    ensure!(open.len() < MAX_DEPTH, "the calendar nests deeper than {MAX_DEPTH} levels");
                    open.push(Self::new(&property.value.trim().to_ascii_uppercase(), Vec::new()));
                }
                "END" => match (open.pop(), open.last_mut(), &mut calendar) {
                    (Some(done), Some(parent), _) => parent.children.push(done),
                    (Some(done), None, Some(first)) => first.children.extend(done.children),
                    (Some(done), None, None) if done.name == "VCALENDAR" => calendar = Some(done),
                    _ => {}
                },
                _ => open.last_mut().into_iter().for_each(|parent| parent.properties.push(property.clone())),
            }
        }
        match (open.last(), calendar) {
            (Some(cut), _) => bail!("the calendar is cut off: END:{} is missing", cut.name),
            (None, None) => bail!("this is not iCalendar data: BEGIN:VCALENDAR is missing"),
            (None, Some(calendar)) => Ok(calendar),
        }
    }

    /// The component as iCalendar text.
    pub fn write(&self) -> String {
        let mut out = String::new();
        Property::new("BEGIN", &self.name).write(&mut out);
        self.properties.iter().for_each(|property| property.write(&mut out));
        out.extend(self.children.iter().map(Self::write));
        Property::new("END", &self.name).write(&mut out);
        out
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    /// The unescaped text of a property, or nothing if it is absent.
    pub fn text(&self, name: &str) -> String {
        self.get(name).map(Property::text).unwrap_or_default()
    }

    /// Whether a property has this keyword as its value.
    pub fn is(&self, name: &str, keyword: &str) -> bool {
        self.get(name).is_some_and(|property| property.value.trim().eq_ignore_ascii_case(keyword))
    }

    /// Replaces the property of the same name where it stands, or adds it.
    pub fn set(&mut self, property: Property) {
        let place = self.properties.iter().position(|old| old.name == property.name);
        self.remove(&property.name);
        self.properties.insert(place.unwrap_or(self.properties.len()), property);
    }

    pub fn remove(&mut self, name: &str) {
        self.properties.retain(|property| property.name != name);
    }
}

/// Joins folded lines. This works on bytes because a fold may fall inside a character.
fn unfold(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if matches!(byte, b' ' | b'\t') && matches!(out.last(), Some(b'\r' | b'\n')) {
            while out.pop_if(|last| matches!(last, b'\r' | b'\n')).is_some() {}
        } else {
            out.push(byte);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_writing_and_reading() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces = ["a", " ", "\t", "\\", "n", ";", ",", ":", "\"", "\n", "会", "🙂", "\nEND:VCALENDAR\n"];
        for _ in 0..300 {
            let text: String = (0..rng.usize(..120)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let calendar = Component::new("VCALENDAR", vec![Property::from_text("SUMMARY", &text).with("X-A", "b:c")]);
            let written = calendar.write();
            assert!(written.split("\r\n").all(|line| line.len() <= MAX_LINE_BYTES));
            let read = Component::parse(written.as_bytes()).unwrap();
            assert_eq!(read, calendar);
            assert_eq!(read.text("SUMMARY"), text);
        }
    }

    #[test]
    fn marks_line_ends_case_and_folds_inside_a_character_change_nothing() {
        let clean = Component::parse("BEGIN:VCALENDAR\r\nSUMMARY:会\r\nEND:VCALENDAR\r\n".as_bytes()).unwrap();
        let untidy = b"\xef\xbb\xbfbegin:vcalendar \n\nsummary:\xe4\r\n \xbc\x9a\rend:vcalendar";
        assert_eq!(Component::parse(untidy).unwrap(), clean);
    }

    #[test]
    fn other_data_is_refused_with_the_cause() {
        let error = |text: &str| Component::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error("<html>Sign in</html>").contains("not iCalendar"));
        assert!(error("BEGIN:VCALENDAR\nBEGIN:VEVENT\n").contains("END:VEVENT is missing"));
        assert!(error(&"BEGIN:X\n".repeat(100)).contains("nests deeper"));
    }
}
