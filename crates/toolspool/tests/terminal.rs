//! What a person at a terminal sees. The outer `run --pty` is the terminal.

use toolspool_testkit::sandbox;

#[test]
fn run_draws_progress_only_on_a_terminal() {
    let sandbox = sandbox!();
    let inner = "$TOOLSPOOL run -c 'echo early; sleep 1'";
    let outer = format!("TERM=xterm $TOOLSPOOL run --pty -c \"{inner} < /dev/null\"");

    let on_terminal = sandbox.script(&outer).ok().stdout;
    assert!(on_terminal.contains("6 B printed"), "{on_terminal:?}");
    assert!(on_terminal.ends_with("\x1b[2Kearly\r\n"), "{on_terminal:?}");

    let piped = sandbox.script(inner).ok();
    assert_eq!(piped.stdout, "early\n");
    assert_eq!(piped.stderr, "");
}

#[test]
fn no_color_is_honoured() {
    let sandbox = sandbox!();
    let help = |variables| {
        let script = format!("TERM=xterm {variables} $TOOLSPOOL run --pty $TOOLSPOOL --help");
        sandbox.script(&script).ok().stdout
    };
    assert!(help("").contains('\x1b'));
    assert!(!help("NO_COLOR=1").contains('\x1b'));
}
