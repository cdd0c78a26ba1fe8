//! Calls, results and plans in the protocol's terms.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, ToolCall, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use anyy_host::changes::{Action, FilePreview};
use anyy_protocol::{Approval, Preview, Status};
use anyy_terminal::call_subject;
use anyy_text::printable;
use serde_json::Value;

pub fn chunk(text: impl Into<String>) -> ContentChunk {
    ContentChunk::new(text.into().into())
}

/// Text that an editor will not read as Markdown, in a fence longer than any inside it.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", printable(text.trim_end()))
}

pub fn tool_call(id: String, name: &str, arguments: Value, workspace: &Path) -> ToolCall {
    let kind = match name {
        "read_file" | "session_read" | "skill_view" | "artifact_inspect" | "email_read" => ToolKind::Read,
        "write_file" | "patch" | "skill_manage" => ToolKind::Edit,
        "search_files" | "session_search" | "web_search" | "email_search" => ToolKind::Search,
        "bash" | "process" => ToolKind::Execute,
        "web_fetch" | "web_extract" => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let path = arguments["path"].as_str().filter(|_| matches!(name, "read_file" | "write_file" | "patch"));
    let locations = path.map(|path| ToolCallLocation::new(workspace.join(path))).into_iter().collect();
    let title = printable(&format!("{name} {}", call_subject(&arguments))).into_owned();
    ToolCall::new(id, title).kind(kind).status(ToolCallStatus::InProgress).locations(locations).raw_input(arguments)
}

/// How a call ended, after the diffs of what it changed.
pub fn result(status: Status, text: &str, mut content: Vec<ToolCallContent>) -> ToolCallUpdateFields {
    let status = match status {
        Status::Success => ToolCallStatus::Completed,
        status if status.is_pending() => ToolCallStatus::Pending,
        _ => ToolCallStatus::Failed,
    };
    content.push(fenced(text).into());
    ToolCallUpdateFields::new().status(status).content(content)
}

/// A request's diffs, then all that they do not show.
pub fn plan(approval: &Approval, workspace: &Path) -> ToolCallUpdateFields {
    let previews = || approval.plan.changes.iter().chain(&approval.plan.forecast);
    let mut content: Vec<_> = previews().flat_map(|preview| diffs(preview, workspace)).collect();
    let mut facts = approval.clone();
    let files = facts.plan.changes.iter_mut().chain(&mut facts.plan.forecast).flat_map(|preview| &mut preview.files);
    for file in files {
        file.diff.clear();
        file.notes.extend(std::mem::take(&mut file.diff_cut).then(|| "not all of its diff is shown".to_owned()));
    }
    content.push(fenced(&facts.to_string()).into());
    // A child agent's call is new to the editor.
    let title =
        approval.label.as_ref().map(|label| printable(&format!("{label}: {}", approval.plan.summary)).into_owned());
    ToolCallUpdateFields::new().status(ToolCallStatus::Pending).title(title).content(content)
}

/// One diff for each hunk. Whole files would bypass the preview, which masks secrets and bounds its size.
pub fn diffs(preview: &Preview, workspace: &Path) -> Vec<ToolCallContent> {
    let of_file = |file: &FilePreview| {
        let (path, existed) = (workspace.join(&file.path), file.action != Action::Create);
        let diff = move |[old, new]: [String; 2]| Diff::new(path.clone(), new).old_text(existed.then_some(old)).into();
        hunks(&printable(&file.diff)).into_iter().map(diff)
    };
    preview.files.iter().flat_map(of_file).collect()
}

/// The old and the new text of each unified hunk.
fn hunks(diff: &str) -> Vec<[String; 2]> {
    let (mut hunks, mut sides) = (Vec::<[String; 2]>::new(), 0..2);
    for line in diff.split_inclusive('\n') {
        let Some((sign, text)) = line.split_at_checked(1) else { continue };
        match sign {
            "@" => hunks.push(Default::default()),
            // "No newline at end of file", said of the line before.
            "\\" => {
                hunks.last_mut().into_iter().flat_map(|hunk| &mut hunk[sides.clone()]).for_each(|side| _ = side.pop())
            }
            _ => {
                sides = usize::from(sign == "+")..2 - usize::from(sign == "-");
                hunks
                    .last_mut()
                    .into_iter()
                    .flat_map(|hunk| &mut hunk[sides.clone()])
                    .for_each(|side| side.push_str(text));
            }
        }
    }
    hunks
}
