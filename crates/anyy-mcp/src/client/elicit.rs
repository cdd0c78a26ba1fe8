//! Putting a server's request for input to the owner, one field at a time.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};

use super::Caller;

const MOST_FIELDS: usize = 30;
const TRIES: usize = 3;
/// The answer that leaves out an optional field, or takes its default.
const SKIP: &str = "skip";

/// Asks the owner. The server is told `decline` if they refuse any question.
pub async fn answer(request: &ElicitRequestParams, caller: &dyn Caller) -> ElicitResult {
    let accept = ElicitResult::new(ElicitationAction::Accept);
    let result = match request {
        ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
            fill(message, &json!(requested_schema), caller).await.map(|content| accept.with_content(content.into()))
        }
        ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
            confirm(format!("{message}\nOpen {url} yourself if you trust it. Go on?"), caller).await.then_some(accept)
        }
        _ => None,
    };
    result.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Decline))
}

async fn confirm(question: String, caller: &dyn Caller) -> bool {
    caller.ask(question, vec!["yes".into(), "no".into()]).await.is_some_and(|answer| truth(&answer) == Some(true))
}

async fn fill(message: &str, form: &Value, caller: &dyn Caller) -> Option<Map<String, Value>> {
    let fields = form["properties"].as_object().filter(|fields| fields.len() <= MOST_FIELDS)?;
    if fields.is_empty() {
        return confirm(message.to_owned(), caller).await.then(Map::new);
    }
    let mut content = Map::new();
    for (name, schema) in fields {
        let required = form["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
        if let Some(value) = (Field { name, schema, required }).ask(message, caller).await? {
            content.insert(name.clone(), value);
        }
    }
    Some(content)
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    required: bool,
}

impl Field<'_> {
    /// `None` if the owner gave up, and `Some(None)` if they left the field out.
    async fn ask(&self, message: &str, caller: &dyn Caller) -> Option<Option<Value>> {
        let mut choices: Vec<String> = match self.schema["type"].as_str() {
            Some("boolean") => vec!["yes".into(), "no".into()],
            _ => self.options().into_iter().map(|(_, title)| title.to_owned()).collect(),
        };
        // As a field's only choice it would capture the answer "1".
        if self.may_skip() && !choices.is_empty() {
            choices.push(SKIP.into());
        }
        let mut complaint = String::new();
        for _ in 0..TRIES {
            match self
                .read(caller.ask(format!("{message}\n{complaint}{}", self.label()), choices.clone()).await?.trim())
            {
                Ok(value) => return Some(value),
                Err(problem) => complaint = format!("{problem}. "),
            }
        }
        None
    }

    fn may_skip(&self) -> bool {
        !self.required || self.schema.get("default").is_some()
    }

    fn label(&self) -> String {
        let mut label = self.schema["title"].as_str().unwrap_or(self.name).to_owned();
        if let Some(description) = self.schema["description"].as_str() {
            label = format!("{label}: {description}");
        }
        if self.schema["type"] == "array" {
            label += " (separate several with commas)";
        }
        match self.schema.get("default") {
            Some(default) => format!("{label} ({SKIP} for {default})"),
            None if self.required => label,
            None => format!("{label} (or {SKIP})"),
        }
    }

    /// Each value that can be chosen, with its title.
    fn options(&self) -> Vec<(&str, &str)> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let titled = list("oneOf").chain(list("anyOf")).map(|option| (&option["const"], &option["title"]));
        let plain = list("enum").enumerate().map(|(index, value)| (value, &schema["enumNames"][index]));
        let options = titled.chain(plain).filter_map(|(value, title)| Some((value.as_str()?, title.as_str())));
        options.map(|(value, title)| (value, title.unwrap_or(value))).collect()
    }

    fn read(&self, answer: &str) -> Result<Option<Value>, String> {
        let options = self.options();
        let chosen = |word: &str| {
            let named = |name: &str| name.eq_ignore_ascii_case(word.trim());
            options.iter().find(|(value, title)| named(value) || named(title)).map(|(value, _)| json!(value))
        };
        if self.may_skip() && chosen(answer).is_none() && (answer.is_empty() || answer.eq_ignore_ascii_case(SKIP)) {
            return Ok(self.schema.get("default").cloned());
        }
        let value = match self.schema["type"].as_str() {
            Some("boolean") => truth(answer).map(Value::Bool),
            Some("number" | "integer") => answer.parse().ok().map(Value::Number),
            Some("array") => answer.split(',').map(chosen).collect(),
            _ => chosen(answer),
        };
        let value = value.unwrap_or_else(|| json!(answer));
        let validator = jsonschema::options().should_validate_formats(true).build(self.schema);
        match validator.as_ref().map(|validator| validator.validate(&value)) {
            Ok(Err(problem)) => Err(problem.to_string()),
            _ => Ok(Some(value)),
        }
    }
}

fn truth(answer: &str) -> Option<bool> {
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(schema: Value, required: bool, answer: &str) -> Result<Option<Value>, String> {
        Field { name: "f", schema: &schema, required }.read(answer)
    }

    #[test]
    fn answers_take_the_type_of_their_field() {
        let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
        for (schema, answer, value) in [
            (json!({"type": "boolean"}), "Yes", json!(true)),
            (json!({"type": "integer", "minimum": 1}), "12", json!(12)),
            (json!({"type": "string"}), "12", json!("12")),
            (json!({"type": "string"}), "skip", json!("skip")),
            (json!({"type": "number", "default": 1.5}), "skip", json!(1.5)),
            (json!({"type": "string", "oneOf": titled}), "green", json!("g")),
            (json!({"type": "string", "enum": ["a", "b"], "enumNames": ["One", "Two"]}), "Two", json!("b")),
            (json!({"type": "array", "items": {"anyOf": titled}}), "Green, r", json!(["g", "r"])),
        ] {
            assert_eq!(read(schema, true, answer), Ok(Some(value)), "{answer}");
        }
        assert_eq!(read(json!({"type": "string"}), false, "skip"), Ok(None));
    }

    #[test]
    fn an_answer_outside_the_schema_is_refused() {
        for (schema, answer) in [
            (json!({"type": "boolean"}), "perhaps"),
            (json!({"type": "integer"}), "1.5"),
            (json!({"type": "integer", "maximum": 9}), "10"),
            (json!({"type": "string", "format": "email"}), "nobody"),
            (json!({"type": "string", "enum": ["a"]}), "b"),
            (json!({"type": "array", "items": {"type": "string", "enum": ["a"]}}), "a, b"),
        ] {
            assert!(read(schema, true, answer).is_err(), "{answer}");
        }
    }
}
