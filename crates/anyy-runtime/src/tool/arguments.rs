//! Argument schemas, and the checks on what a model sends for them.

use anyhow::Result;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::invalid;

/// The schema of `T`, without anything that costs tokens and tells a model nothing.
pub(super) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.with_transform(RecursiveTransform(trim)).into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    // Providers refuse an object schema without it.
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
    schema.to_value()
}

fn trim(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // An optional argument is one that is not required; it need not also admit null.
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = choices.as_slice() {
            let only = only.clone();
            schema.shift_remove("anyOf");
            for (key, value) in only {
                schema.entry(key).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    schema.retain(|key, value| match key.as_str() {
        "title" | "format" => false,
        "minimum" => *value != 0,
        "default" => ![json!(null), json!(false), json!(""), json!([]), json!(0)].contains(value),
        "additionalProperties" => value.is_object(),
        _ => true,
    });
}

/// Drops approval fields, which mean nothing in arguments. For a `typed` tool it also drops nulls and whatever else
/// the tool does not take, but refuses what looks like a misspelt argument, since ignoring that would change the call.
pub(super) fn clean(arguments: &mut Value, schema: &Value, typed: bool) -> Result<()> {
    let given = arguments.as_object_mut().ok_or_else(|| invalid("the arguments must be a JSON object"))?;
    let declared = |name: &str| schema["properties"].get(name).is_some();
    let grants_approval = |name: &str| name == "plan_id" || name.to_ascii_lowercase().contains("approv");
    given.retain(|name, value| (declared(name) || !grants_approval(name)) && !(typed && value.is_null()));
    if typed {
        let known = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        for name in given.keys().filter(|name| !declared(name)) {
            if let Some(meant) = anyy_policy::nearest(name, known().filter(|known| !given.contains_key(*known))) {
                return Err(invalid(format!("there is no argument `{name}`. Did you mean `{meant}`?")));
            }
        }
        given.retain(|name, _| declared(name));
    }
    Ok(())
}

pub(super) fn validate(arguments: &Value, validator: &jsonschema::Validator) -> Result<()> {
    let describe =
        |error: jsonschema::ValidationError| anyy_text::one_line(&format!("{} {error}", error.instance_path()), 300);
    let problems: Vec<_> = validator.iter_errors(arguments).take(5).map(describe).collect();
    if problems.is_empty() { Ok(()) } else { Err(invalid(problems.join("; "))) }
}
