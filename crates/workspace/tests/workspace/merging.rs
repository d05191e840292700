//! Merges, compared with those of `git merge-file`.

use std::process::Command;

use fastrand::Rng;

use toolspool_testkit::wait;

use crate::site::*;

const CASES: usize = 200;

/// Makes lines like those of code. Its repeated braces and blank lines are where two diff
/// algorithms disagree.
fn random_lines(rng: &mut Rng, count: usize) -> Vec<String> {
    let random_line = |_| match rng.u8(..10) {
        0..2 => "}\n".into(),
        2..4 => "\n".into(),
        _ => format!("line {}\n", rng.u8(..40)),
    };
    (0..count).map(random_line).collect()
}

fn with_random_changes(rng: &mut Rng, base: &[String]) -> Vec<String> {
    let mut lines = base.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=lines.len());
        let end = lines.len().min(start + rng.usize(..3));
        let count = rng.usize(..3);
        lines.splice(start..end, random_lines(rng, count));
    }
    lines
}

/// Git's merge, or `None` for a conflict.
fn merged_by_git(site: &Site, base: &str, ours: &str, theirs: &str) -> Option<String> {
    site.put("../base", base);
    site.put("../ours", ours);
    site.put("../theirs", theirs);
    let mut git = Command::new("git");
    git.args(["merge-file", "-p", "ours", "base", "theirs"])
        .current_dir(site.home.path());
    let output = wait::for_call("git", move || git.output().unwrap());
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The workspace's merge in a new file called `name`, or `None` for a conflict.
fn merged_by_workspace(
    site: &Site,
    name: &str,
    base: &str,
    ours: &str,
    theirs: &str,
) -> Option<String> {
    let path = format!("m/{name}");
    site.put(name, base);
    site.read(&path);
    site.write(&path, ours);
    site.put(name, theirs);
    let page = site.read_at(&path, None);
    if page.receipt.more.contains_key("clashes") {
        return None;
    }
    Some(body(&page))
}

#[test]
fn merges_and_conflicts_are_those_of_git() {
    let site = Site::new(&[]);
    let mut rng = Rng::with_seed(5);
    let mut clean_merges = 0;
    for case in 0..CASES {
        let count = rng.usize(..40);
        let lines = random_lines(&mut rng, count);
        let ending = if case % 5 == 0 { "no line end" } else { "" };
        let ours = with_random_changes(&mut rng, &lines).concat() + ending;
        let theirs = with_random_changes(&mut rng, &lines).concat() + ending;
        let base = lines.concat() + ending;

        let expected = merged_by_git(&site, &base, &ours, &theirs);
        let merged = merged_by_workspace(&site, &case.to_string(), &base, &ours, &theirs);
        assert_eq!(
            merged, expected,
            "case {case}: {base:?} {ours:?} {theirs:?}"
        );
        if expected.is_some() {
            clean_merges += 1;
        }
    }
    // The cases must have enough of both kinds to prove anything.
    assert!(
        (CASES / 4..CASES * 9 / 10).contains(&clean_merges),
        "{clean_merges} clean merges"
    );
}
