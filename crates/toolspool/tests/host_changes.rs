//! A host that changes its own process between two commands. The changes reach every thread, so this file has one test.

use std::env;
use std::time::Duration;

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};
use toolspool::exec::{Cancel, Error as CommandError, Job, Program, Wait};
use toolspool::{Error, Options, Toolspool};
use toolspool_testkit::{Sandbox, process, sandbox, wait};

#[test]
fn a_command_gets_what_its_host_has_now() {
    let sandbox = sandbox!();
    env::set_current_dir(sandbox.root()).unwrap();
    std::os::unix::fs::symlink(sandbox.binary(), "supervisor").unwrap();
    let options = Options {
        config: Some(sandbox.write("config.toml", "")),
        store: Some("store".into()),
        supervisor: Some("./supervisor".into()),
        ..Options::default()
    };
    let toolspool = Toolspool::open(options).unwrap();

    let supervisor = output_of(&toolspool, "echo $PPID");
    assert_eq!(output_of(&toolspool, "echo $PPID"), supervisor);

    change_directory(&toolspool, &sandbox);
    change_variables(&toolspool);
    change_limits(&toolspool);
    fork(toolspool);
    die_before_a_child_of_fork(&sandbox);
}

fn output_of(toolspool: &Toolspool, line: &str) -> String {
    let job = Job::new(Program::Shell(line.into()));
    let answer = toolspool.run(&job, &Wait::default()).unwrap();
    let (_receipt, output) = answer.text.split_once('\n').unwrap();
    output.trim_end().to_owned()
}

fn change_directory(toolspool: &Toolspool, sandbox: &Sandbox) {
    sandbox.write("sub/inside", "");
    env::set_current_dir("sub").unwrap();
    assert_eq!(output_of(toolspool, "ls"), "inside");

    // A directory of the same name is another directory.
    std::fs::rename("../sub", "../old").unwrap();
    sandbox.write("sub/new", "");
    env::set_current_dir("../sub").unwrap();
    assert_eq!(output_of(toolspool, "ls"), "new");
}

fn change_variables(toolspool: &Toolspool) {
    // SAFETY: the other threads of this process only wait for children.
    unsafe { env::set_var("PYTHONUNBUFFERED", "mine") };
    assert_eq!(output_of(toolspool, "echo $PYTHONUNBUFFERED"), "mine");
    // SAFETY: as above.
    unsafe { env::remove_var("HOME") };
    assert_eq!(output_of(toolspool, "echo ${HOME-unset}"), "unset");
}

fn change_limits(toolspool: &Toolspool) {
    let limit = Rlimit {
        current: Some(123),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limit).unwrap();
    assert_eq!(output_of(toolspool, "ulimit -n"), "123");

    if cfg!(target_os = "linux") {
        umask(Mode::from_raw_mode(0o071));
        assert_eq!(output_of(toolspool, "umask"), "0071");
    }
}

/// A child of `fork` holds a copy of every descriptor, so closing one tells its other end nothing.
fn fork(toolspool: Toolspool) {
    let supervisor = output_of(&toolspool, "echo $PPID").parse().unwrap();
    let (cancel, canceller) = Cancel::pair().unwrap();
    let child = fork_sleeper();

    drop(canceller);
    let wait = Wait {
        limit: Some(Duration::from_secs(30)),
        cancel: Some(cancel),
        ..Wait::default()
    };
    let outcome = toolspool.run(&Job::new(Program::Shell("true".into())), &wait);
    assert!(matches!(
        outcome,
        Err(Error::Command(CommandError::Cancelled))
    ));

    wait::for_call("dropping the handle", move || drop(toolspool));
    assert!(process::ends(supervisor));
    process::signal(child, process::Signal::KILL);
}

/// A host's commands end with it, although its child has copies of its links.
fn die_before_a_child_of_fork(sandbox: &Sandbox) {
    // SAFETY: the other threads of this process hold no lock, and neither child ever returns.
    let host = unsafe { libc::fork() };
    if host == 0 {
        let _ = std::panic::catch_unwind(|| start_command_and_fork(sandbox));
        // SAFETY: the call has no precondition.
        unsafe { libc::_exit(0) };
    }
    assert!(process::ends(host as u32));

    let pid_in = |name: &str| {
        let text = std::fs::read_to_string(sandbox.root().join(name)).unwrap();
        text.trim().parse().unwrap()
    };
    assert!(process::ends(pid_in("command")));
    process::signal(pid_in("child"), process::Signal::KILL);
}

fn start_command_and_fork(sandbox: &Sandbox) {
    env::set_current_dir(sandbox.root()).unwrap();
    let options = Options {
        config: Some("config.toml".into()),
        store: Some("another store".into()),
        supervisor: Some(sandbox.binary().into()),
        ..Options::default()
    };
    let job = Job::new(Program::Shell(
        "echo $$ > command; echo ready; exec sleep 120".into(),
    ));
    let wait = Wait {
        until: Some("ready".parse().unwrap()),
        ..Wait::default()
    };
    Toolspool::open(options).unwrap().run(&job, &wait).unwrap();

    let child = fork_sleeper();
    sandbox.write("child", child.to_string());
}

/// Forks a child that only holds its descriptors, and returns its id.
fn fork_sleeper() -> u32 {
    // SAFETY: the child makes only async-signal-safe calls.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::sleep(120);
            libc::_exit(0);
        }
        child as u32
    }
}
