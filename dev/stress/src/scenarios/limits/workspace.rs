//! The limits of the workspace.

use serde_json::json;
use toolspool_testkit::{Client, Ran, Sandbox};

use super::capped::{self, WORKSPACE_MIB};
use crate::check::{KIB, MIB, Options};
use crate::doors::{MOUNT, workspace_arguments};
use crate::ledger::assert_verifies;

const MAX_EDITED_BYTES: usize = 16 * MIB;

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    sandbox.write("project/file", "text");

    names_and_paths(&sandbox);
    symlinks(&sandbox);
    scan_depth(&sandbox);

    let mut client = sandbox.mcp(&MOUNT);
    assert!(shows_image(&sandbox, &mut client, 3_750_000));
    assert!(!shows_image(&sandbox, &mut client, 3_750_001));

    edit_file_of_size(&sandbox, MAX_EDITED_BYTES + 1).fails_with("16 MiB");
    if !options.short {
        edit_file_of_size(&sandbox, MAX_EDITED_BYTES).ok();
        large_searches(&sandbox);
    }

    assert_verifies(&sandbox);
    "names, paths, links, depth, images, edits and searches".into()
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    capped::run_with_cap(sandbox, WORKSPACE_MIB, &workspace_arguments(arguments))
}

fn search(sandbox: &Sandbox, pattern: &str, path: &str) -> String {
    run(sandbox, &["search", pattern, path]).ok().stdout
}

fn names_and_paths(sandbox: &Sandbox) {
    let write = |path: String| run(sandbox, &["write", &path, "--content", "text"]);
    write(format!("m/{}", "n".repeat(255))).ok();
    write(format!("m/{}", "n".repeat(256))).fails_with("255");
    write(format!("m/{}n", "d/".repeat(2048))).fails_with("4,095");

    let list_mount = |name_bytes| {
        let mount = format!("{}=project", "m".repeat(name_bytes));
        sandbox.run(&["workspace", "list", "--mount", &mount])
    };
    list_mount(64).ok();
    list_mount(65).fails_with("64");
}

fn symlinks(sandbox: &Sandbox) {
    // The link named N reaches the file through N links.
    let chain = "cd project; ln -s file 1; for n in {2..41}; do ln -s $((n - 1)) $n; done";
    sandbox.script(chain).ok();
    run(sandbox, &["read", "m/40"]).ok();
    run(sandbox, &["read", "m/41"]).fails_with("link");
}

fn scan_depth(sandbox: &Sandbox) {
    sandbox.write(format!("project/shallow/{}f", "d/".repeat(98)), "needle");
    sandbox.write(format!("project/deep/{}f", "d/".repeat(101)), "needle");
    assert!(!search(sandbox, "needle", "m/shallow").contains("incomplete="));
    assert!(search(sandbox, "needle", "m/deep").contains("incomplete="));
}

fn shows_image(sandbox: &Sandbox, client: &mut Client, bytes: usize) -> bool {
    let mut image = b"\x89PNG\r\n\x1a\n".to_vec();
    image.resize(bytes, 0);
    sandbox.write("project/a.png", image);

    let result = client.call("workspace_read", json!({"path": "m/a.png"}));
    let blocks = result.whole["content"].as_array().unwrap();
    blocks.iter().any(|block| block["type"] == "image")
}

fn edit_file_of_size(sandbox: &Sandbox, bytes: usize) -> Ran {
    let first_line = "old\n";
    let content = first_line.to_owned() + &"x".repeat(bytes - first_line.len());
    sandbox.write(format!("project/{bytes}"), content);

    let path = format!("m/{bytes}");
    run(sandbox, &["edit", &path, "--old", "old", "--new", "new"])
}

fn large_searches(sandbox: &Sandbox) {
    // This line is too long to be searched.
    sandbox.write("project/wide/f", "x".repeat(64 * MIB + 1));
    assert!(search(sandbox, "needle", "m/wide").contains("incomplete="));

    // These hits are too many to be stored, but all of them are counted.
    let hit = format!("needle {}\n", "x".repeat(300));
    sandbox.write("project/hits/f", hit.repeat(120_000));
    assert!(search(sandbox, "needle", "m/hits").contains("=120000"));
}

/// Reading a part of a small file stores the whole file. For a larger file, only the page is stored.
pub fn stored_page(options: &Options) {
    let stores_only_page = |bytes| {
        let sandbox = options.sandbox();
        sandbox.write("project/f", "x".repeat(bytes));
        let read = run(&sandbox, &["read", "m/f", "--offset", "1"]).ok();
        read.stdout.contains("stored=page")
    };
    assert!(!stores_only_page(256 * KIB));
    assert!(stores_only_page(256 * KIB + 1));
}

pub fn hit_length(options: &Options) {
    let shows_whole_hit = |bytes| {
        let sandbox = options.sandbox();
        let line = "x".repeat(bytes);
        sandbox.write("project/f", &line);
        search(&sandbox, "x", "m").contains(&line)
    };
    assert!(shows_whole_hit(400));
    assert!(!shows_whole_hit(401));
}

/// An ignore rule that ends exactly at the maximum size applies, and the rule after it does not.
pub fn ignore_rules(options: &Options) {
    let sandbox = options.sandbox();
    let comment = "x".repeat(100 * MIB - "#\na\n".len());
    sandbox.write("project/.gitignore", format!("#{comment}\na\nb\n"));
    sandbox.write("project/.git/HEAD", "");
    sandbox.write("project/a", "needle a");
    sandbox.write("project/b", "needle b");

    let found = search(&sandbox, "needle", "m");
    assert!(
        !found.contains("needle a") && found.contains("needle b"),
        "{found}"
    );
}
