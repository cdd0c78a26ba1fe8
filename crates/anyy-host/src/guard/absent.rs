//! Stands in for the Linux guard on systems that do not have it.

use std::sync::Arc;

use super::{BeforeChange, Bounds, Findings, Mechanism, Mode, Need};
use crate::spawn::{Child, Command};

pub(super) enum Watch {}

impl Watch {
    pub(super) fn lacked(&self) -> Option<Need> {
        match *self {}
    }

    pub(super) fn is_deserted(&self) -> bool {
        match *self {}
    }

    pub(super) async fn close(self) -> Findings {
        match self {}
    }
}

pub(super) fn detect() -> Mechanism {
    Mechanism::None { reason: "Anyy has no guard for this system and processor".into() }
}

pub(super) fn start(
    _: Command,
    _: &Arc<Bounds>,
    _: Mode<'_>,
    _: u32,
    _: Option<BeforeChange>,
) -> anyhow::Result<(Child, Watch)> {
    anyhow::bail!("Landlock is not available on this system")
}
