//! Which files need a person.

use std::path::Path;

use anyy_policy::{PathClass::*, Places};

#[test]
fn paths_are_classified() {
    let places = Places {
        home: Some("/h".into()),
        profiles: vec!["/h/.anyy".into()],
        programs: vec!["/h/.anyy/my-policy".into()],
        link_targets: vec![("/h/dotfiles/bashrc".into(), RunsLater)],
    };
    let classes = [
        (
            Some(Secret),
            "/h/.anyy/.env /h/.anyy/state.db-wal /h/.anyy/gateway.token /h/.ssh /h/.SSH/id /h/p/../.aws/x /proc/1/environ",
        ),
        (Some(Config), "/h/.anyy/config.yaml"),
        (Some(Credential), "/p/.env /p/.env.local /p/a.p12"),
        (
            Some(RunsLater),
            "/h/.zshrc /h/dotfiles/bashrc /h/.anyy/my-policy /h/.config/systemd/user/a.service /etc/cron.d/a",
        ),
        (
            Some(RunsLater),
            "/p/.git /p/.git/config /p/a/.git/hooks/b/c /p/.git/modules/a/b/config /p/.git/worktrees/w/commondir",
        ),
        (
            None,
            "/h/.anyy/workspace/config.yaml /h/.sshx /p/.env.example /p/.gitignore /p/.git/refs/heads/config /p/hooks/a /p/.bashrc",
        ),
    ];
    for (class, paths) in classes {
        paths.split(' ').for_each(|path| assert_eq!(places.classify(Path::new(path)), class, "{path}"));
    }
    assert!(places.secrets().iter().all(|path| places.classify(path) == Some(Secret)));
}
