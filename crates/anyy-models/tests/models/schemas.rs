//! Flawed tool schemas.

use anyy_models::{Provider, ToolSpec, unusable_schema};
use serde_json::{Value, json};

use crate::Chat;

fn tool(name: &str, schema: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: String::new(), schema }
}

async fn sent(provider: Provider, schema: Value) -> Value {
    let mut chat = Chat::new(provider);
    chat.tools = [tool("t", schema)].into();
    chat.ask([]).await.unwrap();
    chat.model.last_request().tool_schema("t")
}

#[tokio::test]
async fn flaws_are_repaired() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let flawed = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$defs": {"node": node},
        "properties": {
            "list": {"type": "array", "required": true},
            "map": {"type": "object", "additionalProperties": "string"},
            "type": {"type": "any", "description": null},
            "tree": {"$ref": "#/$defs/node"},
        },
        "oneOf": [{"properties": {"mode": {"const": "a"}}}, {"properties": {"mode": {"const": "b"}}}],
    });
    let repaired = json!({"type": "object", "properties": {
        "list": {"type": "array", "items": {}},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "type": {},
        "tree": {"type": "object", "properties": {"next": {}}},
        "mode": {"anyOf": [{"const": "a"}, {"const": "b"}]},
    }});
    assert_eq!(sent(Provider::Anthropic, flawed).await, repaired);
}

#[tokio::test]
async fn gemini_gets_only_the_keywords_that_it_knows() {
    let schema = json!({"type": "object", "additionalProperties": false, "required": ["n", "undeclared"], "properties": {
        "n": {"type": ["integer", "null"], "format": "uint32", "enum": [1, 2]},
        "mode": {"const": "a"},
    }});
    let narrowed = json!({"type": "object", "required": ["n"], "properties": {
        "n": {"type": "integer", "nullable": true},
        "mode": {"type": "string", "enum": ["a"]},
    }});
    assert_eq!(sent(Provider::Gemini, schema).await, narrowed);
}

#[tokio::test]
async fn a_tool_beyond_repair_is_withheld_and_the_others_work() {
    // Each level refers twice to the next, so inlining it would never end.
    let level = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", (n + 1).min(14))}); 2]});
    let bomb = json!({"$defs": Value::from_iter((0..15).map(level)), "$ref": "#/$defs/0"});
    let broken = [
        tool("bomb", bomb),
        tool("dangling", json!({"properties": {"a": {"$ref": "other.json"}}})),
        tool("scalar", json!({"type": "string"})),
        tool("two words", json!({})),
    ];
    let mut chat = Chat::new(Provider::OpenAi);
    chat.tools = broken.iter().cloned().chain([tool("fine", Value::Null)]).collect();
    let warnings = chat.ask([]).await.unwrap().warnings;
    assert_eq!(chat.model.last_request().tool_names(), ["fine"]);
    let reasons =
        broken.map(|tool| format!("The tool {} is withheld: {}.", tool.name, unusable_schema(&tool).unwrap()));
    assert_eq!(warnings, reasons);
}
