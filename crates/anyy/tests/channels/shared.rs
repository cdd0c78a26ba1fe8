//! What every adapter has to do.

use anyy_testkit::{Gate, Step};
use serde_json::json;

use crate::fakes::{Event, FRIEND, File, GROUP, OPUS, OWNER, Platform, Trouble};
use crate::rig::{Rig, png};

crate::on_every_platform!(
    strangers_get_nothing_until_paired,
    a_turn_sends_only_its_final_answer,
    an_approval_by_button_runs_once_across_a_restart,
    a_tap_by_someone_else_is_refused,
    a_question_is_answered_by_button,
    a_long_reply_arrives_whole_and_in_order,
    attachments_come_in_and_files_go_out,
    speech_goes_out_with_the_answer,
    a_duplicate_delivery_starts_one_turn,
    a_rate_limit_pauses_the_chat_and_resumes_at_the_same_part,
    rejected_markup_is_resent_as_plain_text,
    a_dropped_connection_is_reopened,
    the_outbox_survives_an_outage_and_a_kill,
    a_refused_message_fails_with_its_reason,
    a_lost_answer_repeats_only_where_the_platform_cannot_tell,
    stop_and_new_work_during_a_turn,
);

fn strangers_get_nothing_until_paired(platform: Platform) {
    let rig = Rig::unpaired(platform, "");
    let code = rig.code("owner");
    rig.say_as(FRIEND, FRIEND, "hello");
    rig.say_as(FRIEND, GROUP, "hello");
    rig.say_as(FRIEND, FRIEND, "AAAA-BBBB-CCCC");
    rig.say(&format!(" {} ", code.to_lowercase()));
    let welcome = rig.next();
    assert!(welcome.chat == OWNER && welcome.text.starts_with("Paired"), "{welcome:?}");

    // A code works once.
    rig.say_as(FRIEND, FRIEND, &code);
    assert_eq!(rig.ask("hi").chat, OWNER);
    assert_eq!(rig.model().requests().len(), 1);
    let status = rig.status();
    assert_eq!(status["people"].as_array().unwrap().len(), 1);
    assert_eq!(status["people"][0]["id"], platform.user_id(OWNER));
    assert_eq!(status["strangers"][0]["id"], platform.user_id(FRIEND));
}

fn a_turn_sends_only_its_final_answer(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.model()
        .play([Step::call("messaging_status", json!({})).with_text("Let me look."), Step::text("All **well** 好")]);
    let reply = rig.ask("how are things? <&> 你好");
    assert_eq!(reply.text.replace('*', ""), "All well 好");
    let request = rig.model().last_request();
    assert!(request.last_user_text().starts_with("how are things? <&> 你好\n"));
    assert!(request.last_tool_result().contains("connected; last heard from"), "{}", request.last_tool_result());

    rig.ask("again");
    assert_eq!(rig.model().last_request().user_texts().len(), 2, "the chat is one session");
}

fn an_approval_by_button_runs_once_across_a_restart(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.model()
        .play([Step::call("write_file", json!({"path": "note.txt", "content": "买牛奶\n"})), Step::text("Written.")]);
    let request = rig.ask("write it down");
    assert!(request.text.contains("note.txt") && request.text.contains("+买牛奶"), "{}", request.text);
    assert!(!rig.workspace().join("note.txt").exists());

    rig.restart();
    rig.tap(OWNER, &request, "Approve");
    assert_eq!(rig.texts(2), ["Approved.", "Written."]);
    assert_eq!(std::fs::read_to_string(rig.workspace().join("note.txt")).unwrap(), "买牛奶\n");
    rig.tap(OWNER, &request, "Approve");
    assert!(rig.next().text.contains("already approved"));
    assert_eq!(rig.model().requests().len(), 2);
    if platform != Platform::Webhook {
        rig.until("the buttons are taken off", |world| world.sent.iter().all(|sent| sent.buttons.is_empty()));
    }

    assert!(rig.ask("/undo").text.starts_with("Undone"));
    assert!(!rig.workspace().join("note.txt").exists());
}

