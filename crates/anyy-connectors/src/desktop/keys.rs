//! Keys and their combinations, as a model names them.

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Control,
    Shift,
    Alt,
    /// Command on a Mac, Super elsewhere.
    Meta,
    Enter,
    Tab,
    Escape,
    Backspace,
    Delete,
    Home,
    End,
    PageUp,
    PageDown,
    Left,
    Up,
    Right,
    Down,
    /// F1 to F12.
    Function(u8),
    Character(char),
}

/// Reads a combination such as `ctrl+shift+t`, in the order in which its keys go down.
pub fn combination(text: &str) -> Result<Vec<Key>> {
    let text = text.trim().replace("++", "+plus");
    let names: Vec<&str> = if text == "+" { vec!["plus"] } else { text.split('+').map(str::trim).collect() };
    ensure!(names.len() <= 5, "a combination has at most five keys");
    let known = |name: &&str| {
        key(name).with_context(|| format!("`{name}` is not a key: use a character or a name such as enter, cmd or f5"))
    };
    names.iter().map(known).collect()
}

fn key(name: &str) -> Option<Key> {
    // `ctrl+C` means the C key and not a capital.
    let name = name.to_lowercase().replace("page_", "page");
    Some(match name.strip_prefix("arrow").unwrap_or(&name) {
        "ctrl" | "control" => Key::Control,
        "shift" => Key::Shift,
        "alt" | "option" => Key::Alt,
        "cmd" | "command" | "meta" | "super" | "win" => Key::Meta,
        "enter" | "return" => Key::Enter,
        "tab" => Key::Tab,
        "esc" | "escape" => Key::Escape,
        "backspace" => Key::Backspace,
        "del" | "delete" => Key::Delete,
        "home" => Key::Home,
        "end" => Key::End,
        "pageup" => Key::PageUp,
        "pagedown" => Key::PageDown,
        "left" => Key::Left,
        "up" => Key::Up,
        "right" => Key::Right,
        "down" => Key::Down,
        "space" => Key::Character(' '),
        "plus" => Key::Character('+'),
        "minus" => Key::Character('-'),
        name => match name.parse::<char>() {
            Ok(character) if !character.is_control() => Key::Character(character),
            _ => Key::Function(name.strip_prefix('f')?.parse().ok().filter(|number| (1..=12).contains(number))?),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn combinations_are_read_however_they_are_spelled() {
        assert_eq!(combination("Cmd + Shift+T").unwrap(), [Key::Meta, Key::Shift, Key::Character('t')]);
        assert_eq!(combination("ctrl++").unwrap(), [Key::Control, Key::Character('+')]);
        assert_eq!(combination("F+Page_Down+f12").unwrap(), [Key::Character('f'), Key::PageDown, Key::Function(12)]);
        for bad in ["", "ctrl+", "f13", "hello"] {
            assert!(combination(bad).unwrap_err().to_string().contains("is not a key"), "{bad}");
        }
    }
}
