//! Reading the back end's answers, which are Markdown sections such as `### Page`.

use serde_json::Value;

/// One answer of the back end.
pub struct Reply(pub Value);

impl Reply {
    /// The lines of a section. A heading may go on after its name, as in `### Snapshot r2`.
    pub fn section(&self, name: &str) -> impl Iterator<Item = &str> {
        let blocks = self.0["content"].as_array().into_iter().flatten();
        blocks
            .filter_map(|block| block["text"].as_str())
            .flat_map(str::lines)
            .skip_while(move |line| !line.strip_prefix("### ").is_some_and(|heading| heading.starts_with(name)))
            .skip(1)
            .take_while(|line| !line.starts_with("### "))
    }

    /// A line of the `Page` section, such as `Page URL`.
    pub fn page(&self, field: &str) -> Option<&str> {
        self.section("Page").find_map(|line| line.strip_prefix("- ")?.strip_prefix(field)?.strip_prefix(": "))
    }

    /// What went wrong, if anything did.
    pub fn error(&self) -> Option<String> {
        (self.0["isError"] == true).then(|| {
            let text = self.section("Error").collect::<Vec<_>>().join("\n");
            let text = if text.is_empty() {
                self.0["content"][0]["text"].as_str().unwrap_or("no reason given")
            } else {
                &text
            };
            text.trim().trim_start_matches("Error: ").trim_start_matches("browserBackend.callTool: ").to_owned()
        })
    }

    /// What blocks the page, such as `"confirm" dialog with message "Sure?"` or `File chooser`.
    pub fn modal(&self) -> Option<String> {
        let text = self.section("Modal state").collect::<Vec<_>>().join(" ");
        Some(text.strip_prefix("- [")?.rsplit_once("]: can be handled by")?.0.to_owned())
    }

    pub fn snapshot(&self) -> String {
        self.section("Snapshot").filter(|line| !line.starts_with("```")).collect::<Vec<_>>().join("\n")
    }

    pub fn downloads(&self) -> impl Iterator<Item = &str> {
        self.section("Events").filter_map(|line| line.strip_prefix("- ")).filter(|line| line.starts_with("Downloaded"))
    }
}
