//! The short list of commands that run unasked where no kernel guard can watch them.

use super::{Clarity, Script, UNKNOWN};

/// Programs that no argument makes write, or run something else.
const ALWAYS: &[&str] = &[
    "basename",
    "cat",
    "cd",
    "cmp",
    "comm",
    "cut",
    "df",
    "dirname",
    "du",
    "echo",
    "false",
    "fold",
    "head",
    "id",
    "ls",
    "md5sum",
    "nl",
    "nproc",
    "od",
    "paste",
    "pwd",
    "readlink",
    "realpath",
    "rev",
    "seq",
    "sha1sum",
    "sha256sum",
    "sleep",
    "stat",
    "tac",
    "tail",
    "tr",
    "true",
    "uname",
    "uptime",
    "wc",
    "which",
    "whoami",
    "grep",
    "egrep",
    "fgrep",
];

/// The tests and options of `find` that only select and print.
const FIND: &[&str] = &[
    "-a",
    "-and",
    "-depth",
    "-empty",
    "-iname",
    "-ipath",
    "-iregex",
    "-ls",
    "-maxdepth",
    "-mindepth",
    "-mmin",
    "-mtime",
    "-name",
    "-newer",
    "-not",
    "-o",
    "-or",
    "-path",
    "-perm",
    "-print",
    "-print0",
    "-prune",
    "-regex",
    "-size",
    "-type",
    "-user",
];

const GIT: &[&str] =
    &["blame", "describe", "diff", "log", "ls-files", "ls-tree", "rev-parse", "shortlog", "show", "status"];

pub(super) fn takes_any_arguments(program: &str) -> bool {
    ALWAYS.contains(&program)
}

/// Whether `command` is made only of forms that plainly change nothing.
///
/// Without a guard nothing hides secrets either, so the line may name only places below its own directory. The caller
/// must still ask if that directory holds secrets.
pub fn plainly_read_only(command: &str) -> bool {
    let script = Script::parse(command);
    let leaves_directory = |word: &str| {
        let place = word.trim_start_matches(|c: char| word.starts_with('-') && (c == '-' || c.is_ascii_alphabetic()));
        word != "/dev/null" && (place.starts_with(['/', '~']) || place.split('/').any(|part| part == ".."))
    };
    // A glob stays below the directory, but a variable or substitution could be any path.
    let expands = command.contains(['$', '`', '{']) || [".*", ".?", ".["].iter().any(|dots| command.contains(dots));
    script.clarity == Clarity::Plain
        && !script.writes
        && !script.commands.is_empty()
        && script.commands.iter().all(|command| command.assignments == 0 && only_reads(command.argv()))
        && !script.operands().any(|word| leaves_directory(word) || (expands && word.contains(UNKNOWN)))
}

fn only_reads(argv: &[String]) -> bool {
    let words: Vec<&str> = argv.iter().map(String::as_str).collect();
    let Some((&program, arguments)) = words.split_first() else { return false };
    let options = || arguments.iter().filter(|word| word.starts_with('-'));
    let only_flags = |letters: &str| {
        options().all(|option| option.chars().skip(1).all(|c| letters.contains(c) || c.is_ascii_digit()))
    };
    match (program, arguments) {
        // Bare `cd` goes home, and `cd -` anywhere.
        ("cd", _) => matches!(arguments, [directory] if !directory.starts_with('-')),
        _ if takes_any_arguments(program) => true,
        // A glob could expand to a file named like an option.
        _ if arguments.iter().any(|word| word.contains(UNKNOWN)) => false,
        ("date", _) => arguments.iter().all(|word| word.starts_with('+') || *word == "-u"),
        ("diff", _) => only_flags("abBiNqrsuUwy"),
        ("find", _) => {
            options().all(|option| FIND.contains(option) || option.chars().nth(1).is_some_and(|c| c.is_ascii_digit()))
        }
        ("git", ["branch" | "tag" | "remote", flags @ ..]) => {
            flags.iter().all(|flag| matches!(*flag, "-v" | "-vv" | "--list"))
        }
        ("git", [verb, ..]) => {
            GIT.contains(verb) && !options().any(|option| option.starts_with("--ou") || option.starts_with("--ext"))
        }
        ("hostname", []) => true,
        ("rg", _) => !options().any(|option| option.starts_with("--pre") || option.starts_with("--hostname-bin")),
        ("sed", ["-n", lines, files @ ..]) => {
            lines.strip_suffix('p').is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || c == ','))
                && !files.iter().any(|file| file.starts_with('-'))
        }
        ("sort", _) => only_flags("bdfghknrsuV,"),
        ("uniq", _) => options().count() == arguments.len() && only_flags("cdiu"),
        _ => false,
    }
}
