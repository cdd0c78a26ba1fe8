//! The selection order.

use anyy_policy::{
    ToolsetList,
    toolsets::{Inputs, Why, for_new_session, select},
};
use serde_json::json;

const TWELVE: &str = "web sessions memory tasks automation clarify file messaging skills subagents terminal tts";

fn list(text: &str) -> ToolsetList {
    ToolsetList::parse(&text.replace("12", TWELVE))
}

#[test]
fn the_selection_order() {
    // Turn, session, profile default, the active skill's toolsets, an attachment, and the result.
    let table = [
        (None, None, None, "", false, "12"),
        (None, None, Some("web"), "", false, "12"),
        (None, Some("file"), Some("web"), "", false, "file"),
        (None, Some(""), None, "email", false, ""),
        (Some("file x"), Some("web"), Some("web"), "email", true, "file x"),
        (Some(""), None, None, "email", true, ""),
        (Some("computer_use"), None, None, "", false, "computer_use"),
        (None, None, Some("web"), "email computer_use web", false, "12 email"),
        (None, Some("file web"), Some("web file"), "email", false, "file web email"),
        (None, Some("12"), None, "email", false, "12 email"),
        (None, Some("web"), Some("web file"), "email", true, "web artifact"),
        (None, Some("web file"), Some("web"), "email", false, "web file"),
        (None, Some("web"), None, "email", false, "web"),
        (None, Some("web"), Some("web"), "email", true, "web email artifact"),
    ];
    for row @ (turn, session, profile, skill, has_attachment, expected) in table {
        let [turn, session, profile] = [turn, session, profile].map(|text| text.map(list));
        let skills = &[("s".to_owned(), list(skill))];
        let inputs = Inputs {
            turn: turn.as_ref(),
            session: session.as_ref(),
            profile_default: profile.as_ref(),
            skills,
            has_attachment,
        };
        assert_eq!(select(inputs).names(), list(expected), "{row:?}");
    }
}

#[test]
fn each_toolset_has_its_first_reason() {
    let selection =
        select(Inputs { skills: &[("mail".into(), list("web email"))], has_attachment: true, ..Inputs::default() });
    let reasons = ["web", "email", "artifact", "browser"].map(|name| selection.why(name).cloned());
    assert_eq!(reasons, [Some(Why::Default), Some(Why::Skill("mail".into())), Some(Why::Attachment), None]);
}

#[test]
fn a_list_may_be_one_string_and_drops_blanks_and_duplicates() {
    for written in [json!(" web,file\tweb\n,, odd "), json!(["web", "", null, "file, web", "odd"])] {
        assert_eq!(*serde_json::from_value::<ToolsetList>(written).unwrap(), ["web", "file", "odd"]);
    }
}

#[test]
fn a_new_session_stores_the_profile_list_or_a_narrower_one() {
    assert_eq!(for_new_session(None, None), None);
    assert_eq!(for_new_session(Some(&list("web x")), None), Some(list("web x")));
    assert_eq!(for_new_session(Some(&list("web x")), Some(&list("x terminal"))), Some(list("x")));
    assert_eq!(for_new_session(None, Some(&list("file computer_use"))), Some(list("file")));
}
