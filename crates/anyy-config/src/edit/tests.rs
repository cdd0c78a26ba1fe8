use super::*;

#[test]
fn one_changed_value_is_one_changed_line() {
    let text = "# mine\nmodel:\n  name: old  # fast\n  api_key: ${KEY}\n";
    let changed = rewrite_yaml(text, Path::new("c"), |document| document.set(&["model", "name"], "new")).unwrap();
    assert_eq!(changed, text.replace("old", "new"));
}
