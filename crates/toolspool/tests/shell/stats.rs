//! `stats` counts the stand-in's views against Claude Code's own cut.

use crate::claude::{Claude, FAILING};

#[test]
fn a_view_is_counted_against_what_claude_would_have_passed() {
    let claude = Claude::with_bash();
    let total = || claude.sandbox.run(&["stats", "--json"]).ok().json()["total"].take();

    claude.run(FAILING);
    assert_eq!(total()["client_alone_bytes"], 10_000);
    assert_eq!(total()["failures_shown"], 1);

    claude.run("cat build.log");
    assert_eq!(total()["client_alone_bytes"], 12_000);
    assert_eq!(total()["failures_shown"], 1);
}
