//! Reads tree-sitter's syntax tree, trusting only the node kinds named here.

use tree_sitter::{Node, Parser};

use super::{Clarity, Command, Script, UNKNOWN};

/// A longer line is not parsed.
const MAX_BYTES: usize = 128 * 1024;

/// A tree is not read below this depth.
const MAX_DEPTH: usize = 200;

/// Variables that only tune a program's output, so that setting one does not make it another command.
const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "COLUMNS",
    "DEBUG",
    "FORCE_COLOR",
    "LANG",
    "LC_ALL",
    "NODE_ENV",
    "NO_COLOR",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TZ",
];

pub(super) fn parse(line: &str) -> Script {
    let mut reader = Reader { source: line, script: Script::default(), depth: 0 };
    let mut parser = Parser::new();
    let ready = line.len() <= MAX_BYTES && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
    let tree = ready.then(|| parser.parse(line, None)).flatten();
    if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) || splits_differently(line) {
        reader.script.blur(Clarity::Opaque);
    }
    if let Some(tree) = &tree {
        reader.statement(tree.root_node());
    }
    reader.script
}

/// Whether the grammar would break words where bash does not: it skips a backslash before white space, and takes
/// control characters for spaces.
fn splits_differently(line: &str) -> bool {
    line.chars().any(|c| c.is_ascii_control() && c != '\n' && c != '\t')
        || [b" ", line.as_bytes()].concat().windows(3).any(|bytes| match *bytes {
            [before, b'\\', b'\n'] => !matches!(before, b' ' | b'\t'),
            [before, b'\\', b' ' | b'\t'] => !before.is_ascii_alphanumeric() && before.is_ascii(),
            _ => false,
        })
}

/// How many command substitutions start in text where they are not quoted.
fn substitutions(text: &str) -> usize {
    let mut chars = text.chars().peekable();
    let mut count = 0;
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '`' => count += 1,
            '$' if chars.peek() == Some(&'(') => count += 1,
            _ => {}
        }
    }
    count
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn named_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// Whether a variable is the script's own. By convention, those that programs read are in capitals.
fn is_local(name: &str) -> bool {
    !name.chars().any(char::is_uppercase) && !name.ends_with("_proxy") && !name.starts_with("npm_")
}

