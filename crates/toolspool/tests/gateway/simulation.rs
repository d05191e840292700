//! A client that edits its history and hangs up at random, with tools whose results draw refusals and
//! rejections. No conversation may get stuck, and no form that the provider answered may change.

use std::collections::BTreeSet;

use fastrand::Rng;
use toolspool_guard::MAX_WITHHELD_BATCHES;
use toolspool_testkit::provider::media::{base64, damaged_png, png};
use toolspool_testkit::provider::{
    Api, Conversation, LATE_POISON, Limits, Outcome, POISON, Seen, build_log,
};

use crate::Rig;

const SEEDS: u64 = 30;
const TURNS: usize = 10;

const WINDOW_BYTES: usize = 60_000;

/// A turn may fail once for a late refusal, and once for each of two rejections.
const MAX_ATTEMPTS: usize = 4;

const REMINDER: &str = "\n\n<system-reminder>\nKeep it short.\n</system-reminder>";
const CLEARED: &str = "[Old tool result content cleared]";

/// One tool call, as the client has it.
struct Call {
    id: String,
    tool: &'static str,
    text: String,
    has_reminder: bool,
    image: Option<String>,
    /// Whether the client made up an assistant turn after the result.
    was_interrupted: bool,
    /// The form that the provider answered, without the client's reminder.
    answered: Option<String>,
}

struct Client<'a> {
    rig: &'a Rig,
    random: Rng,
    opening: Conversation,
    has_counter_ids: bool,
    calls: Vec<Call>,
    refusals: usize,
}

impl Client<'_> {
    fn conversation(&self) -> Conversation {
        let mut conversation = self.opening.clone();
        for call in &self.calls {
            let reminder = if call.has_reminder { REMINDER } else { "" };
            let text = format!("{}{reminder}", call.text);
            conversation = conversation.round_of(call.tool, &[(&call.id, &text)]);
            if let Some(data) = &call.image {
                let image = conversation.api.media("image/png", data);
                conversation = conversation.attaching(&[image]);
            }
            if call.was_interrupted {
                conversation = conversation
                    .assistant("No response requested.")
                    .user("Go on.");
            }
        }
        conversation
    }

    fn take_turn(&mut self) {
        self.edit_history();
        // Two calls make the order call, output, call, output.
        for _ in 0..self.random.usize(1..=2) {
            self.call_tool();
        }
        if self.random.u8(..5) == 0 {
            self.rig.interrupt(&self.conversation());
            self.calls.last_mut().unwrap().was_interrupted = true;
        }

        for _ in 0..MAX_ATTEMPTS {
            // The client's own edits change the prefix, so the forms are checked here instead.
            self.rig.provider.forget_prefixes();
            let conversation = self.conversation();
            let answer = self.rig.send(&conversation);
            let requests = self.rig.provider.take();
            assert!(requests.len() <= 3);
            for request in &requests {
                self.assert_forms_are_kept(request);
            }
            let last = requests.last().unwrap();
            if answer.status == 200 && answer.outcome(&conversation) == Outcome::clean() {
                self.remember_forms(last);
                return;
            }
            if last.body.len() > WINDOW_BYTES {
                self.compact();
            }
        }
        let log = self.rig.sandbox.run(&["guard", "log", "-n", "4"]).stdout;
        panic!("the conversation is stuck:\n{log}");
    }

    fn call_tool(&mut self) {
        let number = self.calls.len();
        let seed = self.random.u64(..);
        let mut call = Call {
            id: if self.has_counter_ids {
                format!("call_{number}")
            } else {
                format!("call_{seed:x}x{number}z")
            },
            tool: "shell",
            text: build_log(seed, self.random.usize(100..3000)),
            has_reminder: self.random.bool(),
            image: None,
            was_interrupted: false,
            answered: None,
        };
        // Past that many refusals, the guard leaves a conversation to a person on purpose.
        let may_be_refused = self.refusals < MAX_WITHHELD_BATCHES;
        match self.random.u8(..12) {
            kind @ (0 | 1) if may_be_refused => {
                call.text += if kind == 0 { POISON } else { LATE_POISON };
                self.refusals += 1;
            }
            2 | 3 => call.text = build_log(seed, 30_000),
            4 => {
                call.tool = "Read";
                call.text = build_log(seed, 2 * WINDOW_BYTES);
            }
            5 => call.image = Some(damaged_png()),
            6 => call.image = Some(base64(b"<svg/>")),
            7 => call.image = Some(png(64, 64, 100)),
            _ => {}
        }
        self.calls.push(call);
    }

    fn edit_history(&mut self) {
        match self.random.u8(..6) {
            // Switching the model moves reminders in and out of old results.
            0 | 1 => {
                for call in &mut self.calls {
                    call.has_reminder = self.random.bool();
                }
            }
            2 if !self.calls.is_empty() => {
                let index = self.random.usize(..self.calls.len());
                self.calls[index].clear();
            }
            _ => {}
        }
    }

    fn compact(&mut self) {
        for call in &mut self.calls {
            if call.answered.is_some() {
                call.clear();
            }
        }
    }

    fn assert_forms_are_kept(&self, request: &Seen) {
        for (call, sent) in self.calls.iter().zip(request.texts()) {
            if let Some(answered) = &call.answered {
                assert_eq!(without_reminder(sent), *answered, "{}", call.id);
            }
        }
    }

    fn remember_forms(&mut self, request: &Seen) {
        assert_eq!(request.results.len(), self.calls.len());
        for (call, sent) in self.calls.iter_mut().zip(request.texts()) {
            call.answered = Some(without_reminder(sent));
        }
    }
}

impl Call {
    fn clear(&mut self) {
        self.text = CLEARED.into();
        self.image = None;
        self.answered = None;
    }
}

/// The words of `text`, apart from the reminder.
fn without_reminder(text: &str) -> String {
    let text = text.replace(REMINDER.trim(), "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn no_conversation_gets_stuck_and_no_answered_form_changes() {
    let rig = Rig::start(&["--budget", "4k"]);
    rig.provider.set_limits(Limits {
        max_tokens: WINDOW_BYTES / 4,
        ..Limits::default()
    });
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let api = Api::ALL[seed as usize % Api::ALL.len()];
        let opening = Conversation::new(api, random.bool(), &format!("task {seed}"));
        rig.sent(&opening);
        let mut client = Client {
            rig: &rig,
            opening,
            has_counter_ids: random.bool(),
            random,
            calls: Vec::new(),
            refusals: 0,
        };
        for _ in 0..TURNS {
            client.take_turn();
        }
    }

    let log = rig.log();
    let steps = log
        .iter()
        .flat_map(|batch| batch["steps"].as_array().unwrap());
    let taken: BTreeSet<&str> = steps.map(|step| step["step"].as_str().unwrap()).collect();
    for step in ["accepted", "recovered", "mended", "reverted", "passed_on"] {
        assert!(taken.contains(step), "no batch took the step {step}");
    }
    rig.sandbox.run(&["verify"]).ok();
}
