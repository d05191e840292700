//! What `purge` and `read` do about the stores inside clients' sandboxes.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use toolspool_testkit::{Ran, Sandbox, sandbox};

/// Runs a script as a user who names no store, and whose temporary directories are the test's.
fn as_user(sandbox: &Sandbox, script: &str) -> Ran {
    let prelude = "unset TOOLSPOOL_STORE; export TMPDIR=$HOME CLAUDE_CODE_TMPDIR=$HOME";
    sandbox.script(&format!("{prelude}; {script}"))
}

/// The stores of Claude Code and of Codex.
fn stores(sandbox: &Sandbox) -> [PathBuf; 2] {
    let user = sandbox.root().metadata().unwrap().uid();
    [
        sandbox.root().join(format!("claude-{user}/toolspool")),
        sandbox.root().join(format!("toolspool-codex-{user}/store")),
    ]
}

/// Puts one result in each of [`stores`], and returns their ids.
fn fill(sandbox: &Sandbox) -> [String; 2] {
    let claude = "seq 99999 | $TOOLSPOOL view --store claude-$UID/toolspool";
    let codex = "seq 99999 | TOOLSPOOL_STORE=/dev/null/store $TOOLSPOOL filter";
    [claude, codex].map(|script| as_user(sandbox, script).ok().id())
}

#[test]
fn a_purge_of_all_removes_them_unless_it_names_a_store() {
    let sandbox = sandbox!();
    fill(&sandbox);
    let named = as_user(&sandbox, "$TOOLSPOOL purge --all --store other").ok();
    for store in stores(&sandbox) {
        assert!(store.exists());
        assert!(named.stderr.contains(store.to_str().unwrap()));
    }

    let purge = as_user(&sandbox, "$TOOLSPOOL purge --all --json").ok();
    assert_eq!(purge.json()["results"], 2);
    assert!(!stores(&sandbox).iter().any(|store| store.exists()));
    fill(&sandbox);
}

#[test]
fn an_id_in_one_of_them_is_answered_with_its_place() {
    let sandbox = sandbox!();
    for (id, store) in fill(&sandbox).iter().zip(stores(&sandbox)) {
        let file = store.join("originals").join(id);
        for arguments in [format!("read {id}"), format!("purge {}", &id[..6])] {
            let ran = as_user(&sandbox, &format!("$TOOLSPOOL {arguments}"));
            ran.fails_with(file.to_str().unwrap());
        }
        assert!(file.exists());
    }
}

#[test]
fn no_link_is_followed_out_of_them() {
    const ID: &str = "aaaaaaaaaaaaaaaa";
    for levels_up in 0..4 {
        let sandbox = sandbox!();
        let [_, store] = stores(&sandbox);
        let original = store.join("originals").join(ID);
        let precious = sandbox.write(format!("outside/store/originals/{ID}"), "precious");
        let link = original.ancestors().nth(levels_up).unwrap();
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(precious.ancestors().nth(levels_up).unwrap(), link).unwrap();
        assert!(original.is_file());

        as_user(&sandbox, &format!("$TOOLSPOOL read {ID}")).fails_with("unknown id");
        as_user(&sandbox, "$TOOLSPOOL purge --all").ok();
        assert!(precious.exists(), "{}", link.display());
    }
}