struct Reader<'a> {
    source: &'a str,
    script: Script,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == MAX_DEPTH {
            self.script.blur(Clarity::Opaque);
            return T::default();
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn inside(&mut self, node: Node<'_>) {
        self.deeper(|reader| named_children(node).into_iter().for_each(|child| reader.statement(child)));
    }

    fn statement(&mut self, node: Node<'_>) {
        match node.kind() {
            "command" | "declaration_command" | "unset_command" => self.deeper(|reader| reader.command(node)),
            "test_command" if !self.text(node).starts_with("[[") => {
                self.inside(node);
                self.push(vec!["[".to_owned(), UNKNOWN.to_string()], 0);
            }
            "variable_assignment" => {
                let (name, word) = self.assignment(node);
                if !is_local(name) {
                    self.push(vec![word], 1);
                }
            }
            "for_statement" => {
                if !node.child_by_field_name("variable").is_some_and(|name| is_local(self.text(name))) {
                    self.script.blur(Clarity::Intricate);
                }
                self.inside(node);
            }
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.heredoc(node),
            "compound_statement" if !self.text(node).starts_with("((") => self.inside(node),
            "program"
            | "list"
            | "pipeline"
            | "subshell"
            | "redirected_statement"
            | "negated_command"
            | "variable_assignments"
            | "if_statement"
            | "elif_clause"
            | "else_clause"
            | "while_statement"
            | "do_group"
            | "case_statement"
            | "case_item"
            | "herestring_redirect"
            | "unary_expression"
            | "binary_expression" => self.inside(node),
            "comment" => {
                // To bash, a `#` starts a comment only at the start of a word.
                let before = self.source.as_bytes()[..node.start_byte()].last();
                if before.is_some_and(|byte| !b" \t\n;&|(".contains(byte)) {
                    self.script.blur(Clarity::Opaque);
                }
            }
            _ => _ = self.word(node),
        }
    }

    fn push(&mut self, words: Vec<String>, assignments: usize) {
        if !words.is_empty() {
            self.script.commands.push(Command { words, assignments });
        }
    }

    fn command(&mut self, node: Node<'_>) {
        let mut words: Vec<String> = Vec::new();
        let mut assignments = 0;
        let mut last_end = None;
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => {
                    let (name, word) = self.assignment(child);
                    let is_prefix = words.len() == assignments;
                    if !(is_prefix && HARMLESS_VARIABLES.contains(&name)) {
                        words.push(word);
                        assignments += usize::from(is_prefix);
                    }
                }
                "file_redirect" | "herestring_redirect" | "comment" => self.statement(child),
                _ => {
                    // Two words that touch are one to bash, and a line break between them ends the command.
                    let gap = last_end.and_then(|end| self.source.get(end..child.start_byte()));
                    if gap.is_some_and(|gap| gap.is_empty() || gap.replace("\\\n", "").contains('\n')) {
                        self.script.blur(Clarity::Opaque);
                    }
                    words.push(self.word(child));
                }
            }
            last_end = Some(child.end_byte());
        }
        self.push(words, assignments);
    }

    /// The variable's name, and the whole assignment as one word.
    fn assignment(&mut self, node: Node<'_>) -> (&'a str, String) {
        let Some(name) = node.child_by_field_name("name") else { return ("", self.word(node)) };
        let target = self.word(name);
        let value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        (self.text(name), format!("{target}={value}"))
    }

    fn redirect(&mut self, node: Node<'_>) {
        let owner = self.script.commands.len().checked_sub(1);
        let operator = children(node).into_iter().find(|child| !child.is_named()).map_or("", |child| child.kind());
        let targets: Vec<_> = node.children_by_field_name("destination", &mut node.walk()).collect();
        let mut words: Vec<_> = targets.into_iter().map(|target| self.word(target)).collect();
        if !operator.ends_with('-') && !words.is_empty() {
            let target = words.remove(0);
            let is_descriptor = operator.ends_with('&') && target.chars().all(|c| c.is_ascii_digit() || c == '-');
            let is_discard = matches!(target.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr");
            // bash itself opens a connection for `/dev/tcp/HOST/PORT`.
            let is_read = operator == "<" && !target.starts_with("/dev/") && !target.contains(UNKNOWN);
            self.script.writes |= !(is_descriptor || is_discard || is_read);
            if !is_descriptor {
                self.script.redirected.push(target);
            }
        }
        // In `git >log push` the grammar takes `push` for a second target, but it is the command's argument.
        if !words.is_empty() {
            let follows_command = node.parent().is_some_and(|parent| {
                parent.kind() == "redirected_statement"
                    && parent
                        .child_by_field_name("body")
                        .is_some_and(|body| body.kind() == "command" && named_children(parent).get(1) == Some(&node))
            });
            match owner.filter(|_| follows_command) {
                Some(owner) => self.script.commands[owner].words.extend(words),
                None => self.script.blur(Clarity::Opaque),
            }
        }
    }

    fn heredoc(&mut self, node: Node<'_>) {
        let parts = named_children(node);
        let part = |kind: &str| parts.iter().find(|part| part.kind() == kind).copied();
        let start = part("heredoc_start").map_or("", |start| self.text(start));
        let delimiter = start.trim_matches(['\'', '"']);
        let body = part("heredoc_body").map_or("", |body| self.text(body));
        // The grammar ends a body at a line that merely starts with the delimiter, or is indented.
        let ends_alike = part("heredoc_end").is_some_and(|end| {
            let (before, after) = (self.source.get(..end.start_byte()), self.source.get(end.end_byte()..));
            let before =
                before.map(|text| if self.text(node).contains("<<-") { text.trim_end_matches('\t') } else { text });
            before.is_some_and(|text| text.ends_with('\n'))
                && after.is_some_and(|text| text.is_empty() || text.starts_with('\n'))
        });
        let plain_delimiter = delimiter.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // It also gives the bodies of two heredocs on one line to the wrong ones.
        let head = part("heredoc_body").and_then(|body| self.source.get(node.start_byte()..body.start_byte()));
        if !ends_alike
            || head.is_none_or(|head| head.matches("<<").count() > 1)
            || !plain_delimiter
            || body.lines().any(|line| line.trim() == delimiter)
            || node.child_by_field_name("argument").is_some()
        {
            self.script.blur(Clarity::Opaque);
        }
        for &part in &parts {
            match part.kind() {
                "heredoc_start" | "heredoc_end" => {}
                "heredoc_body" if start != delimiter => {}
                "heredoc_body" => {
                    // The grammar misses some substitutions here, backticks among them, and reports no error.
                    let found =
                        named_children(part).iter().filter(|child| child.kind() == "command_substitution").count();
                    if substitutions(body) > found {
                        self.script.blur(Clarity::Opaque);
                    }
                    self.inside(part);
                }
                _ => self.deeper(|reader| reader.statement(part)),
            }
        }
    }

    /// The value of a word, with [`UNKNOWN`] for each part that has none yet.
    fn word(&mut self, node: Node<'_>) -> String {
        let text = self.text(node);
        let unknown = UNKNOWN.to_string();
        if node.is_named()
            && node.child_count() == 0
            && !matches!(node.kind(), "raw_string" | "ansi_c_string")
            && substitutions(text) > 0
        {
            self.script.blur(Clarity::Opaque);
        }
        match node.kind() {
            "$" => unknown,
            _ if !node.is_named() => text.to_owned(),
            "word" | "number" | "variable_name" | "test_operator" | "file_descriptor" if node.child_count() == 0 => {
                if text.contains('\n') {
                    self.script.blur(Clarity::Opaque);
                }
                unescape(text, false)
            }
            "raw_string" => text.trim_matches('\'').to_owned(),
            "string" => self.deeper(|reader| reader.string(node)),
            "command_name" | "concatenation" => {
                self.deeper(|reader| children(node).into_iter().map(|part| reader.word(part)).collect())
            }
            "simple_expansion" | "ansi_c_string" | "brace_expression" | "heredoc_content" | "extglob_pattern" => {
                unknown
            }
            "expansion"
                if children(node).len() == 3
                    && named_children(node).iter().all(|name| name.kind().ends_with("variable_name")) =>
            {
                unknown
            }
            "command_substitution" | "process_substitution" => {
                // Inside backticks, a backslash can start a further substitution.
                if text.ends_with('`') && text.contains('\\') {
                    self.script.blur(Clarity::Opaque);
                }
                self.inside(node);
                unknown
            }
            _ => {
                self.script.blur(Clarity::Intricate);
                self.inside(node);
                unknown
            }
        }
    }

    fn string(&mut self, node: Node<'_>) -> String {
        let mut value = String::new();
        let mut from = node.start_byte() + 1;
        let expansions = named_children(node).into_iter().filter(|part| part.kind() != "string_content");
        for part in expansions.map(Some).chain([None]) {
            let to = part.map_or(node.end_byte().saturating_sub(1), |part| part.start_byte());
            let literal = self.source.get(from..to).unwrap_or_default();
            if substitutions(literal) > 0 {
                self.script.blur(Clarity::Opaque);
            }
            value += &unescape(literal, true);
            if let Some(part) = part {
                value += &self.word(part);
                from = part.end_byte();
            }
        }
        value
    }
}

/// Removes backslashes as bash does, and marks what an unquoted glob or brace would expand.
fn unescape(text: &str, quoted: bool) -> String {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('\n') => {}
                Some(next) if !quoted || "$`\"\\".contains(next) => value.push(next),
                next => value.extend(Some(c).into_iter().chain(next)),
            },
            '*' | '?' | '[' | '{' | '$' if !quoted => value.push(UNKNOWN),
            _ => value.push(c),
        }
    }
    value
}
