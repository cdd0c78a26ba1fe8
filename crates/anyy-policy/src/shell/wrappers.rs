//! Commands that start other commands, so that deny and ask rules can see through them.

use super::{Clarity, Script, UNKNOWN, program_name};

/// Programs whose arguments, after their own options, are a command.
const WRAPPERS: &[&str] = &[
    "builtin",
    "busybox",
    "caffeinate",
    "chroot",
    "chrt",
    "command",
    "coproc",
    "doas",
    "env",
    "exec",
    "flock",
    "ionice",
    "nice",
    "nohup",
    "nsenter",
    "parallel",
    "runuser",
    "setsid",
    "stdbuf",
    "strace",
    "sudo",
    "taskset",
    "time",
    "timeout",
    "unshare",
    "watch",
    "xargs",
];

/// Programs that run the text after `-c`, or else a file, or else their input.
const SHELLS: &[&str] = &["ash", "bash", "dash", "fish", "ksh", "script", "sh", "su", "zsh"];

/// Built-ins whose arguments are shell text.
const EVALUATORS: &[&str] = &["alias", "eval", "trap"];

/// Where one of these reads as a program, the grammar has missed a construct, as in `! for` and `time if`.
const KEYWORDS: &[&str] = &[
    "!", "}", "case", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "select", "then", "until",
    "while",
];

/// Shell text inside shell text is followed this deep.
const MAX_NESTING: usize = 4;

/// More wrapped commands than this are not followed.
const MAX_WRAPPED: usize = 256;

pub(super) fn runs_other_commands(program: &str) -> bool {
    [WRAPPERS, SHELLS, EVALUATORS, &["find", "ssh", "source", "."]].iter().any(|list| list.contains(&program))
}

/// Fills in `script.wrapped`.
pub(super) fn look_inside(script: &mut Script, depth: usize) {
    let mut pending: Vec<_> = script.commands.iter().map(|command| command.argv().to_vec()).collect();
    while let Some(argv) = pending.pop() {
        let Some((program, arguments)) = argv.split_first() else { continue };
        if KEYWORDS.contains(&program.as_str()) {
            script.blur(Clarity::Opaque);
        }
        let program = program_name(program);
        for text in shell_texts(program, arguments) {
            if text.contains(UNKNOWN) || depth == MAX_NESTING || script.wrapped.len() > MAX_WRAPPED {
                script.blur(Clarity::Opaque);
                continue;
            }
            let inner = Script::parse_nested(&text, depth + 1);
            if inner.clarity == Clarity::Opaque {
                script.blur(Clarity::Opaque);
            }
            script.wrapped.extend(inner.every_argv().map(<[String]>::to_vec));
            script.redirected.extend(inner.redirected);
        }
        for start in starts(program, arguments) {
            if script.wrapped.len() > MAX_WRAPPED {
                return script.blur(Clarity::Opaque);
            }
            let mut argv = arguments[start..].to_vec();
            if program == "xargs" {
                argv.push(UNKNOWN.to_string());
            }
            pending.push(argv.clone());
            script.wrapped.push(argv);
        }
    }
}

/// The shell text that a command runs. Text that arrives on its input is [`UNKNOWN`].
fn shell_texts(program: &str, arguments: &[String]) -> Vec<String> {
    let operands = || arguments.iter().filter(|word| !word.starts_with('-'));
    let has_flag = |flag: char| {
        arguments.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(flag))
    };
    let reads_input = || operands().next().is_none_or(|file| file.starts_with("/dev/") || file.contains(UNKNOWN));
    match program {
        "eval" => vec![arguments.join(" ")],
        "alias" => operands().filter_map(|word| Some(word.split_once('=')?.1.to_owned())).collect(),
        "trap" => operands().take(1).cloned().collect(),
        "source" | "." if reads_input() => vec![UNKNOWN.to_string()],
        _ if SHELLS.contains(&program) && has_flag('c') => operands().cloned().collect(),
        _ if SHELLS.contains(&program) && arguments != ["--version"] && (has_flag('s') || reads_input()) => {
            vec![UNKNOWN.to_string()]
        }
        "env" | "flock" | "parallel" | "runuser" | "watch" => arguments
            .iter()
            .filter(|word| word.contains(' '))
            .map(|word| word.trim_start_matches("-S").to_owned())
            .collect(),
        _ => Vec::new(),
    }
}

/// Where in its arguments a program's wrapped command may start.
fn starts(program: &str, arguments: &[String]) -> Vec<usize> {
    let mut starts = Vec::new();
    if program == "find" {
        let actions =
            arguments.iter().enumerate().filter(|(_, word)| word.starts_with("-exec") || word.starts_with("-ok"));
        starts.extend(actions.map(|(at, _)| at + 1));
    } else if WRAPPERS.contains(&program)
        && !(program == "command" && arguments.first().is_some_and(|flag| flag.eq_ignore_ascii_case("-v")))
    {
        // Which options take a value is not known, so each word counts until one is surely the program.
        let takes_operand = matches!(program, "chroot" | "coproc" | "flock" | "taskset");
        let mut maybe_value = false;
        for (at, word) in arguments.iter().enumerate() {
            let is_option = word.starts_with('-');
            if !is_option && !word.contains('=') && !word.starts_with(|c: char| c.is_ascii_digit()) {
                starts.push(at);
                if !maybe_value && !takes_operand {
                    break;
                }
            }
            maybe_value = is_option;
        }
    }
    starts
}