fn a_tap_by_someone_else_is_refused(platform: Platform) {
    let rig = Rig::paired_with(platform, "shared_toolsets: [file]");
    rig.pair(FRIEND, "guest");
    rig.model()
        .play([Step::call("write_file", json!({"path": "group.txt", "content": "x"})), Step::text("Left alone.")]);
    rig.say_as(OWNER, GROUP, "write it down");
    let request = rig.next();
    assert_eq!(request.chat, GROUP);

    rig.tap(FRIEND, &request, "Approve");
    rig.until("the refusal is shown", |world| world.notices == ["Only the owner can answer this."]);
    assert_eq!(rig.rpc("approvals.list", json!({})).as_array().unwrap().len(), 1);

    rig.tap(OWNER, &request, "Deny");
    assert_eq!(rig.texts(2), ["Denied.", "Left alone."]);
    assert!(!rig.workspace().join("group.txt").exists());
    let audit = rig.rpc("audit.list", json!({})).to_string();
    for person in [FRIEND, OWNER] {
        assert!(audit.contains(&format!(r#""by":"chat:{}""#, platform.user_id(person))), "{audit}");
    }
}

fn a_question_is_answered_by_button(platform: Platform) {
    let rig = Rig::paired(platform);
    let long = "the other one, with a name too long for any button 😀".repeat(2);
    rig.model()
        .play([Step::call("clarify", json!({"question": "Which?", "choices": ["tea", long]})), Step::text("Fine.")]);
    let question = rig.ask("bring a drink");
    assert!(question.text.starts_with("Which?"));
    rig.tap(OWNER, &question, "the other one");
    assert!(rig.texts(2).contains(&"Fine.".to_owned()));
    assert!(rig.model().last_request().last_tool_result().contains(&long));
}

/// About 9,000 characters, with a code block that no platform takes in one part. Each numbered word is there once.
fn long_reply() -> (String, Vec<String>) {
    let words: Vec<_> = (0..700).map(|number| format!("w{number:04}")).collect();
    let prose: String = words[..350].iter().map(|word| format!("**{word}** 😀 ")).collect();
    let code: String = words[350..].iter().map(|word| format!("{word} = '😀😀';\n")).collect();
    (format!("{prose}\n\n```js\n{code}```\n\nThe end."), words)
}

fn words_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| word.len() == 5 && word.starts_with("w0")).map(str::to_owned).collect()
}

fn a_long_reply_arrives_whole_and_in_order(platform: Platform) {
    let rig = Rig::paired(platform);
    let (reply, words) = long_reply();
    rig.model().play([Step::text(reply)]);
    rig.say("tell me all");
    let parts = rig.up_to("The end.");
    assert_eq!(parts.len() > 1, platform != Platform::Webhook);
    assert_eq!(parts.iter().flat_map(|part| words_in(&part.text)).collect::<Vec<_>>(), words);
    assert_eq!(
        parts.iter().flat_map(|part| &part.code).flat_map(|code| words_in(code)).collect::<Vec<_>>(),
        words[350..]
    );
}

fn attachments_come_in_and_files_go_out(platform: Platform) {
    let rig = Rig::paired(platform);
    let files = [("photo.png", png()), ("voice.ogg", OPUS.to_vec()), ("名单.txt", b"milk".to_vec())];
    for (name, bytes) in &files {
        let file = Some(File { name: name.to_string(), bytes: bytes.clone() });
        rig.fake.change(|world| world.add(Event { file, ..Event::new(OWNER, OWNER, "") }));
        rig.next();
    }
    let request = rig.model().last_request();
    assert_eq!(request.images().len(), 1);
    assert!(
        request.last_user_text().contains("名单.txt") && request.tool_names().contains(&"artifact_inspect".to_owned())
    );

    // What came in goes out again by its id, and a file of the workspace by its path.
    let attached =
        |text: &String| text.split("[Attached: artifact ").nth(1).unwrap().split([' ', ':']).next().unwrap().to_owned();
    let mut wanted: Vec<_> = request.user_texts().iter().map(attached).collect();
    std::fs::write(rig.workspace().join("report.csv"), "a,b\n").unwrap();
    wanted.push("report.csv".to_owned());
    rig.model().play([Step::call("send_message", json!({"text": "Here:", "files": wanted})), Step::text("Sent.")]);
    rig.say("send them back");
    let sent: Vec<_> = rig.up_to("Sent.").into_iter().filter_map(|sent| Some(sent.file?.bytes)).collect();
    assert_eq!(sent, [&files.map(|(_, bytes)| bytes)[..], &[b"a,b\n".to_vec()]].concat());
}

fn speech_goes_out_with_the_answer(platform: Platform) {
    let rig = Rig::paired(platform);
    let config = rig.profile().join("config.yaml");
    let speech = format!("tts: {{provider: openai, base_url: 'http://127.0.0.1:{}/media'}}\n", rig.model().port());
    rig.write(&config, rig.read(&config) + &speech);
    rig.model().route("/media/audio/speech", |_| Step::http(200, OPUS));
    rig.model().play([Step::call("text_to_speech", json!({"text": "Good morning"})), Step::text("Here it is.")]);
    assert_eq!(rig.ask("say it aloud").text, "Here it is.");
    assert!(!rig.model().last_request().last_tool_result().contains("unavailable"));
    let sent = rig.next();
    assert_eq!(sent.file.unwrap().bytes, OPUS);
    assert_eq!(sent.is_voice, matches!(platform, Platform::Telegram | Platform::Feishu));
}

fn a_duplicate_delivery_starts_one_turn(platform: Platform) {
    let rig = Rig::paired(platform);
    let event = rig.say("only once");
    rig.fake.change(|world| world.deliver_again(&event));
    rig.next();
    rig.restart();
    rig.fake.change(|world| world.deliver_again(&event));
    rig.ask("and another");
    let requests = rig.model().requests();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[1].raw.matches("only once").count(), 1);
}

