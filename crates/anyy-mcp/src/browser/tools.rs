//! The browser's tools.

use anyhow::{Context, Result, bail};
use anyy_runtime::{Builder, Call, Governance, Output, Plan, Session, Settings, Spec, Tool, invalid, unauthorized};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::page::{Detail, Driver, Look};
use super::{Browser, SERVER, TOOLSET, outline, proxy};

/// Room to start the back end and Chromium, and then to load a slow page.
const TIMEOUT_MS: u64 = 150_000;
const READ: Governance = Governance::READ.timeout_ms(TIMEOUT_MS);
const ACT: Governance = Governance::CONFIRM.timeout_ms(TIMEOUT_MS);
const RETRIES: usize = 3;
/// Stands for the open dialog, in place of an element's reference.
const DIALOG: &str = "dialog";

pub fn install(builder: &mut Builder) {
    builder
        .tool(step::<Navigate>(
            "browser_navigate",
            "Open a page. Returns its outline, with [ref]s for acting on it.",
            READ,
        ))
        .tool(step::<Snapshot>("browser_snapshot", "The current page's outline.", READ))
        .tool(step::<Screenshot>("browser_screenshot", "A picture of the page. Prefer the outline.", READ))
        .tool(step::<Click>("browser_click", "Click an element.", ACT))
        .tool(step::<Type>("browser_type", "Replace a field's text.", ACT))
        .tool(step::<Select>("browser_select", "Choose options of a list.", ACT))
        .tool(step::<Press>("browser_press", "Press a key, such as Enter or Control+a.", ACT))
        .tool(step::<Scroll>("browser_scroll", "Scroll, to load more or before a screenshot.", ACT))
        .tool(step::<Tabs>("browser_tabs", "List, select or close tabs.", ACT));
}

/// The arguments of one browser tool, and what it does with them.
#[async_trait]
trait Step: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    fn outline(&self) -> Result<Plan> {
        Ok(Plan::default())
    }

    /// For a step that acts on the page: the words for the owner, and the reference of its element if it has one.
    fn act(&self) -> Option<(String, Option<&str>)> {
        None
    }

    /// `page` is how the page looks now, for a step that acts on it.
    async fn run(self, call: &Call, driver: Driver<'_>, page: Look) -> Result<Output>;
}

struct StepTool<S> {
    spec: Spec,
    step: std::marker::PhantomData<S>,
}

fn step<S: Step>(name: &'static str, description: &'static str, governance: Governance) -> StepTool<S> {
    StepTool { spec: Spec::new(name, TOOLSET, description, governance), step: std::marker::PhantomData }
}

/// What an act is aimed at. An approval is for this, and not for whatever has the same reference later.
#[derive(PartialEq, Serialize, Deserialize)]
struct Aim {
    url: String,
    element: Option<String>,
}

impl Aim {
    fn at(page: &Look, reference: Option<&str>) -> Result<Self> {
        let element = match (reference.map(bare), &page.dialog) {
            (None | Some(DIALOG), Some(dialog)) => Some(dialog.as_str()),
            (Some(_), Some(dialog)) => return Err(invalid(format!("a {dialog} is open. Press Enter or Escape first"))),
            (Some(reference), None) => Some(outline::element(&page.outline, reference).ok_or_else(|| {
                invalid(format!(
                    "the page has no element [{}] now. Take a snapshot",
                    anyy_text::one_line(reference, 40)
                ))
            })?),
            (None, None) => None,
        };
        Ok(Self { url: page.url.clone(), element: element.map(Into::into) })
    }
}

fn bare(reference: &str) -> &str {
    reference.trim().trim_matches(['[', ']'])
}

#[async_trait]
impl<S: Step> Tool for StepTool<S> {
    type Args = S;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn unavailable(&self, settings: &Settings, _: &Session) -> Option<String> {
        let backend = settings.config.mcp.servers.get(SERVER).filter(|_| settings.config.browser.executable.is_some());
        match backend {
            None => Some("no browser is set up. Run `anyy browser setup`".into()),
            Some(server) => {
                (!server.is_enabled()).then(|| format!("its back end, the MCP server {SERVER}, is disabled"))
            }
        }
    }

    fn outline(&self, _: &Call, step: &S) -> Result<Plan> {
        step.outline()
    }

