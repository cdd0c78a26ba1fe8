//! What the calls of one turn share.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use anyy_policy::{Descriptor, OutputBudget};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::catalog::Toolbox;
use crate::{Runtime, Session, Settings};

/// The surroundings of a turn's calls, or of one call made by hand. Clones share them.
#[derive(Clone)]
pub(crate) struct Scope(Arc<Surroundings>);

pub(crate) struct Surroundings {
    pub runtime: Runtime,
    pub settings: Arc<Settings>,
    pub stop: CancellationToken,
    /// No model composed the calls.
    pub by_hand: bool,
    /// The model's context window. No single result may fill it.
    window: Option<usize>,
    session: Mutex<Arc<Session>>,
    toolbox: Mutex<Arc<Toolbox>>,
}

impl Deref for Scope {
    type Target = Surroundings;

    fn deref(&self) -> &Surroundings {
        &self.0
    }
}

impl Scope {
    /// `window` is the context of the model that reads the results, in tokens, if one does.
    pub fn new(
        runtime: &Runtime,
        settings: Arc<Settings>,
        session: Session,
        toolbox: Toolbox,
        stop: CancellationToken,
        window: Option<u64>,
    ) -> Self {
        Self(Arc::new(Surroundings {
            runtime: runtime.clone(),
            settings,
            stop,
            by_hand: window.is_none() && session.origin != crate::Origin::Mcp,
            window: window.map(|tokens| tokens as usize),
            session: Mutex::new(Arc::new(session)),
            toolbox: Mutex::new(Arc::new(toolbox)),
        }))
    }

    pub fn session(&self) -> Arc<Session> {
        self.session.lock().clone()
    }

    pub fn refresh_session(&self) -> Result<()> {
        let fresh = self.runtime.session(&self.session().id)?;
        *self.session.lock() = Arc::new(fresh);
        Ok(())
    }

    pub fn toolbox(&self) -> Arc<Toolbox> {
        self.toolbox.lock().clone()
    }

    pub fn set_toolbox(&self, toolbox: Toolbox) {
        *self.toolbox.lock() = Arc::new(toolbox);
    }

    /// A tool's budgets. A character for each token of the window is about a quarter of it.
    pub fn budget(&self, tool: Option<&Descriptor>) -> OutputBudget {
        let declared = tool.map_or(OutputBudget::DEFAULT, |tool| tool.output_budget);
        OutputBudget { visible_chars: declared.visible_chars.min(self.window.unwrap_or(usize::MAX)), ..declared }
    }
}
