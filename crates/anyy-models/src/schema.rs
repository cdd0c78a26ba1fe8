//! Makes a tool's schema acceptable to providers, who refuse the whole request over one flaw in one tool.
//!
//! A repaired schema only guides the model. Arguments are still checked against the tool's own.

use serde_json::{Map, Value, json};

use crate::wire::{items, text};
use crate::{Endpoint, Provider, ToolSpec};

const MAX_NAME_CHARS: usize = 64;
const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 5_000;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const BRANCHES: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// The part of OpenAPI's schema object that Gemini takes.
#[rustfmt::skip]
const GEMINI_KEYWORDS: [&str; 16] = [
    "type", "description", "nullable", "enum", "properties", "required", "items", "anyOf", "default",
    "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern",
];

/// Why `tool` is left out of requests, if it is.
pub fn unusable_schema(tool: &ToolSpec) -> Option<String> {
    repair_for(tool, false).err()
}

/// The schema to send, or why there is none.
pub(crate) fn repair(tool: &ToolSpec, endpoint: &Endpoint) -> Result<Value, String> {
    repair_for(tool, endpoint.provider == Provider::Gemini || endpoint.model.contains("gemini"))
}

/// `name` as providers require it, even of a past call to a tool that never existed.
pub(crate) fn legal_name(name: &str) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    if name.is_empty() { "unnamed".into() } else { name.chars().take(MAX_NAME_CHARS).map(legal).collect() }
}

fn repair_for(tool: &ToolSpec, gemini: bool) -> Result<Value, String> {
    if legal_name(&tool.name) != tool.name {
        return Err(format!("its name is not 1 to {MAX_NAME_CHARS} letters, digits, `_` and `-`"));
    }
    let mut walk = Walk { root: &tool.schema, gemini, nodes: 0, expanding: vec!["#"] };
    let mut root = walk.schema(&tool.schema, 0)?;
    let types = root.get("type").unwrap_or(&Value::Null);
    if !types.is_null() && types != "object" && !items(types).contains(&json!("object")) {
        return Err(format!("its arguments are of type {types}, not an object"));
    }
    root.insert("type".into(), "object".into());
    root.shift_remove("enum");
    root.shift_remove("not");

    // Alternatives are refused at the top, so their properties are offered side by side.
    let branches: Vec<Value> = BRANCHES.iter().filter_map(|key| root.shift_remove(*key)).collect();
    let properties = root.entry("properties").or_insert_with(|| json!({}));
    for (name, schema) in
        branches.iter().flat_map(items).filter_map(|branch| branch["properties"].as_object()).flatten()
    {
        match &mut properties[name] {
            Value::Null => properties[name] = schema.clone(),
            known if known == schema => {}
            known => *known = json!({"anyOf": [known.take(), schema]}),
        }
    }
    Ok(root.into())
}

struct Walk<'a> {
    root: &'a Value,
    gemini: bool,
    nodes: usize,
    /// The references being inlined.
    expanding: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn schema(&mut self, schema: &'a Value, depth: usize) -> Result<Map<String, Value>, String> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(format!("its schema is deeper than {MAX_DEPTH} levels or has more than {MAX_NODES} parts"));
        }
        let mut out = Map::new();
        if TYPES.contains(&text(schema)) {
            out.insert("type".into(), schema.clone());
        }
        // Many servers do not follow references. One that leads back to itself is left open.
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| !self.expanding.contains(reference)) {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let target =
                target.ok_or_else(|| format!("its schema refers to {reference}, which it does not contain"))?;
            self.expanding.push(reference);
            out = self.schema(target, depth + 1)?;
            self.expanding.pop();
        }
        for (key, value) in schema.as_object().into_iter().flatten() {
            if let Some(value) = self.keyword(key, value, depth + 1)? {
                out.insert(key.clone(), value);
            }
        }
        let is_array = out.get("type").is_some_and(|types| types == "array" || items(types).contains(&json!("array")));
        if is_array {
            out.entry("items").or_insert_with(|| json!({}));
        }
        if self.gemini {
            narrow_for_gemini(&mut out);
        }
        Ok(out)
    }

    /// The value to keep for a keyword, if any.
    fn keyword(&mut self, key: &str, value: &'a Value, depth: usize) -> Result<Option<Value>, String> {
        let keep_if = |valid: bool| valid.then(|| value.clone());
        Ok(match (key, value) {
            ("type", Value::Array(types)) => {
                keep_if(!types.is_empty() && types.iter().all(|name| TYPES.contains(&text(name))))
            }
            ("type", _) => keep_if(TYPES.contains(&text(value))),
            ("properties" | "patternProperties", Value::Object(members)) => {
                let members =
                    members.iter().map(|(name, schema)| Ok((name.clone(), self.schema(schema, depth)?.into())));
                Some(Value::Object(members.collect::<Result<_, String>>()?))
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) if !schemas.is_empty() => {
                Some(schemas.iter().map(|schema| self.schema(schema, depth)).collect::<Result<_, _>>()?)
            }
            ("additionalProperties", Value::Bool(_)) => Some(value.clone()),
            ("items" | "additionalProperties", _) | ("not", Value::Object(_)) => {
                Some(self.schema(value, depth)?.into())
            }
            ("required", Value::Array(names)) => keep_if(names.iter().all(Value::is_string)),
            ("enum", Value::Array(values)) => keep_if(!values.is_empty()),
            ("description" | "title" | "pattern" | "format", Value::String(_))
            | ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf", Value::Number(_))
            | ("uniqueItems", Value::Bool(_))
            | ("const" | "default", _) => Some(value.clone()),
            ("minItems" | "maxItems" | "minLength" | "maxLength", _) => keep_if(value.is_u64()),
            _ => None,
        })
    }
}

fn narrow_for_gemini(schema: &mut Map<String, Value>) {
    if let Some(branches) = schema.shift_remove("oneOf").or_else(|| schema.shift_remove("allOf")) {
        schema.insert("anyOf".into(), branches);
    }
    if let Some(value) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([value]));
    }
    if let Some(Value::Array(types)) = schema.get("type").cloned() {
        schema.insert("nullable".into(), types.contains(&json!("null")).into());
        schema.insert("type".into(), types.into_iter().find(|name| name != "null").unwrap_or(json!("string")));
    }
    // Only strings can be enumerated, and only declared properties required.
    let declared = schema.get("properties").cloned().unwrap_or_default();
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        names.retain(|name| !declared[text(name)].is_null());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    schema.retain(|key, value| {
        GEMINI_KEYWORDS.contains(&key.as_str()) && (key != "enum" || items(value).iter().all(Value::is_string))
    });
    if !schema.contains_key("type") && schema.contains_key("enum") {
        schema.insert("type".into(), "string".into());
    }
}
