//! What is a log, and what only talks about errors.

use toolspool_view::{Input, Kind};

use crate::{lines, name, view, view_of};

#[test]
fn source_and_prose_about_errors_are_not_logs() {
    let texts: [fn(usize) -> String; 6] = [
        |nth| {
            format!(
                "fn {}() -> Result<(), Error> {{\n    error!(\"failed: {{error}}\");\n    Err(Error::Failed)\n}}",
                name(nth)
            )
        },
        |nth| {
            format!(
                "def {}():\n    try:\n        run()\n    except OSError as error:\n        raise ValueError(\"error: failed\")",
                name(nth)
            )
        },
        |nth| {
            format!(
                "if ! {}; then\n  echo \"ERROR: step failed\"\n  exit 1\nfi",
                name(nth)
            )
        },
        |nth| {
            format!(
                "int {}(void) {{\n  if (fd < 0)\n    goto error;\nerror:\n  return FAILED;\n}}",
                name(nth)
            )
        },
        |nth| {
            format!(
                "Errors in the {0} are reported to the caller, and a failure of {0} is not fatal.\n",
                name(nth)
            )
        },
        |nth| nth.to_string(),
    ];
    for text in texts {
        let text = lines(2000, text);
        for failed in [false, true] {
            let view = view_of(
                &Input {
                    failed,
                    ..Input::whole(&text.as_bytes())
                },
                4096,
            );
            assert_eq!(view.kind, Kind::Text, "{}", view.text);
        }
    }
}

#[test]
fn the_source_of_the_log_view_is_not_a_log() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/log")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            assert_ne!(
                view(&std::fs::read_to_string(&path).unwrap(), 1024).kind,
                Kind::Log,
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn a_short_log_is_known_and_left_as_it_is() {
    let log = "   Compiling shop v0.1.0\nerror: linking failed\n";
    let view = view(log, 1024);
    assert_eq!((view.kind, view.text.as_str()), (Kind::Log, log));
}

#[test]
fn line_ends_colour_and_timestamps_do_not_hide_a_log() {
    let dresses: [fn(&str) -> String; 3] = [
        |line| format!("{line}\r"),
        |line| format!("\x1b[1m{line}\x1b[0m"),
        |line| format!("2026-03-01T10:00:00.1234567Z {line}"),
    ];
    for dress in dresses {
        let line = |nth| {
            if nth == 900 {
                "error: no such table: orders".into()
            } else {
                format!("Compiling {}", name(nth))
            }
        };
        let view = view(
            &format!("\u{feff}{}", lines(2000, |nth| dress(&line(nth)))),
            2048,
        );
        assert!(
            view.kind == Kind::Log && view.text.contains("error: no such table: orders\n"),
            "{}",
            view.text
        );
    }
}

#[test]
fn compiler_messages_are_logs_and_not_search_hits() {
    let logs: [fn(usize) -> String; 3] = [
        |nth| format!("src/{}.js:{nth} Extra semicolon. (semi)", name(nth % 3)),
        |nth| format!("src/{0}.c:{nth}:1: warning: unused {0}", name(nth)),
        |nth| format!("./shop/{}.py:{nth}:80: E501 line too long", name(nth)),
    ];
    for line in logs {
        let log = lines(2000, line).into_bytes();
        let input = Input {
            failed: true,
            ..Input::whole(&log)
        };
        assert_eq!(view_of(&input, 2048).kind, Kind::Log, "{}", line(1));
    }
}

#[test]
fn numbered_build_steps_are_a_log_and_not_a_list_of_files() {
    for count in ["[N/500]", "(N/500)", "N/500"] {
        let line = |nth: usize| {
            format!(
                "{} Building C object src/{}.o",
                count.replace('N', &nth.to_string()),
                name(nth)
            )
        };
        assert_eq!(view(&lines(500, line), 2048).kind, Kind::Log, "{count}");
    }
}
