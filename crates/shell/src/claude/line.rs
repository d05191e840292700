//! The command line that Claude Code builds around a command of its Bash tool:
//! `source SNAPSHOT && ... && eval 'COMMAND' < /dev/null && pwd -P >| FILE`.

/// With these words, Claude Code learns the directory for the next command.
const DIRECTORY_REPORT: &str = "pwd -P >| ";

/// When one of these programs is the last of a command, Claude Code takes the exit code 1 for an
/// answer and not for a failure. So it does when they are subcommands of `git`.
const ANSWERING_PROGRAMS: [&str; 8] = ["grep", "egrep", "fgrep", "rg", "find", "diff", "test", "["];

/// Whether `line` runs a command of the Bash tool, and is not one of Claude Code's own calls.
pub(crate) fn is_bash_call(line: &str) -> bool {
    line.contains(DIRECTORY_REPORT)
}

/// The command that the model wrote, or all of `line` if it has another shape.
pub fn command_in(line: &str) -> String {
    let words = shlex::split(line).unwrap_or_default();

    // With a user's prefix, the usual line is the last word of another line.
    if let Some(inner_line) = words.last()
        && is_bash_call(inner_line)
        && inner_line.len() < line.len()
    {
        return command_in(inner_line);
    }
    match words.windows(2).rfind(|pair| pair[0] == "eval") {
        Some(pair) => pair[1].clone(),
        None => line.to_owned(),
    }
}

/// Whether Claude Code treats `command` as a success when it exits with `exit_code`.
pub(super) fn is_success(command: &str, exit_code: i32) -> bool {
    if exit_code != 1 {
        return exit_code == 0;
    }
    let words = shlex::split(last_simple_command(command)).unwrap_or_default();
    let mut words = words.iter().skip_while(|word| word.contains('='));
    match words.next().map(String::as_str) {
        Some("git") => words.any(|word| word == "diff" || word == "grep"),
        Some(program) => ANSWERING_PROGRAMS.contains(&program),
        None => false,
    }
}

/// The last piece of `command` that has any text, when it is split at each unquoted operator.
fn last_simple_command(command: &str) -> &str {
    let mut quote = None;
    let mut is_escaped = false;
    let mut previous = ' ';
    let is_operator = |character: char| {
        let follows_redirection = matches!(previous, '<' | '>');
        previous = character;
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => quote = Some(character),
            (None, ';' | '\n' | '|' | '&') => return !follows_redirection,
            _ => {}
        }
        false
    };

    let mut last = "";
    for piece in command.split(is_operator) {
        // The `&` of `&>` splits a redirection from its command.
        let piece = piece.trim();
        if !piece.is_empty() && !piece.starts_with(['>', '#']) {
            last = piece;
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_found_with_and_without_a_prefix() {
        let line = r#"source s && { 'eval' 'x' ; } && eval 'echo '"'"'a b'"'"'' < /dev/null && pwd -P >| f"#;
        let prefixed = format!(
            "{{ 'eval' 'y' ; }} && prefix {}",
            shlex::try_quote(line).unwrap()
        );
        assert_eq!(command_in(line), "echo 'a b'");
        assert_eq!(command_in(&prefixed), "echo 'a b'");
        assert_eq!(command_in("unclosed '"), "unclosed '");
    }

    #[test]
    fn only_the_last_program_decides_whether_1_is_a_success() {
        for command in [
            "make; grep 'a|b' f 2>&1",
            "A=1 rg \"x;y\" &>/dev/null\n",
            "find . -exec ls {} \\;",
            "false && git -C . diff --exit-code # why",
            "[ a = b ]",
        ] {
            assert!(is_success(command, 1), "{command}");
            assert!(!is_success(command, 2), "{command}");
        }
        for command in [
            "grep a f && make",
            "cargo test",
            "echo '; grep'",
            "git push",
            "",
        ] {
            assert!(!is_success(command, 1), "{command}");
        }
    }
}
