//! Branches, and several servers on one mount.

use std::io::{self, Read};
use std::thread;

use toolspool_testkit::wait;
use toolspool_workspace::Materialize;

use crate::site::*;

#[test]
fn a_branch_starts_with_the_drafts_and_then_goes_its_own_way() {
    let site = Site::new(&[("f", "disk\n")]);
    site.edit("m/f", "disk", "main");
    site.workspace.branch("try").unwrap();
    site.edit("m/f", "main", "main again");
    site.workspace.switch("try").unwrap();
    assert_eq!(site.read("m/f"), "main\n");
    assert_eq!(site.disk("f"), "disk\n");

    site.discard(Some("m"));
    site.store.prune().unwrap();
    assert_eq!(site.read("m/f"), "disk\n");
    site.workspace.switch("main").unwrap();
    assert_eq!(site.read("m/f"), "main again\n");
    assert_fails(site.workspace.branch("try"), "exists already");
    assert_fails(site.workspace.switch("other"), "the branches are main, try");
}

#[test]
fn a_write_is_refused_when_the_workspace_leaves_its_branch_before_it_commits() {
    /// An empty content that switches the branch while the write is reading it.
    struct Switching(Agent);
    impl Read for Switching {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            self.0.workspace.switch("try").unwrap();
            Ok(0)
        }
    }

    let site = Site::new(&[]);
    site.write("m/g", "g\n");
    site.workspace.branch("try").unwrap();
    let content = Switching(site.another(&["m=m"]));
    let written = site.workspace.write("m/f", content, None);
    assert_fails(written, "for the branch main");

    let for_main = Materialize {
        branch: Some("main"),
        ..PLAIN
    };
    assert_fails(site.workspace.materialize(&for_main), "is on try");
    assert_eq!(site.list(Some("m"), None), "m/g (draft, new)\n");
}

#[test]
fn two_servers_do_not_lose_each_others_writes() {
    let site = Site::new(&[("f", "a\nb\nc\n")]);
    let other = site.another(&["other=m/../m"]);
    site.read("m/f");
    other.read("other/f");
    site.write("m/f", "A\nb\nc\n");
    assert_fails(other.try_write("other/f", "X\nb\nc\n"), "not read");
    other.write("other/f", "a\nb\nC\n");

    let newcomer = site.another(&["m=m"]);
    assert_fails(newcomer.try_write("m/f", "blind\n"), "not read");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "A\nb\nC\n");
}

#[test]
fn servers_that_edit_and_materialize_at_once_lose_nothing() {
    let text = |word: &str| {
        (0..40)
            .map(|line| format!("{word} {line};\n"))
            .collect::<String>()
    };
    let site = Site::new(&[("f", &text("old"))]);
    let mut servers = Vec::new();
    for server in 0..4 {
        let agent = site.another(&["m=m"]);
        servers.push(thread::spawn(move || {
            for line in (server..40).step_by(4) {
                agent.edit("m/f", &format!("old {line};"), &format!("new {line};"));
                agent.materialize(PLAIN);
            }
        }));
    }
    wait::for_call("editing from four servers", move || {
        for server in servers {
            server.join().unwrap();
        }
    });
    assert_eq!(site.disk("f"), text("new"));
}

#[test]
fn a_draft_that_takes_in_a_change_synced_on_another_branch_is_among_the_synced() {
    let site = Site::new(&[("f", "a\nb\n")]);
    site.workspace.branch("other").unwrap();
    site.edit("m/f", "a", "A");
    site.workspace.switch("other").unwrap();
    append(&site.path("f"), "c\n");
    site.sync();
    site.workspace.switch("main").unwrap();
    assert_eq!(site.sync()["synced"], serde_json::json!(["m/f"]));
}
