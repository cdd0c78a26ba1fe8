//! The X11 desktop, through the XTEST and XKB extensions. It needs no C library.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use image::RgbImage;
use x11rb::CURRENT_TIME;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::xkb::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{self, AtomEnum, ConnectionExt as _, EventMask, ImageFormat, ImageOrder, ModMask};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;

use super::keys::Key;
use super::screen::{Button, Point, Screen, Window};

/// The values of the input focus that are not windows: none, and wherever the pointer is.
const FOLLOWS_POINTER: u32 = 1;

pub struct X11 {
    connection: RustConnection,
    root: xproto::Window,
}

impl X11 {
    pub fn open(display: Option<&str>) -> Result<Self> {
        let display = display.context("there is no display: run `anyy computer-use enable` from a desktop session")?;
        let (connection, number) = x11rb::connect(Some(display)).with_context(|| {
            format!("cannot open the X display {display}: check `computer_use.display`, and the gateway's XAUTHORITY")
        })?;
        let has = |name| connection.extension_information(name).map(|extension| extension.is_some());
        ensure!(
            !has("XWAYLAND")?,
            "this is a Wayland desktop, which hides its windows from X11: log in to an Xorg session"
        );
        ensure!(has("XTEST")? && has("XKEYBOARD")?, "the X server lacks the XTEST or XKEYBOARD extension");
        connection.xkb_use_extension(1, 0)?.reply()?;
        Ok(Self { root: connection.setup().roots[number].root, connection })
    }

    fn fake(&self, event: u8, detail: u8, (x, y): Point) -> Result<()> {
        Ok(self.connection.xtest_fake_input(event, detail, CURRENT_TIME, self.root, x as i16, y as i16, 0)?.check()?)
    }

    fn click(&self, button: u8, down: bool) -> Result<()> {
        self.fake(if down { xproto::BUTTON_PRESS_EVENT } else { xproto::BUTTON_RELEASE_EVENT }, button, (0, 0))
    }

    fn atom(&self, name: &str) -> Result<xproto::Atom> {
        Ok(self.connection.intern_atom(false, name.as_bytes())?.reply()?.atom)
    }

    fn property(&self, window: xproto::Window, name: &str) -> Option<Vec<u8>> {
        let reply = self.connection.get_property(false, window, self.atom(name).ok()?, AtomEnum::ANY, 0, 256).ok()?;
        reply.reply().ok().map(|reply| reply.value).filter(|value| !value.is_empty())
    }

    /// The program's own window inside the frame that a window manager puts around it.
    fn client(&self, window: xproto::Window, depth: u8) -> Option<xproto::Window> {
        if self.property(window, "WM_STATE").is_some() {
            return Some(window);
        }
        let children = self.connection.query_tree(window).ok()?.reply().ok()?.children;
        children.into_iter().rev().find_map(|child| self.client(child, depth.checked_sub(1)?))
    }

    /// Types each group of key symbols as one stroke.
    fn strike(&self, strokes: &[Vec<u32>]) -> Result<()> {
        // Caps Lock or a second layout would turn the same keys into other characters.
        let keyboard = xkb::ID::USE_CORE_KBD.into();
        let state = self.connection.xkb_get_state(keyboard)?.reply()?;
        let lock = |locks, group| -> Result<()> {
            let none = ModMask::default();
            Ok(self
                .connection
                .xkb_latch_lock_state(keyboard, ModMask::LOCK, locks, true, group, none, false, 0)?
                .check()?)
        };
        let mut layout = Layout::read(&self.connection)?;
        lock(ModMask::default(), xkb::Group::M1)?;
        let struck = strokes.iter().try_for_each(|symbols| {
            let codes = symbols.iter().map(|symbol| layout.codes(*symbol)).collect::<Result<Vec<_>>>()?.concat();
            let pressed = codes.iter().try_for_each(|code| self.fake(xproto::KEY_PRESS_EVENT, *code, (0, 0)));
            pressed.and(codes.iter().rev().try_for_each(|code| self.fake(xproto::KEY_RELEASE_EVENT, *code, (0, 0))))
        });
        struck.and(layout.restore()).and(lock(state.locked_mods & ModMask::LOCK, state.locked_group))
    }
}

