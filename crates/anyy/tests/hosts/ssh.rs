//! A host behind a real OpenSSH server, and a connection that breaks.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use anyy_testkit::{Agent, Ran, Sshd, assert_has, wait_until};
use serde_json::json;

use crate::{call, far, far_program};

/// Passes connections on to the server, and keeps the client's and the server's side of each.
fn relay(sshd: &Sshd) -> (u16, Arc<Mutex<Vec<[TcpStream; 2]>>>) {
    let (listener, server_port) = (TcpListener::bind("127.0.0.1:0").unwrap(), sshd.port);
    let (port, connections) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::new())));
    let kept = Arc::clone(&connections);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let ends = [client, TcpStream::connect(("127.0.0.1", server_port)).unwrap()];
            for (from, to) in [(0, 1), (1, 0)] {
                let (mut from, mut to) = (ends[from].try_clone().unwrap(), ends[to].try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
            kept.lock().unwrap().push(ends);
        }
    });
    (port, connections)
}

/// Breaks the connection during an approved command, on as many of its two sides as `sides` says.
fn drop_the_connection(sides: usize) {
    let (sshd, agent) = (Sshd::start(), Agent::new(""));
    let (port, connections) = relay(&sshd);
    let host = json!({
        "ssh": "127.0.0.1", "args": sshd.options(port), "program": far_program(&agent, ""), "workspace": "~/project",
    });
    agent.configure(&format!("hosts: {{far: {host}}}\n"));
    let log = far(&agent, "project/log");
    call(&agent, "bash", json!({"command": "echo $$ >> log; sleep 600", "access": "full"}));
    let approving = agent.spawn(&["approvals", "approve", "--json"]);
    wait_until("it runs", || agent.exists(&log) && agent.read(&log).ends_with('\n'));
    connections.lock().unwrap()[0][..sides].iter().for_each(|side| side.shutdown(Shutdown::Both).unwrap());

    let end = Ran::finish(approving).last_result().expect("error");
    assert_has(&end.content, &["outcome unknown", "host far", "not run again"]);
    assert_eq!(end.metadata["outcome"], "unknown");

    // The next call connects again. By then the command has been stopped, and what it did can be undone.
    let pids = call(&agent, "read_file", json!({"path": "log"})).expect("success").content;
    assert!(pids.lines().count() == 1 && !agent.exists(format!("/proc/{}", pids.trim())), "{pids}");
    assert_has(&agent.ok(&["undo"]), &["delete log"]);
    assert!(!agent.exists(&log));
    agent.stop_gateway();
    connections.lock().unwrap().iter().flatten().for_each(|side| _ = side.shutdown(Shutdown::Both));
}

#[test]
#[ignore = "needs sshd"]
fn a_dropped_connection_gives_an_unknown_outcome_and_no_second_run() {
    drop_the_connection(2);
}

#[test]
#[ignore = "needs sshd"]
fn a_host_that_has_not_noticed_the_drop_makes_way_for_the_next_connection() {
    drop_the_connection(1);
}
