//! A store that a released toolspool wrote, and the checks that hold for it on every backend.
//!
//! `tests/fleet` includes this file too.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use toolspool_store::Store;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Outcome, Provider, build_log,
};
use toolspool_testkit::{Ran, Sandbox, wait};

/// Runs this build's binary on the store under test.
pub trait Cli {
    fn command(&self, arguments: &[&str]) -> Command;

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

/// The files of an old store, and what the version that wrote them said about them.
pub struct Fixture {
    directory: PathBuf,
    recording: Value,
}

impl Fixture {
    /// `name` is a directory under `fixtures`, such as `format-1/embedded`.
    pub fn load(name: &str) -> Self {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/upgrade/fixtures");
        let directory = fixtures.join(name);
        let recording = fs::read(directory.join("recording.json")).unwrap();
        Self {
            directory,
            recording: serde_json::from_slice(&recording).unwrap(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// Copies one of the fixture's directories.
    pub fn copy(&self, name: &str, destination: &Path) {
        copy_directory(&self.path(name), destination);
    }

    fn text(&self, key: &str) -> &str {
        self.recording[key].as_str().unwrap()
    }

    fn list(&self, key: &str) -> &[Value] {
        let list = self.recording[key].as_array().unwrap();
        assert!(!list.is_empty(), "the recording has no {key}");
        list
    }

    /// Checks that the store is sound, and that each original reads back byte for byte.
    pub fn assert_originals(&self, cli: &impl Cli) {
        let verdict = cli.run(&["verify", "--json"]).ok().json();
        assert_eq!(verdict["results"], self.recording["results"]);

        for read in self.list("reads") {
            let mut arguments = vec!["read", "--raw"];
            for argument in read["arguments"].as_array().unwrap() {
                arguments.push(argument.as_str().unwrap());
            }
            let bytes = cli.run(&arguments).ok().bytes;
            let latin1: String = bytes.into_iter().map(char::from).collect();
            assert_eq!(read["latin1"], latin1, "{arguments:?}");
        }

        let with_gap = cli.run(&["read", "--raw", self.text("gap")]).ok();
        assert!(with_gap.stderr.contains("--max-result"), "{with_gap:?}");
    }

    /// Checks that the purged id is told apart from an unknown one.
    ///
    /// Call this before anything adds a result. That starts a sweep, and whatever the settings
    /// say, a sweep forgets the ids that were removed over a year ago.
    pub fn assert_purge_is_remembered(&self, cli: &impl Cli) {
        cli.run(&["read", self.text("purged")])
            .fails_with("was purged");
    }

    /// Checks `guard log`, `stats` and `report`. Call this before anything adds to the usage.
    pub fn assert_records(&self, cli: &impl Cli) {
        let log = cli.run(&["guard", "log", "--json"]).ok().stdout;
        let batches = log
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_includes(&Value::Array(batches), &self.recording["batches"]);

        let stats = cli.run(&["stats", "--json"]).ok().json();
        assert_includes(&stats, &self.recording["stats"]);

        let report = |id: &str| cli.run(&["report", "-o", "-", id]).ok().stdout;
        let page = report(self.text("viewed"));
        let batch_count = format!("{} batches", self.list("batches").len());
        assert!(page.contains(&batch_count), "{page}");
        assert!(page.contains("mismatched types in src/viewed.rs"), "{page}");
        assert!(report(self.text("gap")).contains("oops"));

        // The report treats a view, a file's start, a stub and a whole result each in its own way.
        for batch in self.list("batches") {
            let id = batch["results"][0]["id"].as_str().unwrap();
            assert!(report(id).contains(id));
        }
    }

    /// Checks that each old request reaches the provider with exactly the bytes that it had before.
    ///
    /// This gateway has the default budgets, under which the results would pass whole, and no
    /// `keep_when_withheld`. So only the stored views and stubs can give those bytes.
    pub fn assert_prefixes(&self, cli: &impl Cli) {
        let provider = Provider::start();
        let gateway = start_gateway(cli, &provider);
        for conversation in self.list("conversations") {
            let path = conversation["path"].as_str().unwrap();
            let request = conversation["request"].as_str().unwrap();
            let answer = Answered::to(gateway.client.post(path, request.to_owned()));
            assert_eq!(answer.status, 200, "{answer:?}");

            let received = provider.take();
            assert_eq!(received.len(), 1, "a request to {path} was retried");
            let body = str::from_utf8(&received[0].body).unwrap();
            assert_eq!(conversation["upstream"], body);
        }
    }

    /// Checks that the guard recognises an old answer in a new conversation, and finds its kept fields.
    pub fn assert_old_answer_is_recognised(&self, cli: &impl Cli) {
        let provider = Provider::start();
        let gateway = start_gateway(cli, &provider);
        let conversation = Conversation::new(Api::Anthropic, false, "A new conversation.")
            .round(&[("call_1", self.text("failed_command"))]);
        assert_eq!(gateway.client.ask(&conversation), Outcome::clean());

        let retry = provider.take().pop().unwrap();
        let stub = retry.texts()[0];
        assert!(stub.contains(r#""exit_code":3"#), "{stub}");
    }

    /// Checks that a new view, and a new page of an old result, are recorded with what they showed.
    pub fn assert_new_answers_have_ranges(
        &self,
        cli: &impl Cli,
        sandbox: &Sandbox,
        open_store: impl FnOnce() -> Store,
    ) {
        sandbox.write("new.log", build_log(1, 100_000));
        let view = cli.run(&["view", "new.log"]).ok();
        cli.run(&["read", self.text("viewed"), "--lines", "1"]).ok();
        let store = open_store();

        let new_id = view.id().parse().unwrap();
        let answer = store.answers(&new_id).unwrap().remove(0);
        assert!(!answer.shown.as_ref().unwrap().ranges.is_empty());
        let stored_text = store.answer_text(&new_id, &answer).unwrap();
        assert_eq!(stored_text, Some(view.stdout));

        let old_id = self.text("viewed").parse().unwrap();
        let mut answers = store.answers(&old_id).unwrap();
        answers.sort_by_key(|answer| answer.page);
        let [old_view, new_page] = &answers[..] else {
            panic!("{answers:?}")
        };
        assert_eq!(old_view.shown, None);
        let first_line = 0.."test viewed::case_0 ... ok\n".len() as u64;
        assert_eq!(new_page.shown.as_ref().unwrap().ranges, [first_line]);

        cli.run(&["verify"]).ok();
    }
}

/// The fixtures' times are fixed, so the default retention would one day remove all that they hold.
pub fn suspend_retention(sandbox: &Sandbox) {
    let settings = "keep_for = '1000y'\nkeep_pinned_for = '1000y'\n";
    sandbox.write(".config/toolspool/config.toml", settings);
}

/// Starts several processes that all open the store, and checks that each of them succeeds.
pub fn open_concurrently(cli: &impl Cli) {
    const PROCESSES: usize = 8;

    let mut children = Vec::new();
    for _ in 0..PROCESSES {
        let mut command = cli.command(&["verify"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        children.push(command.spawn().unwrap());
    }
    for child in children {
        Ran::from(wait::for_output(child)).ok();
    }
}

fn start_gateway(cli: &impl Cli, provider: &Provider) -> Gateway {
    let arguments = ["gateway", "--listen", "0", "--upstream", &provider.url];
    Gateway::spawn(&mut cli.command(&arguments))
}

fn copy_directory(source: &Path, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    for entry in fs::read_dir(source).unwrap() {
        let entry = entry.unwrap();
        let copy = destination.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy_directory(&entry.path(), &copy);
        } else {
            // Unlike `fs::copy`, this gives a writable file even if the source tree is read-only.
            fs::write(copy, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

/// Asserts that two JSON values are equal, except that a later release may add keys to an object.
#[track_caller]
fn assert_includes(actual: &Value, recorded: &Value) {
    match (actual, recorded) {
        (Value::Object(actual), Value::Object(recorded)) => {
            for (key, value) in recorded {
                assert!(actual.contains_key(key), "no {key} in {actual:?}");
                assert_includes(&actual[key], value);
            }
        }
        (Value::Array(actual), Value::Array(recorded)) => {
            assert_eq!(actual.len(), recorded.len(), "{actual:?}");
            for (actual, recorded) in actual.iter().zip(recorded) {
                assert_includes(actual, recorded);
            }
        }
        _ => assert_eq!(actual, recorded),
    }
}
