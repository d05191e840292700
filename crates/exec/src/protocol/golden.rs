//! Fails when the encoding of a message changes while [`VERSION`] stays the same.
//!
//! `golden/v{VERSION}.txt` has the bytes of a sample of every variant. Each field of a sample has a
//! value of its own, so that swapping two fields changes the bytes.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolspool_records::{Origin, Record, ResultId, Run, Status, Totals};
use toolspool_store::{Retention, Spool, Unstored};
use toolspool_view::Stream;

use super::{Echo, Launch, Reply, Request, Start, State, Until, VERSION};
use crate::Input;

#[test]
fn the_encoding_is_the_one_recorded_for_this_version() {
    let encodings = [
        describe("request", &requests()),
        describe("reply", &replies()),
        describe("input", &INPUTS),
        describe("status", &STATUSES),
    ]
    .concat();

    let crate_directory = env!("CARGO_MANIFEST_DIR");
    let path = format!("{crate_directory}/src/protocol/golden/v{VERSION}.txt");
    let Ok(recorded) = std::fs::read_to_string(&path) else {
        panic!("version {VERSION} is new, so save these lines as {path}:\n{encodings}");
    };
    assert_eq!(
        encodings, recorded,
        "the encoding of a message has changed: raise VERSION, and do not edit {path}"
    );
}

/// Returns one line of hex for each sample, and checks that the samples cover every variant.
fn describe<T: Serialize + DeserializeOwned>(name: &str, samples: &[T]) -> String {
    let mut lines = String::new();
    let mut variants = Vec::new();
    for sample in samples {
        let bytes = postcard::to_stdvec(sample).unwrap();
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        lines += &format!("{name} {hex}\n");
        // Postcard starts an enum with the index of its variant.
        variants.push(bytes[0]);
    }

    for index in 0..0x80 {
        // Serde rejects an index that no variant has with a custom error.
        let decoded = postcard::from_bytes::<T>(&[index]);
        let exists = !matches!(decoded, Err(postcard::Error::SerdeDeCustom));
        assert_eq!(
            variants.contains(&index),
            exists,
            "variant {index} of {name} needs a sample here, and a new VERSION"
        );
    }
    lines
}

const INPUTS: [Input; 4] = [
    Input::Closed,
    Input::Open,
    Input::Inherited,
    Input::InheritedOrOpen,
];

const STATUSES: [Status; 7] = [
    Status::Running,
    Status::Exited,
    Status::Signaled,
    Status::TimedOut,
    Status::Stopped,
    Status::Lost,
    Status::FailedToStart,
];

fn requests() -> Vec<Request> {
    let start_without_store = Start {
        store: Err("no store".into()),
        ..start()
    };
    vec![
        Request::Start(Box::new(start())),
        Request::Start(Box::new(start_without_store)),
        Request::State,
        Request::Watch(Until {
            longer_than: 300,
            ended: true,
            prompt: false,
        }),
        Request::Send {
            bytes: b"input".to_vec(),
            eof: true,
            timeout: Duration::new(301, 302),
        },
        Request::Signal(15),
        Request::Stop,
        Request::Retire { detach: true },
        Request::Connect,
    ]
}

fn replies() -> Vec<Reply> {
    let state = State {
        record: record(),
        in_ledger: true,
        unstored: Some(unstored()),
        echoes: vec![Echo {
            offset: 303,
            text: "echo".into(),
        }],
        at_prompt: true,
        idle: false,
    };
    vec![
        Reply::State(Box::new(state)),
        Reply::Refused("refused".into()),
    ]
}

fn start() -> Start {
    let retention = Retention {
        max_result: 304,
        max_store: 305,
        keep_for: Duration::from_secs(306),
        keep_pinned_for: Duration::from_secs(307),
    };
    Start {
        store: Ok(("/store".into(), retention)),
        origin: origin(),
        launch: Launch {
            argv: vec!["program".into(), "argument".into()],
            cwd: Some("/cwd".into()),
            env: vec![("NAME".into(), "value".into())],
            input: Input::Inherited,
            pty: true,
            merge_streams: false,
        },
        timeout: Some(Duration::from_secs(308)),
    }
}

fn record() -> Record {
    Record {
        id: "a".repeat(ResultId::LEN).parse().unwrap(),
        origin: origin(),
        created_ms: 309,
        declined: false,
        open: true,
        totals: Totals {
            stdout_bytes: 310,
            stderr_bytes: 311,
            disk_bytes: 312,
            checksum: Some(313),
            unstored: Some("unstored".into()),
        },
        cursor: 314,
        run: Some(Run {
            status: Status::Signaled,
            exit_code: Some(315),
            signal: Some(316),
            elapsed_ms: 317,
            timeout_ms: Some(318),
            problem: Some("problem".into()),
            survivors: 319,
        }),
        leader: Some("leader".into()),
    }
}

fn origin() -> Origin {
    Origin {
        tool: "tool".into(),
        label: "label".into(),
        directory: "/directory".into(),
    }
}

/// The fields of [`Unstored`] are private, so a spool makes the sample.
fn unstored() -> Unstored {
    let cause = toolspool_store::Error::Unavailable("reason".into());
    let mut spool = Spool::unstored(cause);
    spool.append(Stream::Stdout, b"out\n");
    spool.append(Stream::Stderr, b"err\n");
    spool.held().unwrap().clone()
}