impl Screen for X11 {
    fn size(&mut self) -> Result<Point> {
        let geometry = self.connection.get_geometry(self.root)?.reply()?;
        Ok((geometry.width.into(), geometry.height.into()))
    }

    fn capture(&mut self) -> Result<RgbImage> {
        let (width, height) = self.size()?;
        let request =
            self.connection.get_image(ImageFormat::Z_PIXMAP, self.root, 0, 0, width as u16, height as u16, !0);
        let reply = request?.reply()?;
        let (bits, layout_fits) = match reply.depth {
            30 => (10, true),
            depth => (8, matches!(depth, 24 | 32) && reply.data.len() == (width * height * 4) as usize),
        };
        let little_endian = self.connection.setup().image_byte_order == ImageOrder::LSB_FIRST;
        ensure!(layout_fits && little_endian, "a display of depth {} cannot be captured: use 24 or 30", reply.depth);
        let mut rgb = Vec::with_capacity(reply.data.len() / 4 * 3);
        for pixel in reply.data.as_chunks().0 {
            let pixel = u32::from_le_bytes(*pixel) >> (bits - 8);
            rgb.extend_from_slice(&[(pixel >> (2 * bits)) as u8, (pixel >> bits) as u8, pixel as u8]);
        }
        RgbImage::from_raw(width as u32, height as u32, rgb).context("the X server sent a short picture")
    }

    fn target(&mut self, at: Option<Point>) -> Result<Option<Window>> {
        let connection = &self.connection;
        let mut window = match at {
            Some((x, y)) => connection.translate_coordinates(self.root, self.root, x as i16, y as i16)?.reply()?.child,
            None => match connection.get_input_focus()?.reply()?.focus {
                FOLLOWS_POINTER => connection.query_pointer(self.root)?.reply()?.child,
                focus => focus,
            },
        };
        if window == x11rb::NONE || window == self.root {
            return Ok(None);
        }
        while let parent = connection.query_tree(window)?.reply()?.parent
            && parent != self.root
        {
            window = parent;
        }
        let window = self.client(window, 3).unwrap_or(window);
        let title =
            self.property(window, "_NET_WM_NAME").or_else(|| self.property(window, "WM_NAME")).unwrap_or_default();
        Ok(Some(Window { id: window.to_string(), title: anyy_text::one_line(&anyy_text::decode(&title), 100) }))
    }

    fn activate(&mut self, window: &Window) -> Result<()> {
        let window = window.id.parse()?;
        if self.property(self.root, "_NET_ACTIVE_WINDOW").is_some() {
            // Source 2 marks the request as the user's own, which window managers do not treat as stealing the focus.
            let request =
                xproto::ClientMessageEvent::new(32, window, self.atom("_NET_ACTIVE_WINDOW")?, [2, 0, 0, 0, 0u32]);
            let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
            return Ok(self.connection.send_event(false, self.root, mask, request)?.check()?);
        }
        let on_top = xproto::ConfigureWindowAux::new().stack_mode(xproto::StackMode::ABOVE);
        self.connection.configure_window(window, &on_top)?.check()?;
        Ok(self.connection.set_input_focus(xproto::InputFocus::POINTER_ROOT, window, CURRENT_TIME)?.check()?)
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        self.fake(xproto::MOTION_NOTIFY_EVENT, 0, point)
    }

    fn button(&mut self, button: Button, down: bool) -> Result<()> {
        let logical = match button {
            Button::Left => 1,
            Button::Middle => 2,
            Button::Right => 3,
        };
        self.click(logical, down)
    }

    fn scroll(&mut self, (right, down): Point) -> Result<()> {
        for (button, notches) in [(4, -down), (5, down), (6, -right), (7, right)] {
            (0..notches).try_for_each(|_| self.click(button, true).and(self.click(button, false)))?;
        }
        Ok(())
    }

