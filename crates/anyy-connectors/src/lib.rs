//! Email, calendar, speech, images and desktop control.
//!
//! Each toolset connects when one of its tools is called, and holds nothing open in between. Each also has a `check`,
//! with which its set-up command tries settings before they are saved.

mod api;
pub mod calendar;
pub mod desktop;
pub mod email;
pub mod images;
mod local;
pub mod speech;

use anyhow::Result;
use anyy_runtime::{Artifact, Audience, Builder, Call, Session, blocking, invalid};
pub use api::key_variable;
pub use local::Local;

/// Registers the five toolsets.
pub fn install(builder: &mut Builder) {
    builder.tool(speech::TextToSpeech).tool(images::ImageGenerate);
    email::install(builder);
    calendar::install(builder);
    builder.tool(desktop::ComputerUse::default());
}

/// Why a tool that reads the owner's private things is hidden: `fix` if it is not set up, or that others read along.
fn private(session: &Session, is_set_up: bool, fix: &str) -> Option<String> {
    match session.audience {
        Audience::Shared => Some("it is private to the owner, and other people read this chat".into()),
        Audience::Owner => (!is_set_up).then(|| fix.into()),
    }
}

/// An optional argument, unless it is blank. Some models fill in every one.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn bad_argument(error: anyhow::Error) -> anyhow::Error {
    invalid(format!("{error:#}"))
}

/// Saves a file as an artifact of the call's session.
async fn keep(call: &Call, name: String, media_type: &str, bytes: Vec<u8>) -> Result<Artifact> {
    let (runtime, session, media_type) = (call.runtime.clone(), call.session.id.clone(), media_type.to_owned());
    blocking(move || runtime.add_artifact(Some(&session), &name, Some(&media_type), &bytes)).await
}

/// A name that no other message or event in the world has.
fn unique() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}
