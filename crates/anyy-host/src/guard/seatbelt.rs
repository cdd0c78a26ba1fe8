//! The access levels as a profile for macOS's `sandbox-exec`. Of the rules that match, the last one decides.

use std::ffi::OsString;
use std::path::PathBuf;

use anyy_policy::Access;

use super::Bounds;
use super::bounds::real;

/// What every level may do. A process's arguments are left out of `sysctl`, since its environment comes with them.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow user-preference-read)
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read*)
(deny file-read-data (regex #"^/dev/(r?disk|tty)"))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;

/// The Internet, name resolution and certificate checks, but no other program's local socket.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))
"#;

/// Files that run later or hold credentials, wherever in the workspace they are.
const BY_NAME: &str = r#"(require-any
  (regex #"/\.git$")
  (regex #"/\.git/((modules|worktrees)/.*/)?(hooks|config|config\.worktree|commondir)(/|$)")
  (regex #"/\.env(rc)?$"))"#;

/// The arguments of `sandbox-exec` that come before the program. Paths go in as parameters, never as profile text.
pub(super) fn arguments(bounds: &Bounds, access: Access, closed_ports: &[u16]) -> Vec<OsString> {
    let mut profile = Profile { text: BASE.into(), parameters: Vec::new() };
    let hidden: Vec<_> = bounds.hidden().iter().map(|path| real(path)).collect();
    let secrets: Vec<_> = bounds.places.secrets().iter().map(|path| real(path)).collect();
    let workspace = [bounds.workspace.clone()];
    let in_profile =
        bounds.places.profiles.iter().any(|dir| bounds.workspace.starts_with(dir) && bounds.workspace != *dir);

    if access >= Access::Workspace {
        profile.rule("allow file-write*", "subpath", &[&bounds.temporary()[..], &workspace].concat());
        let git = profile.filters("subpath", &[&bounds.temporary()[..], &workspace].concat());
        profile.text += &format!("(deny file-write* (require-all (require-any{git}) {BY_NAME}))\n");
        profile.rule("allow file-write*", "subpath", &bounds.caches());
    }
    profile.rule("deny file-read-data file-write*", "subpath", &hidden);
    profile.rule("allow file-read-data", "subpath", &bounds.readable);
    if in_profile {
        profile.rule("allow file-read-data", "subpath", &workspace);
        if access >= Access::Workspace {
            let inside = profile.filters("subpath", &workspace);
            profile.text += &format!("(allow file-write* (require-all{inside} (require-not {BY_NAME})))\n");
        }
    }
    profile.rule("deny file-read-data file-write*", "subpath", &secrets);
    let runs_later = bounds.runs_later();
    profile.rule("deny file-write*", "subpath", &runs_later);
    // Rules go by path, so moving a directory above a protected file would lift them.
    let mut above: Vec<_> = hidden.iter().chain(&runs_later).flat_map(|path| path.ancestors().skip(1)).collect();
    above.sort();
    above.dedup();
    profile.rule("deny file-write-unlink", "literal", &above.into_iter().map(PathBuf::from).collect::<Vec<_>>());
    profile.rule("allow file-write* network-bind network-outbound", "subpath", std::slice::from_ref(&bounds.scratch));
    if access >= Access::Network {
        profile.text += NETWORK;
        for port in closed_ports {
            profile.text += &format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n");
        }
    }

    let mut arguments = vec!["-p".into(), profile.text.into()];
    for (index, path) in profile.parameters.iter().enumerate() {
        let mut parameter = OsString::from(format!("-DP{index}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    arguments.push("--".into());
    arguments
}

struct Profile {
    text: String,
    parameters: Vec<PathBuf>,
}

impl Profile {
    fn rule(&mut self, action: &str, filter: &str, paths: &[PathBuf]) {
        // Without a filter, the rule would hold for every file.
        if !paths.is_empty() {
            let filters = self.filters(filter, paths);
            self.text += &format!("({action}{filters})\n");
        }
    }

    fn filters(&mut self, filter: &str, paths: &[PathBuf]) -> String {
        let first = self.parameters.len();
        self.parameters.extend_from_slice(paths);
        (first..self.parameters.len()).map(|index| format!(" ({filter} (param \"P{index}\"))")).collect()
    }
}

#[cfg(test)]
mod tests {
    use anyy_policy::Places;

    use super::*;
    use crate::spawn::Environment;

    const WORKSPACE: &str = "/Users/u/a \"b\") (allow default";

    /// The profile's lines, with parameters filled in.
    fn rules(access: Access) -> Vec<String> {
        let bounds = Bounds {
            places: Places {
                home: Some("/Users/u".into()),
                profiles: vec!["/Users/u/.anyy".into()],
                ..Places::default()
            },
            readable: vec!["/Users/u/.anyy/scratch".into()],
            workspace: WORKSPACE.into(),
            scratch: "/Users/u/.anyy/scratch/s".into(),
            writable: Vec::new(),
            environment: Environment::empty(),
        };
        let arguments: Vec<_> =
            arguments(&bounds, access, &[4100]).into_iter().map(|a| a.into_string().unwrap()).collect();
        let mut text = arguments[1].clone();
        assert!(!text.contains("/Users"));
        let unquoted: String = text.split('"').step_by(2).collect();
        assert_eq!(unquoted.matches('(').count(), unquoted.matches(')').count());
        for (name, path) in arguments.iter().filter_map(|argument| argument.strip_prefix("-D")?.split_once('=')) {
            text = text.replace(&format!("(param \"{name}\")"), &format!("<{path}>"));
        }
        assert!(!text.contains("(param"));
        text.lines().map(String::from).collect()
    }

    fn last_about(rules: &[String], operation: &str, path: &str) -> Option<usize> {
        rules.iter().rposition(|rule| rule.contains(operation) && rule.contains(&format!("<{path}>")))
    }

    #[test]
    fn each_level_adds_its_own_and_denials_come_last() {
        let (read, workspace, network) = (rules(Access::Read), rules(Access::Workspace), rules(Access::Network));
        assert_eq!(last_about(&read, "(allow file-write*", WORKSPACE), None);
        assert!(last_about(&read, "(allow file-write*", "/Users/u/.anyy/scratch/s").is_some());
        let allowed = last_about(&workspace, "(allow file-write*", WORKSPACE).unwrap();
        for denied in ["/Users/u/.ssh", "/Users/u/.anyy", "/Users/u/.zshrc"] {
            let at = last_about(&workspace, " file-write* ", denied).unwrap();
            assert!(at > allowed && workspace[at].starts_with("(deny"), "{denied}");
        }
        assert!(!workspace.iter().any(|rule| rule.contains("remote ip")));
        assert_eq!(network.last().unwrap(), "(deny network-outbound (remote ip \"localhost:4100\"))");
    }
}