    fn press(&mut self, keys: &[Key]) -> Result<()> {
        self.strike(&[keys.iter().map(|key| symbol(*key)).collect()])
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.strike(&text.chars().map(|character| vec![symbol(Key::Character(character))]).collect::<Vec<_>>())
    }
}

/// The keyboard's layout, on whose unused keys the characters that it lacks are put for a moment.
struct Layout<'a> {
    connection: &'a RustConnection,
    /// Each key's code, and its symbols without and with Shift.
    keys: Vec<(u8, [u32; 2])>,
    unused: Vec<u8>,
    borrowed: Vec<(u8, [u32; 2])>,
}

impl<'a> Layout<'a> {
    fn read(connection: &'a RustConnection) -> Result<Self> {
        let (first, last) = (connection.setup().min_keycode, connection.setup().max_keycode);
        let mapping = connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let rows = (first..=last).zip(mapping.keysyms.chunks(usize::from(mapping.keysyms_per_keycode).max(1)));
        let keys: Vec<_> = rows.clone().map(|(code, row)| (code, [row[0], row.get(1).copied().unwrap_or(0)])).collect();
        let unused = rows.filter(|(_, row)| row.iter().all(|symbol| *symbol == 0)).map(|(code, _)| code).collect();
        Ok(Self { connection, keys, unused, borrowed: Vec::new() })
    }

    /// The keys to hold down for a symbol.
    fn codes(&mut self, wanted: u32) -> Result<Vec<u8>> {
        let find = |level: usize, wanted| {
            self.keys.iter().chain(&self.borrowed).find(|(_, symbols)| symbols[level] == wanted).map(|(code, _)| *code)
        };
        if let Some(code) = find(0, wanted) {
            return Ok(vec![code]);
        }
        if let Some((shift, code)) = find(0, symbol(Key::Shift)).zip(find(1, wanted)) {
            return Ok(vec![shift, code]);
        }
        if self.unused.is_empty() {
            self.restore()?;
        }
        let code =
            self.unused.pop().context("the keyboard layout lacks this character, and has no unused key for it")?;
        self.connection.change_keyboard_mapping(1, code, 2, &[wanted; 2])?.check()?;
        self.borrowed.push((code, [wanted; 2]));
        // Programs fetch the new layout when they hear of it, and would misread a key that arrived meanwhile.
        sleep(Duration::from_millis(10));
        Ok(vec![code])
    }

    fn restore(&mut self) -> Result<()> {
        if !self.borrowed.is_empty() {
            // A program looks a key up when it gets round to the event, and X11 has no way to tell when that is.
            sleep(Duration::from_millis(500));
        }
        for (code, _) in std::mem::take(&mut self.borrowed) {
            self.connection.change_keyboard_mapping(1, code, 2, &[0; 2])?.check()?;
            self.unused.push(code);
        }
        Ok(())
    }
}

/// The key's symbol, from X11's `keysymdef.h`.
fn symbol(key: Key) -> u32 {
    match key {
        Key::Shift => 0xffe1,
        Key::Control => 0xffe3,
        Key::Alt => 0xffe9,
        Key::Meta => 0xffeb,
        Key::Backspace => 0xff08,
        Key::Tab => 0xff09,
        Key::Enter => 0xff0d,
        Key::Escape => 0xff1b,
        Key::Delete => 0xffff,
        Key::Home => 0xff50,
        Key::Left => 0xff51,
        Key::Up => 0xff52,
        Key::Right => 0xff53,
        Key::Down => 0xff54,
        Key::PageUp => 0xff55,
        Key::PageDown => 0xff56,
        Key::End => 0xff57,
        Key::Function(number) => 0xffbd + u32::from(number),
        Key::Character(latin1 @ '\0'..='\u{ff}') => latin1.into(),
        Key::Character(character) => 0x0100_0000 + u32::from(character),
    }
}
