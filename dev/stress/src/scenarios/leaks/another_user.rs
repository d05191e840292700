//! Checks that another user of the machine can neither read nor write anything in a store.

use std::os::unix::process::CommandExt;

use serde_json::json;
use toolspool_testkit::Ran;

use super::paths_below;
use crate::check::Options;
use crate::doors::FrontDoor;

/// The id of the user and of the group `nobody`.
const NOBODY: u32 = 65534;

/// This script prints each of its arguments that it can read or write.
const PRINT_ACCESSIBLE: &str =
    r#"for path; do if [ -r "$path" ] || [ -w "$path" ]; then echo "$path"; fi; done"#;

pub fn check(options: &Options) -> String {
    // This is the worst case: there is no umask, and the owner has opened the store's directory to everyone.
    let sandbox = options.sandbox();
    rustix::process::umask(rustix::fs::Mode::empty());
    sandbox.script("mkdir store; chmod 755 . store").ok();

    // Create every kind of file. A command that is still running has a socket in the store.
    for (number, door) in (1..).zip(FrontDoor::ALL) {
        let answer = door.prepare(&sandbox, &[], number).call();
        assert!(answer.is_success(), "{door:?}");
    }
    let mut client = sandbox.mcp(&[]);
    let arguments = json!({"command": "echo ready; sleep 600", "until": "ready"});
    client.call("run_command", arguments).id();
    sandbox.run(&["report", "--output", "report.html"]).ok();

    let mut private = paths_below(&sandbox.store());
    private.push(sandbox.root().join("report.html"));
    // The probe must report this public file, which shows that the probe works.
    let public = sandbox.write("public", "text");

    let mut probe = sandbox.program("sh");
    probe.args(["-c", PRINT_ACCESSIBLE, "probe"]);
    probe.arg(&public).args(&private).uid(NOBODY).gid(NOBODY);
    let accessible = Ran::of(&mut probe).ok().stdout;
    assert_eq!(accessible, format!("{}\n", public.display()));

    format!(
        "none of {} files, directories and sockets can be read or written",
        private.len()
    )
}
