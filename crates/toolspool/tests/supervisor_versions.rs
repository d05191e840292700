//! A supervisor and a peer that speak different versions of the protocol, as after an upgrade.
//!
//! The frames here are written out by hand, because they stand for other builds of toolspool.

use std::fs;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread;

use toolspool::exec::{Job, Program, Wait};
use toolspool::{Options, Toolspool};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Sandbox, Timed, sandbox, wait};

/// Every versioned frame has these bytes behind its length, and then its version.
const MARKER: [u8; 5] = [0xff; 5];

/// Request number 1, which is `Stop`, as the unversioned protocol and version 1 encode it.
const STOP: [u8; 2] = [1, 5];

/// An unversioned reply to request number 1 starts with these bytes if it is a refusal.
const REFUSED: [u8; 2] = [1, 1];

const FUTURE_VERSION: u32 = 9999;

fn unversioned_frame(content: &[u8]) -> Vec<u8> {
    let length = content.len() as u32;
    [&length.to_le_bytes(), content].concat()
}

fn future_frame(message: &[u8]) -> Vec<u8> {
    unversioned_frame(&[&MARKER[..], &FUTURE_VERSION.to_le_bytes(), message].concat())
}

/// Reads a frame, and returns what follows its length.
fn read_frame(socket: &mut Timed<UnixStream>) -> Vec<u8> {
    let mut length = [0; 4];
    socket.read_exact(&mut length).unwrap();
    let length = u32::from_le_bytes(length);
    assert!(length < 1000, "a peer would allocate {length} bytes");

    let mut content = vec![0; length as usize];
    socket.read_exact(&mut content).unwrap();
    content
}

/// Sends a frame to a supervisor, which must answer with one frame and then close the link.
fn only_reply(socket: UnixStream, frame: &[u8]) -> Vec<u8> {
    let mut socket = Timed::new("the supervisor's socket", socket);
    socket.write_all(frame).unwrap();
    let reply = read_frame(&mut socket);
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    reply
}

#[track_caller]
fn assert_is_unversioned_refusal(reply: &[u8]) {
    let text = String::from_utf8_lossy(reply);
    assert!(reply.starts_with(&REFUSED), "{text}");
    assert!(text.contains("upgraded"), "{text}");
    assert!(text.contains("Restart the server"), "{text}");
}

/// A real command that has printed `ready`, and that runs until this is dropped.
struct LiveCommand {
    id: String,
    pid: u32,
    supervisor_pid: u32,
    socket: PathBuf,
}

impl LiveCommand {
    fn start(sandbox: &Sandbox) -> Self {
        let line = "echo $$ > pid; echo ready; exec sleep 60";
        let id = sandbox.run(&["run", "--wait", "0", "-c", line]).id();
        sandbox.run(&["poll", &id, "--cursor", "0", "--until", "ready\n"]);

        let pid = fs::read_to_string(sandbox.root().join("pid")).unwrap();
        let pid = pid.trim().parse().unwrap();
        Self {
            pid,
            supervisor_pid: process::parent(pid),
            socket: sandbox.store().join("sockets").join(&id),
            id,
        }
    }

    /// Puts a mock in place of the command's socket. It answers each request with `reply`, and
    /// then closes the link.
    fn replace_socket(&self, reply: Vec<u8>) {
        fs::remove_file(&self.socket).unwrap();
        let listener = UnixListener::bind(&self.socket).unwrap();
        thread::spawn(move || {
            for socket in listener.incoming() {
                let mut socket = Timed::new("the mock's socket", socket.unwrap());
                assert!(read_frame(&mut socket).starts_with(&MARKER));
                socket.write_all(&reply).unwrap();
            }
        });
    }
}

impl Drop for LiveCommand {
    fn drop(&mut self) {
        if process::is_running(self.supervisor_pid) {
            process::signal(self.supervisor_pid, Signal::TERM);
            process::ends(self.supervisor_pid);
        }
    }
}

#[test]
fn a_command_of_another_version_can_be_polled_and_stopped_but_not_sent_to() {
    let replies = [Vec::new(), future_frame(&[]), unversioned_frame(&REFUSED)];
    for reply in replies {
        let sandbox = sandbox!();
        let command = LiveCommand::start(&sandbox);
        command.replace_socket(reply);

        let sent = sandbox.run_with_input(&["send", &command.id], "input\n");
        sent.fails_with("another version");

        let polled = sandbox.run(&["poll", &command.id, "--cursor", "0"]);
        assert_eq!(polled.code, Some(75), "{polled:?}");
        assert!(polled.stdout.contains("status=running"), "{polled:?}");
        assert!(polled.stdout.ends_with("ready\n"), "{polled:?}");
        assert!(process::is_running(command.pid));

        let stopped = sandbox.run(&["stop", &command.id]).ok();
        assert!(stopped.stdout.contains("status=stopped"), "{stopped:?}");
        assert!(!process::is_running(command.pid));
    }
}

