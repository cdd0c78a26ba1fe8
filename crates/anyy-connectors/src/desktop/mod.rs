//! The `computer_use` toolset: seeing and working the user's desktop, on macOS and X11.

mod keys;
#[cfg(target_os = "macos")]
mod macos;
mod screen;
#[cfg(not(target_os = "macos"))]
mod x11;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use anyy_config::ComputerUseConfig;
use anyy_host::spawn::Environment;
use anyy_runtime::{Call, Governance, Output, Plan, Risk, Session, Settings, Spec, Tool, blocking, invalid};
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::screen::{Button, Frame, Input, Point, Screen, Step};
use crate::bad_argument;

const MAX_TYPED_CHARS: usize = 5_000;
const MAX_NOTCHES: i32 = 100;

#[derive(Default)]
pub(crate) struct ComputerUse {
    /// The frame of each session's last screenshot, which its coordinates refer to.
    frames: Mutex<HashMap<String, Frame>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Capture,
    Click,
    Drag,
    Scroll,
    Type,
    Key,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Args {
    action: Action,
    x: Option<i32>,
    y: Option<i32>,
    /// Where a drag ends
    to_x: Option<i32>,
    to_y: Option<i32>,
    button: Option<Button>,
    /// 2 for a double click
    count: Option<u8>,
    /// Wheel notches to the right
    dx: Option<i32>,
    /// Wheel notches down
    dy: Option<i32>,
    /// What to type, or keys such as ctrl+l
    text: Option<String>,
}

#[async_trait]
impl Tool for ComputerUse {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "See and work the user's desktop. Capture first: x and y are pixels of that screenshot.";
        let governance = Governance::ALWAYS_CONFIRM.risk(Risk::Dangerous).timeout_ms(180_000);
        Spec::new("computer_use", "computer_use", description, governance)
    }

    fn unavailable(&self, settings: &Settings, session: &Session) -> Option<String> {
        crate::private(session, settings.config.computer_use.enabled, "run `anyy computer-use enable`")
    }

    async fn prepare(&self, call: &Call, args: &Args, _: Plan) -> Result<Plan> {
        if args.action == Action::Capture {
            let mut plan = Plan::new("Capture the screen").detail("Shown to the model", "everything on the screen");
            plan.facts.grant_key = Some("desktop capture".into());
            plan.facts.session_key = true;
            return Ok(plan);
        }
        let (args, shown) = (args.clone(), self.frames.lock().get(&call.session.id).copied());
        with_screen(display_of(call), false, move |screen| {
            let frame = Frame::of(screen.size()?);
            if shown.is_some_and(|shown| shown != frame) {
                return Err(invalid("the screen has changed size since the screenshot: capture it again"));
            }
            let input = args.input(&frame).map_err(bad_argument)?;
            let window = screen.target(input.point())?;
            let mut plan = describe(&input, frame.screen);
            plan.details.extend(window.iter().map(|window| ("Window".to_owned(), window.title.clone())));
            plan.undo = Some("It cannot be undone.".into());
            plan.with_payload(Step { input, screen: frame.screen, window })
        })
        .await
    }

    async fn run(&self, call: &Call, args: Args, mut plan: Plan) -> Result<Output> {
        if args.action != Action::Capture {
            let step: Step = plan.take_payload()?;
            with_screen(display_of(call), false, move |screen| step.perform(screen)).await?;
            return Ok(Output::text("Done. Capture the screen to see the result."));
        }
        let (frame, png) = with_screen(display_of(call), false, screen::screenshot).await?;
        self.frames.lock().insert(call.session.id.clone(), frame);
        let artifact = crate::keep(call, "screen.png".into(), "image/png", png).await?;
        let output = Output::text(format!("A {}x{} screenshot: {artifact}", frame.picture.0, frame.picture.1));
        let scale = f64::from(frame.screen.0) / f64::from(frame.picture.0);
        Ok(output.meta("scale", scale).showing(&artifact).artifact(artifact).outside("the screen"))
    }
}

