//! The library's face, as a host uses it.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use toolspool::exec::{Input, Job, Program, Wait};
use toolspool::guard::{Request, ToolResult};
use toolspool::store::Status;
use toolspool::workspace::Materialize;
use toolspool::{Budget, Error, Options, Read, ResultId, Toolspool};
use toolspool_testkit::{Ran, process, sandbox, wait};

/// Options that leave nothing to the settings of whoever runs the tests.
fn options(home: &TempDir, settings: &str) -> Options {
    let config = home.path().join("config.toml");
    std::fs::write(&config, settings).unwrap();
    Options {
        config: Some(config),
        store: Some(home.path().join("store")),
        supervisor: Some(PathBuf::from(env!("CARGO_BIN_EXE_toolspool"))),
        ..Options::default()
    }
}

fn until(pattern: &str) -> Wait {
    Wait {
        until: Some(pattern.parse().unwrap()),
        limit: Some(Duration::from_secs(30)),
        ..Wait::default()
    }
}

#[test]
fn a_handle_can_go_to_any_thread() {
    let home = TempDir::new().unwrap();
    let toolspool = Toolspool::open(options(&home, "")).unwrap();
    let clone = toolspool.clone();
    let viewed = wait::for_call("viewing in another thread", move || {
        clone.view("tool", "", &b"one\ntwo\n"[..])
    });
    let id = viewed.unwrap().receipt.id.unwrap();

    let second_line = Read {
        lines: Some("2".parse().unwrap()),
        ..Read::default()
    };
    assert!(
        toolspool
            .read(&id, &second_line)
            .unwrap()
            .text
            .ends_with("\ntwo\n")
    );
    assert_eq!(toolspool.list_own().unwrap().results[0].id, Some(id));
}

#[test]
fn the_settings_file_applies_and_an_option_wins_over_it() {
    let home = TempDir::new().unwrap();
    let settings = "budget = '2k'\nmax_store = '1M'\n[gateway]\nbudget = '3k'\nreadback = false";
    let toolspool = Toolspool::open(options(&home, settings)).unwrap();
    assert_eq!(toolspool.budget().bytes(), 2048);
    assert_eq!(toolspool.store().unwrap().retention().max_store, 1 << 20);
    let guard = toolspool.guard().unwrap();
    assert_eq!(guard.policy().budget, 3072);
    assert!(!guard.policy().readback);

    let chosen = Options {
        budget: Some(Budget::LEAST),
        ..options(&home, settings)
    };
    assert_eq!(Toolspool::open(chosen).unwrap().budget(), Budget::LEAST);
}

#[test]
fn a_misspelt_key_is_named_in_any_table() {
    let home = TempDir::new().unwrap();
    let error = Toolspool::open(options(&home, "\n[wrap]\nbugdet = 1"))
        .err()
        .unwrap();
    assert!(matches!(error, Error::Settings(_)));
    assert!(
        error.to_string().contains("line 3") && error.to_string().contains("bugdet"),
        "{error}"
    );
}

#[test]
fn a_command_can_be_fed_polled_and_stopped() {
    let home = TempDir::new().unwrap();
    let toolspool = Toolspool::open(options(&home, "")).unwrap();
    let mut job = Job::new(Program::Shell(
        "echo ready; read word; echo \"got $word\"; sleep 50".into(),
    ));
    job.input = Input::Open;

    let id = toolspool
        .run(&job, &until("ready"))
        .unwrap()
        .receipt
        .id
        .unwrap();
    assert_eq!(toolspool.resolve("last").unwrap(), id);
    toolspool.send(&id, b"it\n", false).unwrap();
    let polled = toolspool.poll(&id, None, &until("got")).unwrap();
    assert!(polled.text.ends_with("\ngot it\n"), "{polled:?}");
    assert_eq!(
        toolspool.stop(&id).unwrap().receipt.status,
        Some(Status::Stopped)
    );
}

#[test]
fn opening_recovers_a_command_whose_supervisor_died() {
    let sandbox = sandbox!();
    let script = "read go; kill -9 $PPID; sleep 50";
    let id = sandbox.run(&["run", "--wait", "0", "-c", script]).id();
    let original = sandbox.store().join("originals").join(&id);
    let home = TempDir::new().unwrap();
    let options = Options {
        store: Some(sandbox.store()),
        ..options(&home, "")
    };
    let id: ResultId = id.parse().unwrap();
    let _ = Toolspool::open(options.clone())
        .unwrap()
        .send(&id, b"go\n", false);
    // The supervisor holds a lock on the original for as long as it lives.
    let original = std::fs::File::open(original).unwrap();
    wait::for_call("locking the original", move || original.lock_shared()).unwrap();

    let toolspool = Toolspool::open(options).unwrap();
    let record = toolspool.store().unwrap().record(&id).unwrap();
    assert_eq!(record.run.unwrap().status, Status::Lost);
}

