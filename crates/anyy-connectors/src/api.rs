//! Requests to OpenAI-compatible endpoints, and reading why any server refused one.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use crate::Local;

const OPENAI: &str = "https://api.openai.com/v1";

pub struct Api {
    pub base: Url,
    key: Option<String>,
}

/// The variable that holds an endpoint's key. OpenAI's usual one is assumed only for OpenAI's own address.
pub fn key_variable<'a>(base_url: Option<&Url>, named: Option<&'a str>) -> Option<&'a str> {
    named.or(base_url.is_none().then_some("OPENAI_API_KEY"))
}

impl Api {
    pub fn new(base_url: Option<&Url>, key_env: Option<&str>, local: &Local) -> Result<Self> {
        let key =
            key_variable(base_url, key_env).map(|name| local.secrets.require(name).map(str::to_owned)).transpose()?;
        Ok(Self { base: base_url.cloned().map_or_else(|| OPENAI.parse(), Ok)?, key })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        let request = anyy_net::client().request(method, url).timeout(Duration::from_secs(600));
        match &self.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Posts once: a second try could be billed a second time.
    pub async fn post(&self, path: &str, mut body: Value, limit: usize) -> Result<Vec<u8>> {
        body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        download(self.request(Method::POST, path).json(&body), self.base.authority(), limit).await
    }
}

/// The body of a successful answer. Errors say `name` and never the address, which may hold a secret.
pub async fn download(request: RequestBuilder, name: &str, limit: usize) -> Result<Vec<u8>> {
    Ok(anyy_net::read_body(successful(send(request, name).await?, name).await?, limit).await?)
}

pub async fn send(request: RequestBuilder, name: &str) -> Result<Response> {
    request.send().await.map_err(|error| anyhow!("cannot reach {name}: {}", anyy_net::describe(error)))
}

pub async fn successful(response: Response, name: &str) -> Result<Response> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => bail!("{name} answered {status}: {}", reason(response).await),
    }
}

/// The server's own words, on one line.
pub async fn reason(response: Response) -> String {
    let body = anyy_net::read_prefix(response, 8_000).await.map(|(body, _)| body).unwrap_or_default();
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = ["/error/message", "/error", "/message", "/detail"].iter().find_map(|at| json.pointer(at)?.as_str());
    anyy_text::one_line(message.unwrap_or(&anyy_text::decode(&body)), 400)
}
