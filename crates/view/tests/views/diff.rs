use toolspool_view::Kind;

use crate::{assert_shows, lines, view};

/// The removed line looks like a file's header.
pub fn patch(name: &str, hunks: usize) -> String {
    let hunk =
        |at| format!("@@ -{at}0,2 +{at}0,3 @@\n keep\n--- old {at}\n+new {at} in {name}\n+end");
    format!(
        "diff --git a/{name} b/{name}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{name}\n+++ b/{name}\n{}",
        lines(hunks, hunk)
    )
}

#[test]
fn every_file_is_counted_and_hunks_are_shared() {
    let renamed = "diff --git a/old name b/new name\nsimilarity index 100%\nrename from old name\nrename to new name\n";
    let view = view(
        patch("Cargo.lock", 300) + &patch("big.rs", 200) + renamed + &patch("small.rs", 2),
        1024,
    );
    assert_eq!(view.kind, Kind::Diff);
    insta::assert_snapshot!(view.text);
    assert_eq!(
        view.text.matches("\n@@ ").count(),
        view.text.matches("\n+end\n").count()
    );
}

#[test]
fn colour_crlf_and_plain_unified_diffs_count_the_same() {
    let git = patch("a.c", 100) + &patch("b.c", 50);
    let plain: String = git
        .lines()
        .filter(|line| !line.starts_with(['d', 'i']))
        .flat_map(|line| [line, "\r\n"])
        .collect();
    let coloured: String = git
        .lines()
        .flat_map(|line| ["\x1b[1m", line, "\x1b[m\n"])
        .collect();
    for text in [plain, coloured] {
        assert_shows(
            &view(text, 1024),
            &["[a.c +200 -100", "[b.c +100 -50", "+new 1 in b.c"],
        );
    }
}

#[test]
fn a_history_shows_its_commits() {
    let commit = |at| {
        format!(
            "commit {at:040}\nAuthor: A\n\n    Change {at}\n\n{}",
            patch("a.c", 5)
        )
    };
    assert_shows(
        &view(lines(40, commit), 4096),
        &[
            "[40 commits, ",
            "[a.c +400 -200 in 40 patches]",
            "    Change 2\n",
        ],
    );
}

#[test]
fn statistics_binary_bodies_and_signatures_take_no_room() {
    let statistics = lines(200, |at| format!(" f{at}.c | 2 +-"));
    let binary =
        "diff --git a/a.png b/a.png\nGIT binary patch\nliteral 9\nzcmV\n\nliteral 0\nHcmV\n\n";
    let view = view(
        format!("{statistics}\n{binary}{}-- \n2.47.3\n", patch("a.c", 100)),
        1024,
    );
    assert_shows(&view, &["[a.png +0 -0, binary", "+new 1 in a.c"]);
    assert!(
        [" | ", "cmV", "2.47.3"]
            .iter()
            .all(|filler| !view.text.contains(filler)),
        "{}",
        view.text
    );
}

#[test]
fn files_that_do_not_fit_are_counted() {
    let text: String = (0..500)
        .map(|at| patch(&format!("src/f{at}.rs"), if at == 400 { 9 } else { 1 }))
        .collect();
    assert_shows(
        &view(text, 2048),
        &[
            "[500 files changed: +1016 -508]",
            "[src/f400.rs +18 -9]",
            "[src/ (rest) +",
        ],
    );
}

#[test]
fn a_huge_hunk_and_what_follows_a_diff_are_not_lost() {
    let text = format!(
        "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1,900 @@\n{}",
        lines(900, |at| format!("+line {at}"))
    );
    assert_shows(
        &view(text, 1024),
        &["[new.txt +900 -0", "+line 1\n", "--lines "],
    );
    assert_shows(
        &view(patch("a.c", 100) + "error: would reformat\n", 1024),
        &["error: would reformat"],
    );
}

#[test]
fn a_large_hunk_gets_the_room_that_whole_ones_leave() {
    let body = lines(9000, |at| format!("+line {at}"));
    let new = format!("--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1,9000 @@\n{body}");
    let view = view(new + &patch("a.c", 2), 8192);
    assert_shows(&view, &["+new 2 in a.c", "+++ b/new.txt", "+line 500\n"]);
}
