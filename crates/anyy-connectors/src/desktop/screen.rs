//! What every desktop must offer, and the actions that are built from it.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use image::RgbImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::{self, Key};

/// A place or a size, in the units that the pointer moves in: points on macOS, pixels on X11.
pub type Point = (i32, i32);

/// Model providers shrink larger pictures on their own, after which a model's coordinates are off.
const MAX_EDGE: f64 = 1280.0;
const MAX_PIXELS: f64 = 1280.0 * 800.0;

/// A desktop. Every method blocks.
pub trait Screen {
    fn size(&mut self) -> Result<Point>;
    /// The whole screen, at whatever resolution the display has.
    fn capture(&mut self) -> Result<RgbImage>;
    /// The window that a click there would reach, or with no point the one that keys would reach.
    fn target(&mut self, at: Option<Point>) -> Result<Option<Window>>;
    /// Asks for a window to be raised and given the keyboard.
    fn activate(&mut self, window: &Window) -> Result<()>;
    fn move_to(&mut self, point: Point) -> Result<()>;
    fn button(&mut self, button: Button, down: bool) -> Result<()>;
    /// Turns the wheel by notches: right and down are positive.
    fn scroll(&mut self, by: Point) -> Result<()>;
    /// Presses the keys in order, then releases them in reverse.
    fn press(&mut self, keys: &[Key]) -> Result<()>;
    /// Types text that has no control characters.
    fn write(&mut self, text: &str) -> Result<()>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub id: String,
    pub title: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

/// How a screenshot relates to the screen that it was taken of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub screen: Point,
    pub picture: Point,
}

impl Frame {
    pub fn of(screen: Point) -> Self {
        let (width, height) = (f64::from(screen.0), f64::from(screen.1));
        let scale = (MAX_EDGE / width.max(height)).min((MAX_PIXELS / (width * height)).sqrt()).min(1.0);
        Self { screen, picture: ((width * scale).round() as i32, (height * scale).round() as i32) }
    }

    /// The screen position at the middle of a pixel of the picture.
    pub fn locate(&self, (x, y): Point) -> Result<Point> {
        let (width, height) = self.picture;
        ensure!(
            (0..width).contains(&x) && (0..height).contains(&y),
            "({x}, {y}) is outside the {width}x{height} screenshot"
        );
        Ok(((2 * x + 1) * self.screen.0 / (2 * width), (2 * y + 1) * self.screen.1 / (2 * height)))
    }
}

/// A screenshot as PNG, at the size of its frame.
pub fn screenshot(screen: &mut dyn Screen) -> Result<(Frame, Vec<u8>)> {
    let frame = Frame::of(screen.size()?);
    let (mut picture, size) = (screen.capture()?, (frame.picture.0 as u32, frame.picture.1 as u32));
    if picture.dimensions() != size {
        picture = image::imageops::thumbnail(&picture, size.0, size.1);
    }
    let mut png = Vec::new();
    picture.write_with_encoder(image::codecs::png::PngEncoder::new(&mut png))?;
    Ok((frame, png))
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    Click { at: Point, button: Button, count: u8 },
    Drag { from: Point, to: Point },
    Scroll { at: Point, by: Point },
    Type(String),
    Keys(String),
}

/// An input, with the state of the desktop that it was approved for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub input: Input,
    pub screen: Point,
    pub window: Option<Window>,
}

impl Input {
    pub fn point(&self) -> Option<Point> {
        match self {
            Self::Click { at, .. } | Self::Drag { from: at, .. } | Self::Scroll { at, .. } => Some(*at),
            Self::Type(_) | Self::Keys(_) => None,
        }
    }
}

impl Step {
    pub fn perform(&self, screen: &mut dyn Screen) -> Result<()> {
        let moved = self.input.point().is_some() && screen.size()? != self.screen;
        ensure!(!moved, "the screen has changed size since the screenshot, so nothing was done: capture it again");
        self.restore_window(screen)?;
        if let Some(point) = self.input.point() {
            screen.move_to(point)?;
        }
        match &self.input {
            Input::Click { button, count, .. } => {
                (0..*count).try_for_each(|_| screen.button(*button, true).and(screen.button(*button, false)))
            }
            Input::Drag { from, to } => {
                // Programs tell a drag from a click by the movement in between.
                const STEPS: i32 = 12;
                screen.button(Button::Left, true)?;
                let moved = (1..=STEPS).try_for_each(|step| {
                    sleep(Duration::from_millis(10));
                    screen.move_to((from.0 + (to.0 - from.0) * step / STEPS, from.1 + (to.1 - from.1) * step / STEPS))
                });
                moved.and(screen.button(Button::Left, false))
            }
            Input::Scroll { by, .. } => screen.scroll(*by),
            Input::Keys(text) => screen.press(&keys::combination(text)?),
            Input::Type(text) => text.split_inclusive(['\n', '\t']).try_for_each(|piece| {
                screen.write(piece.trim_end_matches(['\n', '\t']))?;
                match piece.chars().next_back() {
                    Some('\n') => screen.press(&[Key::Enter]),
                    Some('\t') => screen.press(&[Key::Tab]),
                    _ => Ok(()),
                }
            }),
        }
    }

    /// Approving takes the user to another window, which would then get the input instead of the one in the plan.
    fn restore_window(&self, screen: &mut dyn Screen) -> Result<()> {
        let wanted = self.window.as_ref().map(|window| &window.id);
        for attempt in 0..60 {
            if screen.target(self.input.point())?.as_ref().map(|window| &window.id) == wanted {
                return Ok(());
            }
            match &self.window {
                Some(window) if attempt > 0 || screen.activate(window).is_ok() => sleep(Duration::from_millis(50)),
                _ => break,
            }
        }
        bail!("the input would now reach another window than the one that was approved, so nothing was done")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_of_the_screenshot_maps_to_the_part_of_the_screen_that_it_shows() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let frame = Frame::of((rng.i32(300..8000), rng.i32(300..5000)));
            assert!(frame.picture.0.max(frame.picture.1) <= 1280 && frame.picture.0 <= frame.screen.0);
            let pixel = (rng.i32(0..frame.picture.0), rng.i32(0..frame.picture.1));
            let (x, y) = frame.locate(pixel).unwrap();
            let shown =
                |at: i32, picture: i32, screen: i32| (f64::from(at) + 0.5) * f64::from(picture) / f64::from(screen);
            assert_eq!(shown(x, frame.picture.0, frame.screen.0) as i32, pixel.0, "{frame:?}");
            assert_eq!(shown(y, frame.picture.1, frame.screen.1) as i32, pixel.1, "{frame:?}");
            assert!(frame.locate(frame.picture).is_err() && frame.locate((-1, 0)).is_err());
        }
    }
}
