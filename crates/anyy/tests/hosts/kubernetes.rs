//! A pod for each background job, with a stand-in for `kubectl` that gives each pod a new home directory.

use anyy_testkit::{Agent, Step, assert_has, wait_until};
use serde_json::{Value, json};

use crate::script;

const CONFIG: &str = "
hosts:
  cluster:
    kubernetes: {image: example/anyy, container: {resources: {requests: {cpu: '2'}}}, spec: {nodeSelector: {disk: ssd}}}
    args: [--namespace, agents]
    workspace: ~/
tool_governance: {rules: [{tool: write_file, decision: allow}]}
";

#[test]
fn each_background_job_gets_a_pod_that_goes_when_the_job_ends() {
    let agent = Agent::new(CONFIG);
    let pods = agent.root().join("pods");
    let kubectl = format!(
        "[ $1 = run ] || exit; export HOME={pods:?}/$2; mkdir -p $HOME; printf '%s\\n' \"$@\" > $HOME/arguments\n\
         {:?} host; touch $HOME/deleted",
        Agent::binary()
    );
    let tools = script(&agent, "kubectl", &kubectl).with_file_name("");
    agent.set_env("PATH", &format!("{}:/usr/bin:/bin", tools.display()));
    agent.model().respond_with(|request| match request.tool_results().len() {
        _ if !request.system().contains("on the host cluster") => Step::text("noted"),
        0 => Step::call("write_file", json!({"path": "goal", "content": request.last_user_text()})),
        _ => Step::text("written"),
    });
    for goal in ["first", "second"] {
        agent.call_ok("background_job", json!({"action": "start", "goal": goal, "host": "cluster"}));
    }
    let deleted = || -> Vec<_> {
        let all = pods.read_dir().into_iter().flatten().map(|pod| pod.unwrap().path());
        all.filter(|pod| pod.join("deleted").exists()).collect()
    };
    wait_until("both pods are gone", || deleted().len() == 2);
    assert_has(&deleted().iter().map(|pod| agent.read(pod.join("goal"))).collect::<String>(), &["first", "second"]);

    let pod = deleted().remove(0);
    let arguments = agent.read(pod.join("arguments"));
    assert_has(
        &arguments,
        &["run\nanyy-", "--stdin\n--rm\n", "--restart=Never", "agents\n--command\n--\nanyy\nhost\n"],
    );
    let overrides = arguments.lines().find_map(|word| word.strip_prefix("--overrides=")).unwrap();
    let container = json!({"name": pod.file_name().unwrap().to_str(), "resources": {"requests": {"cpu": "2"}}});
    assert_eq!(
        serde_json::from_str::<Value>(overrides).unwrap()["spec"],
        json!({"automountServiceAccountToken": false, "containers": [container], "nodeSelector": {"disk": "ssd"}})
    );
    assert_has(&agent.cli(&["undo"]).expect(1).stderr, &["has been released"]);
    agent.call("background_job", json!({"action": "start", "goal": "x", "host": "typo"})).expect("invalid");
}

#[test]
fn a_pod_that_never_starts_is_deleted() {
    let agent = Agent::new("hosts: {far: {kubernetes: {image: x}, args: [--context, mine], connect_seconds: 1}}\n");
    let tools = script(&agent, "kubectl", "[ $1 = run ] && exec sleep 600; echo \"$@\" > ~/deleted").with_file_name("");
    agent.set_env("PATH", &format!("{}:/usr/bin:/bin", tools.display()));
    crate::call(&agent, "read_file", json!({"path": "."})).expect("unavailable");
    assert_has(&agent.read("../deleted"), &["delete pod anyy-", "--context mine"]);
}
