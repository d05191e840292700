use toolspool_view::{Input, Kind};

use crate::{assert_shows, budget, lines, view, view_of};

const FILES: [(&str, usize); 3] = [
    ("src/big.rs", 900),
    ("docs/2024-05-01-a b.md", 2),
    ("src/last.rs", 1),
];

fn search(file: impl Fn(&str, usize) -> String) -> String {
    FILES.iter().map(|&(path, hits)| file(path, hits)).collect()
}

#[test]
fn every_file_has_its_count_before_any_has_more_hits() {
    insta::assert_snapshot!(
        view(
            search(|path, hits| lines(hits, |at| format!("{path}:{at}:    spool({at});"))),
            1024
        )
        .text
    );
}

#[test]
fn every_syntax_gives_the_same_counts() {
    for text in [
        search(|path, hits| lines(hits, |at| format!("{path}:spool({at});"))),
        lines(900, |at| {
            format!("src/big.rs-use a::b;\nsrc/big.rs:spool({at});\n--")
        }) + "docs/2024-05-01-a b.md:one\ndocs/2024-05-01-a b.md:two\nsrc/last.rs:spool()\n",
        search(|path, hits| {
            lines(hits, |at| {
                format!("\x1b[35m{path}\x1b[m:{at}:7:spool({at});\r")
            })
        }),
        search(|path, hits| {
            lines(hits, |at| {
                format!("{path}-{at}0-at 10:30:00\n{path}:{at}1:spool({at});\n--")
            })
        }),
        search(|path, hits| {
            format!(
                "{path}\n{}\n",
                lines(hits, |at| format!("{at}0-before\n{at}1:spool({at});"))
            )
        }),
    ] {
        let view = view(&text, 2048);
        assert_eq!(view.kind, Kind::Search, "{}", &text[..80]);
        assert_shows(
            &view,
            &[
                "[903 hits in 3 files]",
                "[src/big.rs 900]",
                "[docs/2024-05-01-a b.md 2]",
                "[src/last.rs 1]",
            ],
        );
    }
}

#[test]
fn a_hit_that_is_unlike_the_others_is_shown_however_late_it_comes() {
    let hits = lines(9000, |at| match at {
        7000 => format!("src/big.rs:{at}:fn spool(count: usize) {{"),
        _ => format!("src/big.rs:{at}:    spool({at});"),
    });
    assert_shows(&view(hits, 1024), &["fn spool(count"]);
}

#[test]
fn too_many_files_are_counted_by_directory() {
    let view = view(
        lines(6000, |at| {
            format!("pkg{}/sub{}/f{at}.go:1:spool()", at % 3, at % 600)
        }),
        1024,
    );
    let counts = view.text.lines().filter_map(|line| {
        line.strip_prefix("[pkg")?
            .strip_suffix(']')?
            .rsplit_once(' ')
    });
    assert_eq!(
        counts
            .map(|(_, count)| count.parse::<u32>().unwrap())
            .sum::<u32>(),
        6000
    );
}

#[test]
fn a_file_list_counts_each_directory() {
    let text = lines(3000, |at| format!("./vendor/lib/f{at}.js"))
        + "find: './secret': Permission denied\n./src/main.js\n";
    assert_shows(
        &view(text, 1024),
        &[
            "[./vendor/lib/ 3000]",
            "[./src/ 1]",
            "\n./src/main.js\n",
            "Permission denied",
        ],
    );
}

#[test]
fn compilers_and_test_runners_are_not_searches() {
    for line in [
        "src/a.c:N:5: error: expected ';'",
        "app/models.py:N: error: Incompatible types",
        "src/a.ts(N,5): error TS2322: Type is wrong",
        "tests/test_a.py::test_N PASSED",
        "2024/05/01 12:N:00 listening",
        "INFO:app.server:request N",
        "/usr/bin/cc -c src/fN.c",
        "Compiling src/fN.c",
    ] {
        let kind = view(lines(500, |at| line.replace('N', &at.to_string())), 1024).kind;
        assert!(matches!(kind, Kind::Log | Kind::Text), "{line}: {kind}");
    }
}

#[test]
fn findings_are_hits_unless_their_command_failed() {
    let findings = lines(500, |at| match at {
        250 => "app/models.py:250:1: F821 undefined name".to_owned(),
        _ => format!("app/models.py:{at}:80: E501 line too long"),
    });
    let findings = findings.into_bytes();
    for (failed, kind) in [(false, Kind::Search), (true, Kind::Log)] {
        let input = Input {
            failed,
            ..Input::whole(&findings)
        };
        let view = view_of(&input, budget(1024));
        assert_eq!(view.kind, kind);
        assert_shows(&view, &["F821"]);
    }
}
