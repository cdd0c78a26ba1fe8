//! The `skills` toolset: folders of instructions in the Agent Skills format.

mod import;
pub mod library;
mod list;
mod manage;
pub mod manifest;
mod prompt;
mod view;

use anyhow::Result;
use anyy_runtime::{Builder, Runtime, Session, Skill, Skills};
use library::Library;

const TOOLSET: &str = "skills";

pub fn install(builder: &mut Builder) {
    builder
        .tool(list::SkillsList)
        .tool(view::SkillView)
        .tool(list::SkillsReload)
        .tool(manage::SkillManage)
        .skills(OnDisk)
        .prompt_section(prompt::section)
        .blocking_method("skills.list", list::method)
        .blocking_method("skills.get", view::method);
}

struct OnDisk;

impl Skills for OnDisk {
    fn load(&self, runtime: &Runtime, session: &Session, name: &str) -> Result<Skill> {
        let entry = Library::new(&runtime.config(), runtime.profile(), &session.workspace).get(name)?;
        let manifest = entry.manifest()?;
        Ok(Skill { instructions: view::instructions(&entry, &manifest), toolsets: manifest.toolsets })
    }
}