/// The fake records a violation if anything is posted to the chat during the pause.
fn a_rate_limit_pauses_the_chat_and_resumes_at_the_same_part(platform: Platform) {
    let rig = Rig::paired(platform);
    let (reply, words) = long_reply();
    rig.model().play([Step::text(reply)]);
    let first = (platform != Platform::Webhook).then_some(Trouble::None);
    rig.fake.change(|world| world.troubles.extend(first.into_iter().chain([Trouble::Limit(2)])));
    rig.say("tell me all");
    rig.until_receipt("the limit is recorded", |receipt| {
        receipt["attempts"] == 1 || receipt["message_ids"][1].is_string()
    });
    rig.restart();
    assert_eq!(rig.up_to("The end.").iter().flat_map(|part| words_in(&part.text)).collect::<Vec<_>>(), words);
    assert_eq!(rig.ask("thanks").text, "Done.");
}

fn rejected_markup_is_resent_as_plain_text(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.model().play([Step::text("**bold** and a [link](https://a.example/)")]);
    rig.fake.change(|world| world.troubles.push_back(Trouble::BadMarkup));
    let reply = rig.ask("hi");
    assert!(!reply.has_markup && reply.text.contains("bold") && reply.text.contains("https://a.example/"), "{reply:?}");
}

fn a_dropped_connection_is_reopened(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.fake.change(|world| world.cut_connections());
    rig.ask("while it was cut");
    assert!(rig.model().last_request().contains("while it was cut"));

    // After a long absence, sessions and tokens have expired too.
    rig.kill();
    rig.fake.change(|world| world.expire_sessions());
    rig.say("while it was off");
    if matches!(platform, Platform::Slack | Platform::Discord) {
        rig.fake.change(|world| world.give_up());
    }
    rig.start();
    rig.next();
    assert!(rig.model().last_request().last_user_text().contains("while it was off"));
}

fn the_outbox_survives_an_outage_and_a_kill(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.fake.change(|world| world.down = true);
    let ids = ["one", "two", "three"].map(|text| rig.notify(text));
    let receipt = || rig.call("message_receipt", json!({"id": ids[0]}));
    rig.wait("the outage shows in the receipt", || receipt().contains("502"));
    assert!(receipt().contains("queued") && !receipt().contains("message id"));

    rig.kill();
    rig.fake.change(|world| world.down = false);
    rig.start();
    let sent = [rig.next(), rig.next(), rig.next()];
    assert_eq!(sent.each_ref().map(|sent| sent.text.as_str()), ["one", "two", "three"]);
    let receipt = receipt();
    assert!(receipt.contains("sent to chat:") && receipt.ends_with(&sent[0].id.to_string()), "{receipt}");
}

fn a_refused_message_fails_with_its_reason(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.fake.change(|world| world.troubles.extend([Trouble::Blocked; 2]));
    let result = rig.call("send_message", json!({"text": "are you there?"}));
    rig.until_receipt("it fails", |receipt| receipt["status"] == "failed");
    assert!(result.contains("blocked"), "{result}");

    let kept = rig.rpc("notifications.take", json!({}));
    assert!(kept[0]["text"].as_str().unwrap().ends_with("are you there?"), "{kept}");
    assert_eq!(rig.ask("hi").text, "Done.", "it holds up nothing");
}

fn a_lost_answer_repeats_only_where_the_platform_cannot_tell(platform: Platform) {
    let rig = Rig::paired(platform);
    rig.fake.change(|world| world.troubles.push_back(Trouble::LostAnswer));
    rig.notify("first");
    rig.notify("second");
    let expected = if matches!(platform, Platform::Telegram | Platform::Slack) { 3 } else { 2 };
    assert_eq!(rig.up_to("second").len(), expected);
}

fn stop_and_new_work_during_a_turn(platform: Platform) {
    let rig = Rig::paired(platform);
    let gate = Gate::new();
    rig.model().play([Step::text("too late").after(&gate)]);
    rig.say("think hard");
    rig.model().wait_for(1);
    assert!(rig.ask("/toolsets").text.contains("notify"));
    assert_eq!(rig.ask("/stop").text, "Stopped.");
    gate.open();
    assert_eq!(rig.ask("/new").text, "New session.");
    assert_eq!(rig.ask("afresh").text, "Done.");
    assert!(!rig.model().last_request().contains("think hard"));
}
