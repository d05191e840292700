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
    // SAFETY: the child makes only async-signal-safe calls.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::sleep(120);
            libc::_exit(0);
        }
        child
    };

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
    process::signal(child as u32, process::Signal::KILL);
}
