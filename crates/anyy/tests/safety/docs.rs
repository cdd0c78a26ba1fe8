//! The manual agrees with the product.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyy_testkit::Agent;
use serde_json::{Value, json};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = [root(), root().join("docs")].into_iter().flat_map(|directory| std::fs::read_dir(directory).unwrap());
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, fence: &'a str) -> impl Iterator<Item = &'a str> {
    page.split(fence).skip(1).map(|rest| rest.split("```").next().unwrap())
}

#[test]
fn every_configuration_example_is_valid() {
    let agent = Agent::new("");
    for (path, page) in pages() {
        for example in blocks(&page, "```yaml\n") {
            agent.write(agent.profile().join("config.yaml"), example);
            let checked = agent.cli(&["config", "check"]);
            assert_eq!(checked.code, 0, "{}:\n{example}\n{checked:#?}", path.display());
        }
    }
}

#[test]
fn every_example_command_parses() {
    let agent = Agent::new("");
    for (path, page) in pages() {
        let lines: Vec<_> = blocks(&page, "```sh\n").map(|block| block.replace("\\\n", " ")).collect();
        for line in lines.iter().flat_map(|block| block.lines()).filter_map(|line| line.strip_prefix("anyy ")) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
            // Help is printed only if all before it is known, and nothing runs.
            let own = words.iter().map(String::as_str).take_while(|word| !["--", "|", ">", "<", "&&"].contains(word));
            let ran = agent.cli(&own.chain(["--help"]).collect::<Vec<_>>());
            assert_eq!(ran.code, 0, "{}: anyy {line}\n{}", path.display(), ran.stderr);
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_listed() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for target in prose.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(
                target.contains("://") || path.with_file_name(target).exists() || target.is_empty(),
                "{}: {target}",
                path.display()
            );
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(name), "README.md does not mention {name}");
    }
}

#[test]
fn every_method_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, page)| page).collect();
    let methods: Vec<String> = serde_json::from_value(Agent::new("").rpc("rpc.methods", json!({}))).unwrap();
    let missing: Vec<_> = methods.iter().filter(|method| !manual.contains(&format!("`{method}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

fn argument(name: &str, schema: &Value, required: bool) -> String {
    let choices =
        schema["enum"].as_array().map(|choices| choices.iter().map(|choice| format!("`{}`", choice.as_str().unwrap())));
    let kind = choices.map_or_else(
        || schema["type"].as_str().unwrap_or("any").to_owned(),
        |choices| choices.collect::<Vec<_>>().join(", "),
    );
    let description =
        schema["description"].as_str().map(|text| format!(": {}", text.replace('\n', " "))).unwrap_or_default();
    format!("- `{name}` ({kind}{}){description}\n", if required { "; required" } else { "" })
}

/// Run with `ANYY_UPDATE_DOCS=1` to write the page.
#[test]
fn the_tools_reference_is_what_the_descriptors_say() {
    let mut page = "# Tools reference\n\nGenerated from the built-in descriptors; `/tools` shows yours. Each entry gives the risk, the approval \
        and execution\npolicies, the timeout, and the visible and stored budgets in characters. [Governance](governance.md) explains them.\n"
        .to_owned();
    let listing = Agent::new("").rpc("tools.list", json!({"all": true}));
    for toolset in listing["tools"].as_array().unwrap().chunk_by(|a, b| a["toolset"] == b["toolset"]) {
        writeln!(page, "\n## {}", toolset[0]["toolset"].as_str().unwrap()).unwrap();
        for tool in toolset {
            let [name, description, risk, approval, execution] =
                ["name", "description", "risk", "approval_policy", "execution_policy"]
                    .map(|field| tool[field].as_str().unwrap());
            let (seconds, budget) = (tool["timeout_ms"].as_u64().unwrap() / 1000, &tool["output_budget"]);
            let policy = format!(
                "`{risk}`, `{approval}`, `{execution}`; {seconds} s; {} and {}",
                budget["visible_chars"], budget["stored_chars"]
            );
            let schema = &tool["input_schema"];
            let is_required =
                |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let arguments: String = schema["properties"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, schema)| argument(name, schema, is_required(name)))
                .collect();
            writeln!(page, "\n### {name}\n\n{}", format!("{description}\n\n{policy}\n\n{arguments}").trim_end())
                .unwrap();
        }
    }
    let path = root().join("docs/tools.md");
    if std::env::var_os("ANYY_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/tools.md is out of date. Run this test with ANYY_UPDATE_DOCS=1"
    );
}
