//! The macOS desktop: the main display through `screencapture`, and input through Quartz events.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use anyy_host::spawn::{Command, Environment};
use core_graphics::access::ScreenCaptureAccess;
use enigo::{Axis, Coordinate, Direction, Enigo, Keyboard, Mouse, NewConError, Settings};
use image::RgbImage;

use super::keys::Key;
use super::screen::{Button, Point, Screen, Window};

pub struct Mac(Enigo);

impl Mac {
    /// With `ask`, macOS shows its own dialog for a permission that is missing.
    pub fn open(ask: bool) -> Result<Self> {
        let settings = Settings { open_prompt_to_get_permissions: ask, ..Settings::default() };
        let input = Enigo::new(&settings);
        // Without this permission `screencapture` may succeed, with a picture of the wallpaper alone.
        if !(if ask { ScreenCaptureAccess.request() } else { ScreenCaptureAccess.preflight() }) {
            bail!(missing("Screen Recording"));
        }
        match input {
            Err(NewConError::NoPermission) => bail!(missing("Accessibility")),
            input => Ok(Self(input?)),
        }
    }
}

fn missing(permission: &str) -> String {
    format!(
        "macOS does not give Anyy the {permission} permission. In System Settings > Privacy & Security > {permission}, \
         turn on the program that starts the gateway: your terminal, or anyy if it is installed as a service. If it is \
         on already, the entry is for an earlier version: remove it and add it again. Then run `anyy gateway stop`"
    )
}

fn run(program: &str, args: &[&str]) -> Result<String> {
    let command = Command::new(program, Environment::empty()).args(args);
    let output = crate::local::output(command, program, b"", Duration::from_secs(20));
    tokio::runtime::Handle::current().block_on(output)
}

fn direction(down: bool) -> Direction {
    if down { Direction::Press } else { Direction::Release }
}

impl Screen for Mac {
    fn size(&mut self) -> Result<Point> {
        // Despite its name, `CGDisplayPixelsWide` counts points. A Retina capture has twice as many pixels.
        Ok(self.0.main_display()?)
    }

    fn capture(&mut self) -> Result<RgbImage> {
        let directory = tempfile::tempdir()?;
        let path = directory.path().join("screen.png");
        let captured = run("/usr/sbin/screencapture", &["-x", "-m", "-t", "png", &path.to_string_lossy()]);
        captured.with_context(|| missing("Screen Recording"))?;
        Ok(image::open(&path).with_context(|| missing("Screen Recording"))?.into_rgb8())
    }

    /// The application in front, whatever the point: it decides both where keys go and which windows are on top.
    fn target(&mut self, _: Option<Point>) -> Result<Option<Window>> {
        const FRONT: &str = "ObjC.import('AppKit'); const app = $.NSWorkspace.sharedWorkspace.frontmostApplication; \
                             JSON.stringify({id: app.bundleIdentifier.js, title: app.localizedName.js})";
        Ok(serde_json::from_str(&run("/usr/bin/osascript", &["-l", "JavaScript", "-e", FRONT])?).ok())
    }

    fn activate(&mut self, window: &Window) -> Result<()> {
        run("/usr/bin/open", &["-b", &window.id]).map(drop)
    }

    fn move_to(&mut self, (x, y): Point) -> Result<()> {
        self.0.move_mouse(x, y, Coordinate::Abs)?;
        // enigo clicks where the system says that the pointer is, which lags behind the event.
        sleep(Duration::from_millis(50));
        Ok(())
    }

    fn button(&mut self, button: Button, down: bool) -> Result<()> {
        let button = match button {
            Button::Left => enigo::Button::Left,
            Button::Middle => enigo::Button::Middle,
            Button::Right => enigo::Button::Right,
        };
        Ok(self.0.button(button, direction(down))?)
    }

    fn scroll(&mut self, (right, down): Point) -> Result<()> {
        const LINES_A_NOTCH: i32 = 3;
        self.0.scroll(right * LINES_A_NOTCH, Axis::Horizontal)?;
        Ok(self.0.scroll(down * LINES_A_NOTCH, Axis::Vertical)?)
    }

    fn press(&mut self, keys: &[Key]) -> Result<()> {
        let strokes = keys.iter().map(|key| (key, true)).chain(keys.iter().rev().map(|key| (key, false)));
        for (key, down) in strokes {
            self.0.key(native(*key), direction(down))?;
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<()> {
        Ok(self.0.text(text)?)
    }
}

fn native(key: Key) -> enigo::Key {
    use enigo::Key as Native;
    use enigo::Key::{F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12};
    match key {
        Key::Control => Native::Control,
        Key::Shift => Native::Shift,
        Key::Alt => Native::Alt,
        Key::Meta => Native::Meta,
        Key::Enter => Native::Return,
        Key::Tab => Native::Tab,
        Key::Escape => Native::Escape,
        Key::Backspace => Native::Backspace,
        Key::Delete => Native::Delete,
        Key::Home => Native::Home,
        Key::End => Native::End,
        Key::PageUp => Native::PageUp,
        Key::PageDown => Native::PageDown,
        Key::Left => Native::LeftArrow,
        Key::Up => Native::UpArrow,
        Key::Right => Native::RightArrow,
        Key::Down => Native::DownArrow,
        Key::Function(number) => [F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12][usize::from(number) - 1],
        Key::Character(' ') => Native::Space,
        Key::Character(character) => Native::Unicode(character),
    }
}
