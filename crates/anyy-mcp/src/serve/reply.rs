//! A call's end as an MCP result.

use anyhow::Result;
use anyy_client::Client;
use anyy_protocol::{TurnEnd, TurnStatus};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Value, json};

/// The result's text, followed by the files that the call made.
pub async fn result_of(end: Value, client: &Client) -> Result<CallToolResult> {
    let end: TurnEnd = serde_json::from_value(end)?;
    let mut content = vec![ContentBlock::text(end.text)];
    for id in end.artifacts {
        let file: File = client.call("artifacts.get", json!({ "id": id })).await?;
        content.push(serde_json::from_value(file.block()?)?);
    }
    Ok(if end.status == TurnStatus::Completed {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    })
}

pub fn failure(reason: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(reason)])
}

#[derive(Deserialize)]
struct File {
    id: String,
    media_type: String,
    /// In base64.
    data: String,
}

impl File {
    fn block(self) -> Result<Value> {
        let mut resource = json!({"uri": format!("anyy://artifacts/{}", self.id), "mimeType": self.media_type});
        match self.media_type.split('/').next() {
            Some(kind @ ("image" | "audio")) => {
                // Clients know WAV by its usual name.
                let media_type = self.media_type.replace("audio/x-wav", "audio/wav");
                return Ok(json!({"type": kind, "mimeType": media_type, "data": self.data}));
            }
            Some("text") => resource["text"] = anyy_text::decode(&BASE64_STANDARD.decode(&self.data)?).into(),
            _ => resource["blob"] = self.data.into(),
        }
        Ok(json!({"type": "resource", "resource": resource}))
    }
}
