//! The tools that a server offers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyy_models::ToolSpec;
use serde_json::{Value, json};

/// A server that offers more is cut off here.
const MOST_TOOLS: usize = 10_000;
const MOST_PAGES: usize = 1_000;

/// One tool, as its server describes it.
#[derive(Debug)]
pub struct Definition {
    /// The server's own name for it.
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// Whether the server says that it changes nothing.
    pub read_only: bool,
    /// A hash of the fields above, whatever the order of their keys.
    pub fingerprint: String,
}

impl Definition {
    fn new(name: &str, tool: &Value) -> Result<Self, String> {
        let input_schema = match &tool["inputSchema"] {
            Value::Null => json!({"type": "object"}),
            schema @ Value::Object(_) => schema.clone(),
            _ => return Err("its inputSchema is not an object".into()),
        };
        let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or_default().to_owned();
        let offer = ToolSpec { name: "tool".into(), description: String::new(), schema: input_schema };
        let input_schema = anyy_models::unusable_schema(&offer).map_or(Ok(offer.schema), Err)?;
        let read_only = tool["annotations"]["readOnlyHint"] == true;
        let mut canonical = json!([name, description, input_schema, read_only]);
        canonical.sort_all_objects();
        let fingerprint = anyy_text::head(&blake3::hash(canonical.to_string().as_bytes()).to_hex(), 32).to_owned();
        Ok(Self { name: name.to_owned(), description, input_schema, read_only, fingerprint })
    }
}

/// Every page of one `tools/list`.
#[derive(Debug, Default)]
pub struct Catalogue {
    pub tools: Vec<Arc<Definition>>,
    /// Tools that cannot be used, each with the reason.
    pub broken: Vec<(String, String)>,
    /// Where each name is in `tools`, or as an error in `broken`.
    places: HashMap<String, Result<usize, usize>>,
}

impl Catalogue {
    pub fn find(&self, name: &str) -> Option<&Arc<Definition>> {
        self.tools.get(self.places.get(name)?.ok()?)
    }

    /// Why [`Self::find`] has no such tool.
    pub fn why_missing(&self, name: &str) -> &str {
        match self.places.get(name) {
            Some(&Err(place)) => &self.broken[place].1,
            _ => "the server does not offer it",
        }
    }
}

/// Gathers pages into a [`Catalogue`]. Entries are read one by one, so that a malformed one spoils no other.
#[derive(Default)]
pub struct Pages {
    catalogue: Catalogue,

    cursors: HashSet<String>,
}

impl Pages {
    /// Adds a page, and returns the cursor of the next one if it is worth asking for.
    pub fn add(&mut self, page: &Value) -> Option<String> {
        let Catalogue { tools, broken, places } = &mut self.catalogue;
        for tool in page["tools"].as_array().into_iter().flatten() {
            let Some(name) = tool["name"].as_str().filter(|name| !name.is_empty()) else { continue };
            if places.len() == MOST_TOOLS {
                return None;
            }
            places.entry(name.to_owned()).or_insert_with(|| match Definition::new(name, tool) {
                Ok(definition) => {
                    tools.push(Arc::new(definition));
                    Ok(tools.len() - 1)
                }
                Err(reason) => {
                    broken.push((name.to_owned(), reason));
                    Err(broken.len() - 1)
                }
            });
        }
        let cursor = page["nextCursor"].as_str()?;
        (self.cursors.insert(cursor.to_owned()) && self.cursors.len() < MOST_PAGES).then(|| cursor.to_owned())
    }

    pub fn finish(self) -> Catalogue {
        self.catalogue
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_follows_meaning_and_not_key_order() {
        let print = |tool: Value| Definition::new("t", &tool).unwrap().fingerprint;
        let base = print(json!({"description": "d", "inputSchema": {"type": "object", "required": ["a"]}}));
        assert_eq!(base, print(json!({"inputSchema": {"required": ["a"], "type": "object"}, "description": "d"})));
        assert_ne!(base, print(json!({"description": "e", "inputSchema": {"type": "object", "required": ["a"]}})));
        assert_ne!(base, print(json!({"description": "d", "inputSchema": {"type": "object", "required": ["b"]}})));
    }

    #[test]
    fn endless_fresh_cursors_stop_at_the_page_limit() {
        let mut pages = Pages::default();
        let last = (0..).find(|n| pages.add(&json!({"tools": [], "nextCursor": n.to_string()})).is_none());
        assert_eq!(last, Some(MOST_PAGES - 1));
    }
}
