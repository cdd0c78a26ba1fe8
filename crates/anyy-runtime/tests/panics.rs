//! A tool that panics fails its own call, and nothing else.

use anyhow::Result;
use anyy_config::Profile;
use anyy_runtime::{Builder, Call, Caller, Governance, Output, Plan, Spec, Tool};
use async_trait::async_trait;
use serde_json::json;

struct Faulty;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    phase: String,
}

#[async_trait]
impl Tool for Faulty {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("faulty", "file", "Panics in the phase that it is told.", Governance::AUDITED)
    }

    fn outline(&self, _: &Call, args: &Args) -> Result<Plan> {
        assert_ne!(args.phase, "outline");
        Ok(Plan::default())
    }

    async fn prepare(&self, _: &Call, args: &Args, plan: Plan) -> Result<Plan> {
        assert_ne!(args.phase, "prepare");
        Ok(plan)
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        assert_ne!(args.phase, "run");
        call.runtime.store().write(|_| {
            assert_ne!(args.phase, "transaction");
            Ok(Output::text("fine"))
        })
    }
}

#[tokio::test]
async fn a_panic_in_any_phase_is_that_calls_error() {
    let home = tempfile::tempdir().unwrap();
    let mut builder = Builder::new();
    builder.tool(Faulty);
    let runtime = builder.build(Profile::new(home.path(), None, None).unwrap()).unwrap();
    let call = async |phase: &str| {
        let params = json!({"name": "faulty", "arguments": {"phase": phase}});
        Caller::internal(&runtime).dispatch("tools.call", params).await.unwrap()["result"].take()
    };
    for phase in ["outline", "prepare", "run", "transaction"] {
        let result = call(phase).await;
        assert!(result["status"] == "error" && result["content"].as_str().unwrap().contains(phase), "{result}");
        assert_eq!(call("none").await["content"], "fine");
    }
}
