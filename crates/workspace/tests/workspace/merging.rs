//! Merges against `git merge-file`.

use std::process::Command;

use fastrand::Rng;

use crate::site::*;

const CASES: usize = 200;

/// Code repeats its braces and blank lines, which is what makes two diffs differ.
fn line(rng: &mut Rng) -> String {
    match rng.u8(..10) {
        0..2 => "}\n".into(),
        2..4 => "\n".into(),
        _ => format!("line {}\n", rng.u8(..40)),
    }
}

fn changed(rng: &mut Rng, base: &[String]) -> Vec<String> {
    let mut lines = base.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=lines.len());
        let end = lines.len().min(start + rng.usize(..3));
        let new: Vec<_> = (0..rng.usize(..3)).map(|_| line(rng)).collect();
        lines.splice(start..end, new);
    }
    lines
}

#[test]
fn merges_and_conflicts_are_those_of_git() {
    let (site, mut rng, mut clean) = (Site::new(&[]), Rng::with_seed(5), 0);
    for case in 0..CASES {
        let base: Vec<_> = (0..rng.usize(..40)).map(|_| line(&mut rng)).collect();
        let texts = [changed(&mut rng, &base), changed(&mut rng, &base), base];
        let [ours, theirs, base] =
            texts.map(|lines| lines.concat() + if case % 5 == 0 { "no line end" } else { "" });
        for (name, text) in [
            ("../ours", &ours),
            ("../base", &base),
            ("../theirs", &theirs),
        ] {
            site.put(name, text);
        }
        let mut git = Command::new("git");
        let git = git
            .args(["merge-file", "-p", "ours", "base", "theirs"])
            .current_dir(site.home.path())
            .output()
            .unwrap();

        let (name, path) = (format!("{case}"), format!("m/{case}"));
        site.put(&name, &base);
        site.read(&path);
        site.put(&name, &theirs);
        let merged = (site.write(&path, &ours)["state"] != "conflict").then(|| site.read(&path));
        let expected = git
            .status
            .success()
            .then(|| String::from_utf8(git.stdout).unwrap());
        clean += usize::from(expected.is_some());
        assert_eq!(
            merged, expected,
            "case {case}: {base:?} {ours:?} {theirs:?}"
        );
    }
    assert!(
        (CASES / 4..CASES * 9 / 10).contains(&clean),
        "{clean} clean merges"
    );
}
