//! Folder names, which travel in IMAP's variant of UTF-7 (RFC 3501, section 5.1.3), and the roles of folders.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use imap_proto::{MailboxListData, NameAttribute};

const BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::IMAP_MUTF7, NO_PAD);

/// Each role, its mark (RFC 6154), and the names that it goes by on servers that mark nothing.
const ROLES: [(&str, NameAttribute, &[&str]); 6] = [
    ("sent", NameAttribute::Sent, &["sent", "sent items", "sent messages", "sent mail", "已发送"]),
    ("drafts", NameAttribute::Drafts, &["drafts", "草稿箱"]),
    ("trash", NameAttribute::Trash, &["trash", "deleted items", "deleted messages", "已删除"]),
    ("junk", NameAttribute::Junk, &["junk", "spam", "junk email", "垃圾邮件"]),
    ("archive", NameAttribute::Archive, &["archive"]),
    ("all", NameAttribute::All, &[]),
];

pub struct Folder {
    /// As people read it.
    pub name: String,
    pub role: Option<&'static str>,
}

impl Folder {
    /// The folder that a `LIST` response names, unless it only holds other folders.
    pub fn from_list(entry: &MailboxListData) -> Option<Self> {
        if entry.name_attributes.contains(&NameAttribute::NoSelect) {
            return None;
        }
        let name = decode(&entry.name.replace("\\\"", "\"").replace("\\\\", "\\"));
        let role = ROLES.iter().find(|(_, mark, _)| entry.name_attributes.contains(mark)).map(|(role, ..)| *role);
        Some(Self { name, role })
    }
}

/// The folder with this name, whatever its case, or else with this role.
pub fn find<'a>(folders: &'a [Folder], wanted: &str) -> Result<&'a Folder> {
    let lower = wanted.to_lowercase();
    let usual = ROLES.iter().find(|(role, ..)| *role == lower).map_or(&[][..], |(.., names)| names);
    let leaf = |folder: &Folder| folder.name.rsplit(['/', '.']).next().unwrap_or_default().to_lowercase();
    let first = |test: &dyn Fn(&Folder) -> bool| folders.iter().find(|folder| test(folder));
    first(&|folder| folder.name == wanted)
        .or_else(|| first(&|folder| folder.role == Some(&lower)))
        .or_else(|| first(&|folder| folder.name.to_lowercase() == lower))
        .or_else(|| first(&|folder| usual.contains(&leaf(folder).as_str())))
        .with_context(|| format!("there is no folder `{wanted}`; there are: {}", list(folders)))
}

pub fn list(folders: &[Folder]) -> String {
    let describe = |folder: &Folder| match folder.role.filter(|role| !role.eq_ignore_ascii_case(&folder.name)) {
        Some(role) => format!("{} ({role})", folder.name),
        None => folder.name.clone(),
    };
    folders.iter().map(describe).collect::<Vec<_>>().join(", ")
}

pub fn encode(name: &str) -> String {
    let plain = |c: &char| (' '..='~').contains(c);
    let chars: Vec<char> = name.chars().collect();
    let encode_run = |run: &[char]| {
        let text: String = run.iter().collect();
        match plain(&run[0]) {
            true => text.replace('&', "&-"),
            false => format!("&{}-", BASE64.encode(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>())),
        }
    };
    chars.chunk_by(|a, b| plain(a) == plain(b)).map(encode_run).collect()
}

fn decode(name: &str) -> String {
    let decode_run = |run: &str| {
        let (encoded, plain) = run.split_once('-')?;
        let bytes = BASE64.decode(encoded).ok()?;
        let units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)).collect();
        Some(if units.is_empty() { "&".to_owned() } else { String::from_utf16(&units).ok()? } + plain)
    };
    let mut runs = name.split('&');
    let first = runs.next().unwrap_or_default().to_owned();
    runs.fold(first, |decoded, run| decoded + &decode_run(run).unwrap_or_else(|| format!("&{run}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_wire() {
        assert_eq!(encode("Entwürfe & 已发送"), "Entw&APw-rfe &- &XfJT0ZAB-");
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let name: String =
                (0..rng.usize(..12)).filter_map(|_| rng.choice(['a', '&', '-', 'ü', '箱', '🙂', '\n'])).collect();
            assert!(encode(&name).bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            assert_eq!(decode(&encode(&name)), name);
        }
    }
}
