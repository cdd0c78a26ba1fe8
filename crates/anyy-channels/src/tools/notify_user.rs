//! `notify_user`.

use anyhow::Result;
use anyy_runtime::{Audience, Call, Governance, Notice, Output, Plan, Spec, Tool, invalid};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::outbox::Receipt;

pub struct NotifyUser;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    #[serde(alias = "message")]
    text: String,
}

#[async_trait]
impl Tool for NotifyUser {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Send the owner a notice now, in their chat app or terminal. Not for your final answer.";
        Spec::new("notify_user", super::TOOLSET, description, Governance::AUDITED)
    }

    fn outline(&self, call: &Call, args: &Args) -> Result<Plan> {
        if args.text.trim().is_empty() {
            return Err(invalid("`text` is empty"));
        }
        super::check_limits(call, &args.text)?;
        Ok(Plan::new("notify you").detail("Text", &args.text))
    }

    async fn run(&self, call: &Call, args: Args, _: Plan) -> Result<Output> {
        let session = &call.session;
        // From a shared chat it goes to the owner, who must know that others had a say in it.
        // A job reports to the chat that made it, whoever reads that.
        let (text, address) = match session.audience == Audience::Owner || session.job.is_some() {
            true => (args.text, session.address.clone()),
            false => (format!("From a shared chat:\n\n{}", args.text), None),
        };
        let notice = Notice { text, address, session_id: Some(session.id.clone()), ..Notice::default() };
        let receipt = call.runtime.store().write(|tx| Receipt::load(tx, &call.runtime.notify(tx, notice)?))?;
        Ok(super::sent(&receipt))
    }
}