#[test]
fn a_signal_to_the_supervisor_stops_the_command() {
    let sandbox = sandbox!();
    let command = LiveCommand::start(&sandbox);
    process::signal(command.supervisor_pid, Signal::TERM);
    assert!(process::ends(command.pid));

    let polled = sandbox.run(&["poll", &command.id, "--wait", "30s"]);
    assert!(polled.stdout.contains("status=stopped"), "{polled:?}");
}

#[test]
fn a_supervisor_does_not_obey_a_peer_of_another_version() {
    let sandbox = sandbox!();
    let command = LiveCommand::start(&sandbox);
    let connect = || UnixStream::connect(&command.socket).unwrap();

    assert_is_unversioned_refusal(&only_reply(connect(), &unversioned_frame(&STOP)));
    assert!(only_reply(connect(), &future_frame(&STOP)).starts_with(&MARKER));

    let polled = sandbox.run(&["poll", &command.id, "--wait", "200ms"]);
    assert!(polled.stdout.contains("status=running"), "{polled:?}");
    sandbox.run(&["stop", &command.id]).ok();
}

#[test]
fn a_supervisor_answers_an_owner_of_another_version_and_exits() {
    let sandbox = sandbox!();
    let reply_of_new_supervisor = |frame: &[u8]| {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let mut supervisor = sandbox
            .command(&["supervise"])
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .unwrap();
        let reply = only_reply(ours, frame);
        assert!(wait::for_exit(&mut supervisor).success());
        reply
    };

    // The request is larger than a socket's buffer, and its sender must not get a broken pipe.
    let request = vec![1; 1 << 20];
    assert_is_unversioned_refusal(&reply_of_new_supervisor(&unversioned_frame(&request)));
    assert!(reply_of_new_supervisor(&future_frame(&request)).starts_with(&MARKER));
}

/// A supervisor that is a script. It reads one request, and then runs `reaction`.
fn mock_supervisor(sandbox: &Sandbox, reaction: &str) -> PathBuf {
    let script = format!(
        "#!/bin/sh
        cd \"$(dirname \"$0\")\"
        exec 3<&1
        length=$(dd bs=1 count=4 <&3 | od -An -tu4)
        dd bs=1 count=$((length)) <&3 >/dev/null
        {reaction}\n"
    );
    sandbox.write("script", script);
    sandbox.script("install script mock").ok();
    sandbox.root().join("mock")
}

#[test]
fn a_host_says_what_is_wrong_with_the_program_that_it_took_for_a_supervisor() {
    for (reaction, message) in [
        ("cat future_frame", "Restart the server"),
        // An unversioned supervisor exits with success, and a crash is not taken for one.
        ("exit 0", "Restart the server"),
        ("exit 1", "did not answer as a supervisor"),
        ("echo $$ > pid; echo usage; exec sleep 60", "not a message"),
        ("echo $$ > pid; exec sleep 60", "timed out"),
    ] {
        let sandbox = sandbox!();
        sandbox.write("future_frame", future_frame(&[]));
        let options = Options {
            config: Some(sandbox.write("config.toml", "")),
            store: Some(sandbox.store()),
            supervisor: Some(mock_supervisor(&sandbox, reaction)),
            ..Options::default()
        };
        let job = Job::new(Program::Shell("true".into()));
        let outcome = Toolspool::open(options)
            .unwrap()
            .run(&job, &Wait::default());
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");

        if let Ok(pid) = fs::read_to_string(sandbox.root().join("pid")) {
            assert!(process::ends(pid.trim().parse().unwrap()));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_goes_on_after_its_binary_is_deleted_or_replaced() {
    use serde_json::json;
    use toolspool_testkit::Client;

    let sandbox = sandbox!();
    sandbox.script(r#"cp "$TOOLSPOOL" installed"#).ok();
    let installed = sandbox.root().join("installed");
    let mut client = Client::connect(sandbox.program(installed).arg("mcp"));

    for upgrade in ["rm installed", "cp /bin/false installed"] {
        sandbox.script(upgrade).ok();
        // These occupy the supervisors that the server has already.
        for _ in 0..2 {
            client.call("run_command", json!({"command": "sleep 60", "wait_ms": 0}));
        }
        let ran = client.call("run_command", json!({"command": "cat /proc/$PPID/comm"}));
        assert_eq!(ran.body(), "toolspool\n");
    }
}