impl Args {
    fn input(&self, frame: &Frame) -> Result<Input> {
        let at = || frame.locate(self.x.zip(self.y).context("this action needs `x` and `y`")?);
        let text = || self.text.as_deref().filter(|text| !text.is_empty()).context("this action needs `text`");
        Ok(match self.action {
            Action::Capture | Action::Click => {
                let count = self.count.unwrap_or(1).max(1);
                ensure!(count <= 3, "`count` takes 1 to 3");
                Input::Click { at: at()?, button: self.button.unwrap_or_default(), count }
            }
            Action::Drag => {
                let to = self.to_x.zip(self.to_y).context("a drag needs `to_x` and `to_y`")?;
                Input::Drag { from: at()?, to: frame.locate(to)? }
            }
            Action::Scroll => {
                let by = (self.dx.unwrap_or(0), self.dy.unwrap_or(0));
                let within = [by.0, by.1].iter().all(|notches| (-MAX_NOTCHES..=MAX_NOTCHES).contains(notches));
                ensure!(within && by != (0, 0), "a scroll needs `dx` or `dy`, of at most {MAX_NOTCHES} notches");
                Input::Scroll { at: at()?, by }
            }
            Action::Type => {
                let text = text()?.replace("\r\n", "\n");
                ensure!(
                    !anyy_text::exceeds(&text, MAX_TYPED_CHARS),
                    "`text` takes at most {MAX_TYPED_CHARS} characters"
                );
                let control = text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
                ensure!(!control, "`text` has a control character: press it with the action `key`");
                Input::Type(text)
            }
            Action::Key => {
                keys::combination(text()?)?;
                Input::Keys(text()?.to_owned())
            }
        })
    }
}

fn describe(input: &Input, (width, height): Point) -> Plan {
    let place = |(x, y): &Point| format!("({x}, {y})");
    let plan = match input {
        Input::Click { at, button, count } => {
            let times = ["", " twice", " three times"][usize::from(*count) - 1];
            Plan::new(format!("{button:?}-click{times} at {}", place(at)))
        }
        Input::Drag { from, to } => Plan::new(format!("Drag from {} to {}", place(from), place(to))),
        Input::Scroll { at, by } => Plan::new(format!("Scroll {} right and {} down at {}", by.0, by.1, place(at))),
        Input::Keys(keys) => return Plan::new(format!("Press {keys}")),
        Input::Type(text) => return Plan::new("Type text").detail("Text", text.replace('\n', "⏎\n")),
    };
    plan.detail("Screen", format!("{width}x{height}"))
}

/// The client's own display goes first, since its number can change with each login.
pub fn display(environment: &Environment, config: &ComputerUseConfig) -> Option<String> {
    let own = environment.get("DISPLAY").filter(|name| name.starts_with(':')).map(str::to_owned);
    own.or_else(|| config.display.clone())
}

fn display_of(call: &Call) -> Option<String> {
    display(&call.settings.child_environment(), &call.settings.config.computer_use)
}

/// Takes a real screenshot, and says how large the screen is. With `ask`, macOS offers any missing permission.
pub async fn check(display: Option<String>, ask: bool) -> Result<String> {
    let (Frame { screen, picture }, _) = with_screen(display, ask, screen::screenshot).await?;
    Ok(format!("The screen is {}x{}, and screenshots are {}x{}.", screen.0, screen.1, picture.0, picture.1))
}

/// Runs `work` on the desktop, one at a time: there is one pointer and one keyboard.
async fn with_screen<T: Send + 'static>(
    #[cfg_attr(target_os = "macos", expect(unused_variables))] display: Option<String>,
    #[cfg_attr(not(target_os = "macos"), expect(unused_variables))] ask: bool,
    work: impl FnOnce(&mut dyn Screen) -> Result<T> + Send + 'static,
) -> Result<T> {
    static TURN: Mutex<()> = Mutex::new(());
    blocking(move || {
        let _turn = TURN.lock();
        #[cfg(target_os = "macos")]
        let screen = macos::Mac::open(ask);
        #[cfg(not(target_os = "macos"))]
        let screen = x11::X11::open(display.as_deref());
        work(&mut screen.map_err(|error| anyy_runtime::unavailable(format!("{error:#}")))?)
    })
    .await
}
