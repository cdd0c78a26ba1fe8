//! The `clarify` toolset: a question that parks the turn until the owner answers.

use anyhow::{Result, bail};
use anyy_runtime::{Builder, Call, Governance, Output, Plan, Question, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::sessions::bounded_text;

const MAX_CHOICES: usize = 10;

pub fn install(builder: &mut Builder) {
    builder.tool(Clarify);
}

struct Clarify;

#[derive(Deserialize, JsonSchema)]
struct Args {
    question: String,
    #[serde(default)]
    choices: Vec<String>,
}

#[async_trait]
impl Tool for Clarify {
    type Args = Args;

    fn spec(&self) -> Spec {
        Spec::new("clarify", "clarify", "Ask the user a question and wait for the answer.", Governance::READ)
    }

    fn outline(&self, _: &Call, args: &Args) -> Result<Plan> {
        if args.choices.len() > MAX_CHOICES {
            return Err(invalid(format!("offer at most {MAX_CHOICES} choices")));
        }
        let text = bounded_text("question", &args.question, 4000)?;
        let choices = args.choices.iter().map(|choice| bounded_text("choice", choice, 300)).collect::<Result<_>>()?;
        let summary = anyy_text::one_line(&text, 200);
        Ok(Plan { question: Some(Question { text, choices }), ..Plan::new(summary) })
    }

    async fn run(&self, _: &Call, _: Args, _: Plan) -> Result<Output> {
        bail!("the question was not put to the user")
    }
}
