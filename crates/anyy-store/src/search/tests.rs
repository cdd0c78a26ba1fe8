use super::*;

fn store(messages: &[(&str, &str)]) -> (tempfile::TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir.path().join("state.db")).unwrap();
    let add = |db: &Connection| {
        for (session, text) in messages {
            let audience = if session.starts_with("group") { "shared" } else { "owner" };
            db.run(
                "INSERT OR IGNORE INTO sessions (id, origin, audience, workspace, created_at, updated_at)
                 VALUES (?, 'cli', ?, '/', 0, 0)",
                [session, &audience],
            )?;
            db.run(
                "INSERT INTO messages (session_id, role, text, body, created_at) VALUES (?, 'user', ?, '', 0)",
                [session, text],
            )?;
        }
        Ok(())
    };
    store.write(add).unwrap();
    (dir, store)
}

fn ids(store: &Store, query: &str, room: Option<&str>) -> Vec<i64> {
    let hits = find(store, &Search { query, room, asking_session: None }, 0, 1000).unwrap();
    hits.iter().map(|hit| hit.message_id).collect()
}

#[test]
fn words_are_found_in_each_script() {
    let (_dir, store) = store(&[
        ("a", "明天修改redis配置"),
        ("b", "note: milk, and check-in at the Café"),
        ("c", "Two meetings about Kubernetes, in room B, with ＡＢＣ"),
        ("d", "内日は東京で会議、내일 회의는 서울에서"),
    ]);
    let cases = [
        ("配置|redis|改|Redis配置|修改 配置|明天修改|明天，配置", 1),
        ("note: milk|check-in|cafe|\"milk\"|(milk)*|-milk|AND", 2),
        ("meeting|kube|b|abc|ｒｏｏｍ", 3),
        ("東京|회의|서울", 4),
    ];
    for (queries, id) in cases {
        for query in queries.split('|') {
            assert_eq!(ids(&store, query, None), [id], "{query}");
        }
    }
    for query in ["改配", "天明", "milk OR redis", "words:milk", "in-check", "NEAR(milk note)"] {
        assert_eq!(ids(&store, query, None), [0; 0], "{query}");
    }
}

#[test]
fn the_closest_message_ranks_first_and_its_snippet_shows_the_match() {
    let long = format!("{}the red car was İ far{}", "İ filler ".repeat(200), " more".repeat(200));
    let (_dir, store) = store(&[("a", "I sold the red car"), ("b", &long), ("c", "the car is not red")]);
    let hits = find(&store, &Search { query: "Red car", room: None, asking_session: None }, 0, 10).unwrap();
    assert_eq!(hits[0].message_id, 1);
    assert!(hits.iter().any(|hit| hit.snippet.starts_with('…') && hit.snippet.contains("the red car was")));
}

#[test]
fn a_shared_chat_finds_only_its_own_messages() {
    let (_dir, store) = store(&[("private", "the salary"), ("group1", "salary talk"), ("group2", "salary bands")]);
    assert_eq!(ids(&store, "salary", Some("group1")), [2]);
    assert_eq!(ids(&store, "salary", Some("private")), [0; 0]);
    assert_eq!(ids(&store, "salary", None).len(), 3);
}

#[test]
fn a_damaged_index_is_an_error_until_it_is_rebuilt() {
    let (_dir, store) = store(&[("a", "keep this"), ("b", "drop this")]);
    assert_eq!(ids(&store, "this", None).len(), 2);
    store.write(|db| db.run("DELETE FROM sessions WHERE id = 'b'", [])).unwrap();
    assert!(!store.read(|db| db.any("SELECT 1 FROM message_index('drop')", [])).unwrap());

    store.write(|db| db.run("UPDATE message_index_data SET block = x'ffffffffff' WHERE id >= 10", [])).unwrap();
    let error = find(&store, &Search { query: "keep", room: None, asking_session: None }, 0, 10).unwrap_err();
    assert!(error.to_string().contains("reindex"), "{error}");
    assert_eq!(rebuild(&store).unwrap(), 1);
    assert_eq!(ids(&store, "this", None), [1]);
}

#[test]
fn chinese_queries_match_as_substrings_and_no_query_is_a_syntax_error() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut text = |alphabet: &str, longest| -> String {
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..random.usize(1..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
    };
    let texts: Vec<String> = (0..500).map(|_| text("开会明天配置开会，a ", 14)).collect();
    let (_dir, store) = store(&texts.iter().map(|text| ("a", text.as_str())).collect::<Vec<_>>());
    for _ in 0..100 {
        let query = text("开会明天配置", 4);
        let mut found = ids(&store, &query, None);
        found.sort();
        let expected: Vec<i64> =
            (1..).zip(&texts).filter(|(_, text)| text.contains(&query)).map(|(id, _)| id).collect();
        assert_eq!(found, expected, "{query}");
        ids(&store, &format!("a{}", text("\"'*^:(){}-+, \\\0a会İ😀", 12)), None);
    }
}
