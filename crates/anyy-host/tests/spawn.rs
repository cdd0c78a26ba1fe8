//! Starting programs, and ending all that they start.

use std::time::Duration;

use anyy_host::spawn::{Child, Command, Environment, Error, Stdio};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

const LONG: Duration = Duration::from_secs(120);

/// Leaves behind a grandchild that has another session, no parent and no environment, and holds stdout open.
const ESCAPE: &str = if cfg!(target_os = "linux") {
    "(env -i setsid sh -c 'echo started; exec sleep 600' &); sleep 600"
} else {
    "(sh -c 'echo started; exec sleep 600' &); sleep 600"
};

fn shell(script: &str) -> Command {
    Command::new("sh", Environment::empty().with("PATH", "/usr/bin:/bin")).args(["-c", script])
}

/// Waits for `started`, calls `end`, and returns once every holder of the child's stdout is gone.
async fn all_end_after(mut child: Child, end: impl FnOnce(Child) -> Option<Child>) {
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut line = String::new();
    while !line.contains("started") {
        assert_ne!(stdout.read_line(&mut line).await.unwrap(), 0, "{line}");
    }
    let _kept = end(child);
    tokio::time::timeout(LONG, stdout.read_to_string(&mut line)).await.expect("a process survived").unwrap();
}

#[tokio::test]
async fn runs_with_input_and_only_the_given_environment() {
    let script = "cat; echo \"${HOME-unset} $PWD\"; echo oops >&2; true 2>/dev/null </dev/tty || exit 3";
    let output = shell(script).current_dir("/").run(b"in ", LONG, 100).await.unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"in unset /\n"[..], &b"oops\n"[..]));
    assert_eq!((output.status.code(), output.truncated), (Some(3), false));
}

#[tokio::test]
async fn caps_output_and_time() {
    let output = shell("yes | head -c 1000000").run(&[0; 1 << 20], LONG, 4).await.unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..], output.truncated), (&b"y\ny\n"[..], &b""[..], true));
    let error = shell("sleep 600").run(b"", Duration::from_millis(20), 4).await.unwrap_err();
    assert!(matches!(error, Error::Timeout { .. }), "{error}");
}

#[tokio::test]
async fn errors_name_their_cause() {
    let environment = Environment::empty().with("PATH", "/usr/bin:/opt/nowhere");
    let error = Command::new("no-such-program", environment).spawn().unwrap_err().to_string();
    assert!(error.contains("`no-such-program`") && error.contains("/usr/bin, /opt/nowhere"), "{error}");
    let error = shell("true").current_dir("/no/such/directory").spawn().unwrap_err();
    assert!(matches!(error, Error::NoDirectory { .. }), "{error}");
    let error = shell(&"x".repeat(4 << 20)).spawn().unwrap_err().to_string();
    assert!(error.contains("too long"), "{error}");
}

#[tokio::test]
async fn dropping_a_child_ends_its_tree() {
    all_end_after(shell(ESCAPE).stdout(Stdio::Piped).spawn().unwrap(), |_| None).await;
}

/// The test runs itself again, as the parent that gets killed.
#[tokio::test]
async fn killing_the_parent_ends_the_tree() {
    if std::env::var_os("BE_THE_PARENT").is_some() {
        let stdout = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned().unwrap();
        shell(ESCAPE).stdout(Stdio::Fd(stdout)).spawn().unwrap().wait().await.unwrap();
        return;
    }
    let parent = Command::new(std::env::current_exe().unwrap(), Environment::empty().with("BE_THE_PARENT", "1"));
    let parent = parent.arg("killing_the_parent_ends_the_tree").stdout(Stdio::Piped).spawn().unwrap();
    all_end_after(parent, |parent| {
        let pid = rustix::process::Pid::from_raw(parent.id() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
        Some(parent)
    })
    .await;
}
