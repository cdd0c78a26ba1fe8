//! The `hosts` block.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Problem;

/// Other machines, by name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct HostsConfig(pub BTreeMap<String, Host>);

/// A machine where the file and terminal tools can run, and one of three ways to start `anyy host` there.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// A destination for `ssh`, such as `me@build`.
    pub ssh: Option<String>,
    /// The pod to start for each session.
    pub kubernetes: Option<Pod>,
    /// Any other command line that ends up running `anyy host`.
    pub command: Vec<String>,
    /// Further options for `ssh`, or global ones for `kubectl`.
    pub args: Vec<String>,
    /// Where `anyy` is on the host, if it is not on the `PATH`.
    pub program: Option<String>,
    /// The workspace there. By default it has the same path as the session's own.
    pub workspace: Option<PathBuf>,
    /// Each start of `command` gives a new machine, so each session gets one.
    pub per_session: bool,
    /// Variables that the command on this machine gets although they look like secrets.
    pub pass_env: Vec<String>,
    /// How long the host may take to answer at first.
    pub connect_seconds: Option<u32>,
}

/// A pod with one container.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pod {
    /// An image that holds `anyy` and `bash`.
    pub image: String,
    /// Merged into the container, for `resources` or `volumeMounts`.
    pub container: Map<String, Value>,
    /// Merged into the pod's `spec`, for `nodeSelector` or `volumes`.
    pub spec: Map<String, Value>,
}

impl HostsConfig {
    pub(crate) fn validate(&self) -> Result<(), Problem> {
        self.0.iter().try_for_each(|(name, host)| host.validate(name).map_err(|problem| problem.under(name)))
    }
}

impl Host {
    /// Whether each session has a machine to itself.
    pub fn is_per_session(&self) -> bool {
        self.per_session || self.kubernetes.is_some()
    }

    /// How long it may take to start. A pod may have to wait for room, and for its image.
    pub fn connect_timeout(&self) -> Duration {
        Duration::from_secs(self.connect_seconds.unwrap_or(if self.is_per_session() { 900 } else { 30 }).into())
    }

    /// The command that starts it. A pod gets the name `pod`.
    pub fn command_line(&self, pod: &str) -> Vec<String> {
        let line = |parts: &[&[&str]]| parts.concat().into_iter().map(str::to_owned).collect();
        let args: Vec<_> = self.args.iter().map(String::as_str).collect();
        let program = [self.program.as_deref().unwrap_or("anyy"), "host"];
        if let Some(destination) = &self.ssh {
            // Of two values for an option, ssh takes the first.
            let options = ["-T", "-oBatchMode=yes", "-oServerAliveInterval=15", "-oServerAliveCountMax=3"];
            return line(&[&["ssh"], &args, &options, &["--", destination], &program]);
        }
        let Some(Pod { image, container, spec }) = &self.kubernetes else { return self.command.clone() };
        // Commands in the pod have no business with the cluster, unless `spec` says so.
        let mut merged = json!({"automountServiceAccountToken": false, "containers": [container]});
        merged["containers"][0]["name"] = pod.into();
        spec.iter().for_each(|(key, value)| merged[key] = value.clone());
        line(&[
            &["kubectl", "run", pod, "--stdin", "--rm", "--quiet", "--restart=Never", &format!("--image={image}")],
            &["--labels=app.kubernetes.io/managed-by=anyy", "--override-type=strategic"],
            &[&format!("--overrides={}", json!({"spec": merged}))],
            &[&format!("--pod-running-timeout={}s", self.connect_timeout().as_secs())],
            &args,
            &["--command", "--"],
            &program,
        ])
    }

    /// The command that deletes a pod. `kubectl run` does so itself, unless it is stopped or the pod never starts.
    pub fn deletion(&self, pod: &str) -> Option<Vec<String>> {
        let words = ["kubectl", "delete", "pod", pod, "--ignore-not-found", "--wait=false"].map(str::to_owned);
        self.kubernetes.is_some().then(|| [&words, self.args.as_slice()].concat())
    }

    fn validate(&self, name: &str) -> Result<(), Problem> {
        let (has_command, pod) = (!self.command.is_empty(), self.kubernetes.as_ref());
        let ways = [self.ssh.is_some(), pod.is_some(), has_command].into_iter().filter(|&given| given).count();
        let is_name =
            (1..=50).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let is_relative = |path: &PathBuf| !path.is_absolute() && !path.starts_with("~");
        let is_blank = |text: &String| text.trim().is_empty();
        let checks = [
            (!is_name, "", "this is no name for a host", "Use up to 50 letters, digits, `-`, `_` and `.`."),
            (ways != 1, "", "a host needs exactly one of ssh, kubernetes and command", "Give it one of them."),
            (self.ssh.as_ref().is_some_and(is_blank), "ssh", "it is empty", "Write a destination, such as me@build."),
            (pod.is_some_and(|pod| is_blank(&pod.image)), "kubernetes", "it has no image", "Add `image`."),
            (
                pod.is_some_and(|pod| pod.spec.contains_key("containers")),
                "kubernetes",
                "`spec` has containers",
                "Use `container`.",
            ),
            (
                has_command && !self.args.is_empty(),
                "args",
                "it is only for ssh and kubernetes",
                "Put them in `command`.",
            ),
            (
                has_command && self.program.is_some(),
                "program",
                "it is only for ssh and kubernetes",
                "Put it in `command`.",
            ),
            (
                self.workspace.as_ref().is_some_and(is_relative),
                "workspace",
                "it is not absolute",
                "Start it with `/` or `~/`.",
            ),
            (self.connect_seconds == Some(0), "connect_seconds", "it is 0", "Use 1 or more."),
        ];
        match checks.into_iter().find(|(is_wrong, ..)| *is_wrong) {
            Some((_, key, problem, fix)) => Err(Problem::new(key, problem, fix)),
            None => Ok(()),
        }
    }
}
