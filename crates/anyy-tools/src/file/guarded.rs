//! The deny and ask rules about paths. A search or an edit must not show what they keep from a direct read.

use std::path::Path;

use anyy_policy::{Decision, Descriptor, Facts, Rule, screen};
use anyy_runtime::Call;

pub struct Guarded {
    rules: Vec<Rule>,
    own: Descriptor,
    read: Descriptor,
    circumstances: Facts,
}

impl Guarded {
    pub fn of(call: &Call) -> Self {
        let rules = call.settings.config.tool_governance.rules.iter();
        let own = Descriptor { input_schema: serde_json::Value::Null, ..(*call.tool).clone() };
        Self {
            rules: rules.filter(|rule| rule.path.is_some() && rule.decision != Decision::Allow).cloned().collect(),
            read: Descriptor { name: "read_file".to_owned(), ..own.clone() },
            own,
            circumstances: Facts {
                workspace: call.session.workspace.clone(),
                home: call.settings.home().map(Path::to_owned),
                ..Facts::default()
            },
        }
    }

    /// Without the rules that asked about a search of `root`, since a person has answered them.
    pub fn below(mut self, root: &Path) -> Self {
        let facts = self.facts(root);
        self.rules.retain(|rule| screen(&self.own, &facts, std::slice::from_ref(rule)).is_none());
        self
    }

    pub fn covers(&self, path: &Path) -> bool {
        !self.rules.is_empty()
            && [&self.own, &self.read].iter().any(|tool| screen(tool, &self.facts(path), &self.rules).is_some())
    }

    pub fn keeps_from_reading(&self, path: &Path) -> bool {
        screen(&self.read, &self.facts(path), &self.rules).is_some()
    }

    fn facts(&self, path: &Path) -> Facts {
        Facts { paths: vec![path.to_owned()], ..self.circumstances.clone() }
    }
}