#[test]
fn views_work_without_a_store_and_reading_says_why_not() {
    let home = TempDir::new().unwrap();
    let options = Options {
        store: Some("/dev/null/store".into()),
        ..options(&home, "")
    };
    let toolspool = Toolspool::open(options).unwrap();
    let answer = toolspool
        .view("tool", "", "a line\n".repeat(9000).as_bytes())
        .unwrap();
    assert!(
        answer.text.contains("the original was not kept"),
        "{answer:?}"
    );

    let error = toolspool
        .read(&answer.receipt.id.unwrap(), &Read::default())
        .unwrap_err();
    assert!(
        matches!(error, Error::Store(_)) && error.to_string().contains("/dev/null/store"),
        "{error}"
    );
}

#[test]
fn clones_are_one_reader_of_the_workspace() {
    let home = TempDir::new().unwrap();
    std::fs::create_dir(home.path().join("app")).unwrap();
    std::fs::write(home.path().join("app/old.txt"), "old\n").unwrap();
    let settings = "[workspace.mounts]\napp = { directory = 'app' }";
    let toolspool = Toolspool::open(options(&home, settings)).unwrap();
    toolspool
        .workspace()
        .unwrap()
        .read("app/old.txt", None, None)
        .unwrap();

    let workspace = toolspool.with_budget(Budget::LEAST).workspace().unwrap();
    workspace
        .write("app/old.txt", &b"changed\n"[..], None)
        .unwrap();
    workspace.write("app/new.txt", &b"new\n"[..], None).unwrap();
    let outcome = workspace.materialize(&Materialize::default()).unwrap();
    assert_eq!(outcome.changes.overwritten, ["app/old.txt"]);
    assert_eq!(outcome.changes.created, ["app/new.txt"]);
}

#[test]
fn without_default_features_it_needs_no_parser_server_or_client() {
    let mut cargo = process::command(env!("CARGO"));
    cargo
        .args(["tree", "--frozen", "--package", "toolspool"])
        .arg("--no-default-features")
        .args(["--edges", "normal", "--prefix", "none"]);
    let tree = Ran::of(&mut cargo).ok().stdout;

    let packages: Vec<_> = tree
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(packages.contains(&"rusqlite"), "{tree}");
    for heavy in ["clap", "axum", "reqwest", "rmcp", "tokio"] {
        assert!(!packages.contains(&heavy), "{heavy} is needed");
    }
}

#[test]
fn a_program_that_is_no_supervisor_is_named() {
    let home = TempDir::new().unwrap();
    let options = Options {
        supervisor: Some("false".into()),
        ..options(&home, "")
    };
    let job = Job::new(Program::Shell("echo hello".into()));
    let error = Toolspool::open(options)
        .unwrap()
        .run(&job, &Wait::default())
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("false did not answer as a supervisor"),
        "{error}"
    );
}

#[test]
fn a_host_that_only_takes_turns_applies_retention() {
    let home = TempDir::new().unwrap();
    let take_turn = |call_id: &str| {
        let options = Options {
            keep_for: Some(Duration::ZERO),
            keep_pinned_for: Some(Duration::from_secs(60)),
            ..options(&home, "")
        };
        let toolspool = Toolspool::open(options).unwrap();
        let results = [ToolResult {
            call_id,
            tool: "search",
            text: &[b'x'; 100_000],
            ..ToolResult::default()
        }];
        let request = Request {
            results: &results,
            ..Request::default()
        };
        toolspool.turn(&request).unwrap();
        toolspool.store().unwrap().recent(9).unwrap()
    };

    let old = take_turn("first").remove(0);
    let ledger = rusqlite::Connection::open(home.path().join("store/ledger.db")).unwrap();
    let age = "UPDATE results SET used_ms = used_ms - 61000";
    ledger.execute(age, []).unwrap();

    let left = take_turn("second");
    assert_eq!(left.len(), 1);
    assert_ne!(left[0].id, old.id);
}
