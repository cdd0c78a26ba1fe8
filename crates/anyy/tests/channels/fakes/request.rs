//! A request, with its JSON, form or multipart body read into fields.

use std::collections::HashMap;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{Checked, File};

pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: HashMap<String, String>,
    pub body: Bytes,
    /// An object. The values of a form are strings.
    pub fields: Value,
    pub files: HashMap<String, File>,
    headers: HeaderMap,
}

impl Request {
    /// `None` if the client went away.
    pub async fn read(request: axum::extract::Request) -> Option<Self> {
        let (head, body) = request.into_parts();
        let mut request = Self {
            method: head.method,
            path: head.uri.path().to_owned(),
            query: form(head.uri.query().unwrap_or_default().as_bytes()),
            body: axum::body::to_bytes(body, usize::MAX).await.ok()?,
            fields: json!({}),
            files: HashMap::new(),
            headers: head.headers,
        };
        let kind = request.header("content-type").to_owned();
        if kind.starts_with("application/json") {
            request.fields = serde_json::from_slice(&request.body).ok()?;
        } else if kind == "application/x-www-form-urlencoded" {
            request.fields = json!(form(&request.body));
        } else if let Some(boundary) = kind.strip_prefix("multipart/form-data; boundary=") {
            request.read_parts(boundary)?;
        }
        Some(request)
    }

    fn read_parts(&mut self, boundary: &str) -> Option<()> {
        let body = self.body.clone();
        let mut rest = body.strip_prefix(format!("--{boundary}").as_bytes())?;
        while !rest.starts_with(b"--") {
            let (part, after) = split(rest, format!("\r\n--{boundary}").as_bytes())?;
            let (head, content) = split(part, b"\r\n\r\n")?;
            let head = str::from_utf8(head).ok()?;
            let parameter = |name| Some(head.split_once(&format!("; {name}=\""))?.1.split_once('"')?.0.to_owned());
            match parameter("filename") {
                Some(name) => drop(self.files.insert(parameter("name")?, File { name, bytes: content.to_vec() })),
                None => self.fields[parameter("name")?] = str::from_utf8(content).ok()?.into(),
            }
            rest = after;
        }
        Some(())
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// A field that must be there, as text.
    pub fn field(&self, name: &str) -> Checked<String> {
        match &self.fields[name] {
            Value::Null => Err(format!("{name} is missing")),
            Value::String(text) => Ok(text.clone()),
            other => Ok(other.to_string()),
        }
    }

    /// A field that holds JSON as text.
    pub fn json_field(&self, name: &str) -> Checked<Value> {
        serde_json::from_str(string(&self.fields[name])?).map_err(|error| format!("{name}: {error}"))
    }

    pub fn file(&self, name: &str) -> Checked<File> {
        self.files.get(name).filter(|file| !file.bytes.is_empty()).cloned().ok_or(format!("the file {name} is missing"))
    }
}

fn form(encoded: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes.windows(separator.len()).position(|window| window == separator)?;
    Some((&bytes[..at], &bytes[at + separator.len()..]))
}

/// Refuses a field that the reference does not list. `known` is separated by spaces.
pub fn only(object: &Value, known: &str) -> Checked<()> {
    let mut names = object.as_object().ok_or(format!("{object} is not an object"))?.keys();
    names
        .find(|name| !known.split(' ').any(|known| known == *name))
        .map_or(Ok(()), |name| Err(format!("unknown {name}")))
}

pub fn string(value: &Value) -> Checked<&str> {
    value.as_str().ok_or(format!("{value} is not a string"))
}

/// A string that is not blank and has at most `limit` UTF-16 units.
pub fn bounded(value: &Value, limit: usize) -> Checked<String> {
    let text = string(value)?;
    let units = text.encode_utf16().count();
    if text.trim().is_empty() || units > limit {
        return Err(format!("a text of {units} units is blank or passes the limit of {limit}"));
    }
    Ok(text.to_owned())
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
