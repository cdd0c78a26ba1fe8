//! One HTTP request to a gateway.

use serde_json::Value;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }
}

/// `line` is a method and a path, such as `GET /dashboard`.
pub fn request(address: &str, line: &str, headers: &[(&str, &str)], body: impl ToString) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let client = anyy_net::builder().no_proxy().build().unwrap();
    let request = client.request(method.parse().unwrap(), format!("http://{address}{path}"));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.header("content-type", "application/json").body(body.to_string());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply { status, headers, text: response.text().await.unwrap() }
    })
}