    async fn prepare(&self, call: &Call, step: &S, mut plan: Plan) -> Result<Plan> {
        let Some((words, reference)) = step.act() else { return Ok(plan) };
        let browser = call.runtime.state::<Browser>();
        let mut driver = browser.drive(call).await?;
        let page = driver.look().await?;
        if driver.moved_from_under(&page) {
            return Err(invalid("another session has moved the browser to another page. Take a snapshot"));
        }
        let url = Url::parse(&page.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("no page is open. Use browser_navigate first"))?;
        let host = url.host_str().unwrap_or_default();
        plan.facts.hosts.push(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")));
        let aim = Aim::at(&page, reference)?;
        plan.summary = format!("{words} on {host}");
        plan.details.extend(aim.element.clone().map(|element| ("Element".into(), element)));
        plan.detail("Page", format!("{} {}", page.url, page.title)).with_payload(aim)
    }

    async fn run(&self, call: &Call, step: S, mut plan: Plan) -> Result<Output> {
        let browser = call.runtime.state::<Browser>();
        let mut driver = browser.drive(call).await?;
        let mut page = Look::default();
        if let Some((_, reference)) = step.act() {
            page = driver.look().await?;
            if Aim::at(&page, reference).ok() != Some(plan.take_payload()?) {
                bail!("the page has changed since this was decided, so nothing was done. Take a snapshot");
            }
        }
        step.run(call, driver, page).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Navigate {
    /// An address, or `back`
    url: String,
    #[serde(default)]
    new_tab: bool,
}

impl Navigate {
    fn address(&self) -> Result<Option<Url>> {
        let given = self.url.trim();
        if given == "back" {
            return Ok(None);
        }
        let whole = if given.contains("://") { given.to_owned() } else { format!("https://{given}") };
        let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some).ok_or_else(|| invalid("`url` must be an http or https address, or `back`"))
    }
}

#[async_trait]
impl Step for Navigate {
    fn outline(&self) -> Result<Plan> {
        let Some(url) = self.address()? else { return Ok(Plan::new("Go back")) };
        Ok(Plan { urls: vec![url.to_string()], ..Plan::new(format!("Open {url} in the browser")) })
    }

    async fn run(self, call: &Call, mut driver: Driver<'_>, _: Look) -> Result<Output> {
        let (tool, arguments) = match self.address()? {
            None => ("navigate_back", json!({})),
            Some(url) => {
                // Not before the decision: looking a name up already tells its owner something.
                proxy::check(&call.settings.config, &url).await.map_err(|refusal| match refusal.downcast_ref() {
                    Some(anyy_web::Refusal::Unresolved { .. }) => refusal,
                    _ => unauthorized(refusal.to_string()),
                })?;
                if self.new_tab {
                    ("tabs", json!({"action": "new", "url": url}))
                } else {
                    ("navigate", json!({"url": url}))
                }
            }
        };
        let mut reply = driver.send(tool, arguments.clone()).await?;
        for _ in 0..RETRIES {
            // The error page for an earlier address can arrive late and cut this one off, as can a cut-off attempt.
            let rivals = ["chrome-error:", arguments["url"].as_str().unwrap_or_default()];
            let rival =
                reply.error().and_then(|error| Some(error.split_once("by another navigation to \"")?.1.to_owned()));
            if tool != "navigate" || !rival.is_some_and(|rival| rivals.iter().any(|start| rival.starts_with(start))) {
                break;
            }
            driver.send("wait_for", json!({"time": 0.5})).await?;
            reply = driver.send(tool, arguments.clone()).await?;
        }
        match driver.failure(&reply) {
            Some(failure) => Ok(failure),
            None => driver.show(Detail::Whole).await,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Snapshot {
    /// Only lines with this text
    find: Option<String>,
}

#[async_trait]
impl Step for Snapshot {
    async fn run(self, _: &Call, driver: Driver<'_>, _: Look) -> Result<Output> {
        driver.show(self.find.as_deref().map_or(Detail::Whole, Detail::Matching)).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Screenshot {
    #[serde(default)]
    full_page: bool,
}

#[async_trait]
impl Step for Screenshot {
    async fn run(self, call: &Call, mut driver: Driver<'_>, _: Look) -> Result<Output> {
        let reply =
            driver.send("take_screenshot", json!({"type": "jpeg", "scale": "css", "fullPage": self.full_page})).await?;
        if let Some(failure) = driver.failure(&reply) {
            return Ok(failure);
        }
        let mut blocks = reply.0["content"].as_array().into_iter().flatten();
        let image = blocks.find(|block| block["type"] == "image").context("the back end sent no picture")?;
        Ok(crate::content::render(call, &json!({"content": [image]})).await.outside("a page in the browser"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Click {
    r#ref: String,
}

#[async_trait]
impl Step for Click {
    fn act(&self) -> Option<(String, Option<&str>)> {
        Some(("Click".into(), Some(&self.r#ref)))
    }

    async fn run(self, _: &Call, driver: Driver<'_>, _: Look) -> Result<Output> {
        driver.act("click", json!({"target": bare(&self.r#ref)})).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Type {
    r#ref: String,
    text: String,
    /// Then press Enter
    #[serde(default)]
    submit: bool,
}

#[async_trait]
impl Step for Type {
    fn outline(&self) -> Result<Plan> {
        Ok(Plan::default().detail("Text", &self.text))
    }

    fn act(&self) -> Option<(String, Option<&str>)> {
        Some((if self.submit { "Type and press Enter" } else { "Type" }.into(), Some(&self.r#ref)))
    }

    async fn run(self, _: &Call, driver: Driver<'_>, page: Look) -> Result<Output> {
        match page.dialog {
            Some(_) => driver.act("handle_dialog", json!({"accept": true, "promptText": self.text})).await,
            None => {
                driver.act("type", json!({"target": bare(&self.r#ref), "text": self.text, "submit": self.submit})).await
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Select {
    r#ref: String,
    values: Vec<String>,
}

#[async_trait]
impl Step for Select {
    fn act(&self) -> Option<(String, Option<&str>)> {
        Some((format!("Choose {}", self.values.join(", ")), Some(&self.r#ref)))
    }

    async fn run(self, _: &Call, driver: Driver<'_>, _: Look) -> Result<Output> {
        driver.act("select_option", json!({"target": bare(&self.r#ref), "values": self.values})).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Press {
    key: String,
}

#[async_trait]
impl Step for Press {
    fn act(&self) -> Option<(String, Option<&str>)> {
        Some((format!("Press {}", self.key), None))
    }

    async fn run(self, _: &Call, driver: Driver<'_>, page: Look) -> Result<Output> {
        match (page.dialog, self.key.as_str()) {
            (Some(_), key @ ("Enter" | "Escape")) => {
                driver.act("handle_dialog", json!({"accept": key == "Enter"})).await
            }
            (_, key) => driver.act("press_key", json!({"key": key})).await,
        }
    }
}

fn harmless_if(harmless: bool, summary: String) -> Result<Plan> {
    let mut plan = Plan::new(summary);
    plan.facts.harmless = harmless;
    Ok(plan)
}

#[derive(Deserialize, JsonSchema)]
struct Scroll {
    /// Down; negative is up
    pixels: i32,
}

#[async_trait]
impl Step for Scroll {
    fn outline(&self) -> Result<Plan> {
        harmless_if(true, format!("Scroll the page by {} pixels", self.pixels))
    }

    async fn run(self, _: &Call, mut driver: Driver<'_>, _: Look) -> Result<Output> {
        let reply = driver.send("mouse_wheel", json!({"deltaX": 0, "deltaY": self.pixels})).await?;
        match driver.failure(&reply) {
            Some(failure) => Ok(failure),
            // The back end waits for a page to settle after a click, but not after a scroll.
            None => driver.act("wait_for", json!({"time": 0.5})).await,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Tabs {
    action: TabAction,
    index: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TabAction {
    List,
    Select,
    Close,
}

#[async_trait]
impl Step for Tabs {
    fn outline(&self) -> Result<Plan> {
        let tab = self.index.map_or_else(|| "the current tab".into(), |index| format!("tab {index}"));
        match self.action {
            TabAction::List => harmless_if(true, "List the browser's tabs".into()),
            TabAction::Select if self.index.is_none() => Err(invalid("`index` says which tab to select")),
            TabAction::Select => harmless_if(true, format!("Go to {tab}")),
            TabAction::Close => harmless_if(false, format!("Close {tab}, with whatever is unsaved in it")),
        }
    }

    async fn run(self, _: &Call, mut driver: Driver<'_>, _: Look) -> Result<Output> {
        let mut arguments = json!({"action": self.action});
        if let Some(index) = self.index {
            arguments["index"] = Value::from(index);
        }
        let reply = driver.send("tabs", arguments).await?;
        match driver.failure(&reply) {
            Some(failure) => Ok(failure),
            None if self.action == TabAction::Select => driver.show(Detail::Whole).await,
            None => {
                Ok(Output::text(reply.section("Result").collect::<Vec<_>>().join("\n"))
                    .outside("a page in the browser"))
            }
        }
    }
}
