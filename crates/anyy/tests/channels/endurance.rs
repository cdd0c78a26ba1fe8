//! Many messages in each direction, through outages, cut connections, lost answers and killed gateways.
//!
//! `ANYY_TEST_MESSAGES` sets how many, and `ANYY_TEST_SEED` picks the troubles.

use std::collections::HashSet;

use anyy_testkit::Step;
use serde_json::json;

use crate::fakes::{Platform, Trouble};
use crate::rig::Rig;

crate::on_every_platform!(nothing_is_lost_and_no_turn_starts_twice);

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// The numbers of the words that start with `mark`.
fn numbers(text: &str, mark: &str) -> Vec<u64> {
    text.split_whitespace().filter_map(|word| word.strip_prefix(mark)?.parse().ok()).collect()
}

fn nothing_is_lost_and_no_turn_starts_twice(platform: Platform) {
    let (count, seed) = (variable("ANYY_TEST_MESSAGES", 30), variable("ANYY_TEST_SEED", 1));
    let mut rng = fastrand::Rng::with_seed(seed);
    let rig = Rig::paired_with(platform, "toolsets: []");
    // The reply names each message that is new to the model, so a message that was taken twice is answered twice.
    rig.model().respond_with(|request| {
        let new = numbers(&request.last_user_text(), "in#");
        Step::text(new.iter().map(|number| format!("re#{number} ")).collect::<String>() + "ok")
    });
    let (mut kills, mut outages, mut lost_answers) = (0, 0, 0);
    for number in 0..count {
        rig.say(&format!("in#{number}"));
        rig.notify(&format!("out#{number}"));
        // Even the shortest run has a kill.
        match if number == count / 2 { 0 } else { rng.u8(..24) } {
            0 => {
                kills += 1;
                rig.restart();
            }
            1 => {
                outages += 1;
                rig.fake.change(|world| world.down = true);
            }
            2 => rig.fake.change(|world| world.cut_connections()),
            3 => {
                lost_answers += 1;
                rig.fake.change(|world| world.troubles.push_back(Trouble::LostAnswer));
            }
            4 => rig.fake.change(|world| world.troubles.push_back(Trouble::BadGateway)),
            5..12 => rig.fake.change(|world| world.down = false),
            // Letting it catch up now and then makes the next trouble strike in the middle of real work.
            12..15 if !rig.fake.world().down => {
                rig.until("it catches up", |world| {
                    world.sent.iter().any(|sent| numbers(&sent.text, "re#").contains(&number))
                });
            }
            _ => {}
        }
    }
    rig.fake.change(|world| world.down = false);
    rig.until("the last message is answered", |world| {
        world.sent.iter().any(|sent| numbers(&sent.text, "re#").contains(&(count - 1)))
    });
    rig.wait("the outbox is empty", || rig.status()["queued"] == 0);

    let all: Vec<_> = (0..count).collect();
    let receipts = rig.rpc("notifications.list", json!({"limit": 5000}));
    let queued = receipts.as_array().unwrap().iter().rev().map(|receipt| receipt["text"].as_str().unwrap());
    assert_eq!(
        queued.flat_map(|text| numbers(text, "re#")).collect::<Vec<_>>(),
        all,
        "each is answered once, in order"
    );

    let sent: Vec<_> = rig.fake.world().sent.iter().map(|sent| sent.text.clone()).collect();
    let mut seen = HashSet::new();
    let (first, repeats): (Vec<_>, Vec<_>) =
        sent.iter().filter(|text| text.contains('#')).partition(|text| seen.insert(*text));
    for mark in ["re#", "out#"] {
        assert_eq!(
            first.iter().flat_map(|text| numbers(text, mark)).collect::<Vec<_>>(),
            all,
            "each arrives, in order"
        );
    }
    let allowed = if matches!(platform, Platform::Telegram | Platform::Slack) { kills + lost_answers } else { 0 };
    assert!(repeats.len() <= allowed, "{repeats:?}");
    println!(
        "{platform:?}: {count} in, {count} notices and {} replies out; {kills} kills, {outages} outages, {lost_answers} lost answers; {} repeated",
        first.len() as u64 - count,
        repeats.len(),
    );
}
