//! Matching a tool's name as it appears in a request.
//!
//! MCP clients put the server's name in front of a tool's name, and each client joins the two in
//! its own way. `__` and `.` are clear separators. A single `_` or `-` is not, because it also joins
//! the words of one name: `workspace_read` is not the tool `read`.

/// The name under which toolspool offers its tool for reading an original.
pub const READ_RESULT: &str = "read_result";

/// The description of [`READ_RESULT`] has these words.
const READ_RESULT_WORDS: &str = "a result that was cut or withheld";

/// The tools with which clients, frameworks and common MCP servers read files. Compare a name with
/// them by [`is_file_tool`].
pub const FILE_TOOLS: &[&str] = &[
    "read",
    "view",
    "read_file",
    "read_files",
    "read_many_files",
    "read_multiple_files",
    "read_text_file",
    "read_file_content",
    "file_read",
    "fs_read",
    "notebook_read",
    "view_file",
    "open_file",
    "get_file_content",
    "get_file_contents",
    "get_file_text_by_path",
    "file_editor",
    "text_editor",
    "str_replace_editor",
    "str_replace_based_edit_tool",
];

/// Whether `full_name` is the tool `name`, either alone or behind a prefix that ends in a clear
/// separator, as in `mcp__files__read_file`.
pub fn is_tool(full_name: &str, name: &str) -> bool {
    full_name.strip_suffix(name).is_some_and(is_clear_prefix)
}

/// Like [`is_tool`], but in any style: `ReadFile`, `readFile` and `read-file` all spell `read_file`.
///
/// A name of several words seldom ends another by chance, so it matches behind any separator, as in
/// opencode's `files_read_file`.
pub fn is_spelling_of(full_name: &str, name: &str) -> bool {
    let name = snake_case(name);
    let full_name = snake_case(full_name);
    let Some(prefix) = full_name.strip_suffix(&name) else {
        return false;
    };
    is_clear_prefix(prefix) || (name.contains('_') && prefix.ends_with('_'))
}

/// Whether `full_name` is one of `file_tools`, which are the user's or else [`FILE_TOOLS`].
pub fn is_file_tool(full_name: &str, file_tools: &[impl AsRef<str>]) -> bool {
    file_tools
        .iter()
        .any(|name| is_spelling_of(full_name, name.as_ref()))
}

/// Whether `full_name` can be [`READ_RESULT`]: alone, behind any separator, or with the number
/// that the wrapper adds to a name that is taken.
pub fn is_read_result(full_name: &str) -> bool {
    match full_name.rsplit_once('_') {
        Some((name, number)) if number.parse::<u32>().is_ok() => {
            name.ends_with("toolspool_read_result")
        }
        _ => is_spelling_of(full_name, READ_RESULT),
    }
}

/// Whether the tool that a request offers under `full_name`, with this JSON as its `definition`, is
/// toolspool's [`READ_RESULT`]. Another server may have a tool such as `get_read_result`.
pub fn is_read_tool(full_name: &str, definition: &str) -> bool {
    let is_described = definition.contains("\"description\"");
    let has_our_words = definition.contains(READ_RESULT_WORDS);
    let has_our_name = full_name.contains("toolspool");
    is_read_result(full_name) && (has_our_name || has_our_words || !is_described)
}

fn is_clear_prefix(prefix: &str) -> bool {
    prefix.is_empty() || prefix.ends_with("__") || prefix.ends_with(['.', '/', ':'])
}

/// `name` in lower case, with `_` between its words.
fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            snake.push('_');
        }
        follows_lower_case = character.is_ascii_lowercase();
        match character {
            '-' => snake.push('_'),
            _ => snake.push(character.to_ascii_lowercase()),
        }
    }
    snake
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_result_is_found_in_the_spelling_of_every_client() {
        for (client, full_name) in [
            ("Claude Code", "mcp__toolspool__read_result"),
            ("Codex, which sends the namespace apart", "read_result"),
            ("Codex in code mode", "tools.mcp__toolspool__read_result"),
            ("opencode", "files_read_result"),
            ("a wrapper, after two clashes", "toolspool_read_result_2"),
        ] {
            assert!(is_read_result(full_name), "{client}");
        }
        for other in [
            "read",
            "result",
            "read_results",
            "read_result_file",
            "read_result_2",
            "get_thread_result",
            "mcp__mail__unread_result",
        ] {
            assert!(!is_read_result(other), "{other}");
        }
    }

    #[test]
    fn another_servers_tool_is_told_from_ours_by_its_description() {
        let ours = format!(r#"{{"description":"Read {READ_RESULT_WORDS}."}}"#);
        let theirs = r#"{"description":"Gets the text that a scan found."}"#;
        assert!(is_read_tool("files_read_result", &ours));
        assert!(!is_read_tool("get_read_result", theirs));
        assert!(!is_read_tool("mcp__scan__read_result", theirs));
        assert!(is_read_tool("toolspool_read_result", theirs));
        assert!(!is_read_tool("get_thread_result", "{}"));
    }

    #[test]
    fn an_ordinary_name_matches_only_behind_a_clear_separator() {
        for full_name in ["big", "mcp__mock__big", "tools.mcp__mock__big", "mock.big"] {
            assert!(is_tool(full_name, "big"), "{full_name}");
        }
        assert!(!is_tool("workspace_read", "read"));
        assert!(!is_tool("egrep", "grep"));
        assert!(!is_tool("read_file", "read"));

        // opencode joins with one underscore, so a setting must spell out such a name in full.
        assert!(!is_tool("mock_big", "big"));
        assert!(is_tool("mock_big", "mock_big"));
    }

    #[test]
    fn file_tools_are_known_in_every_spelling() {
        for name in [
            "Read",
            "NotebookRead",
            "ReadFile",
            "readFile",
            "READ_FILE",
            "copilot_readFile",
            "filesystem_read_text_file",
            "mcp_filesystem_read_file",
            "filesystem-read_file",
            "mcp__github__get_file_contents",
            "developer__text_editor",
            "str_replace_based_edit_tool",
            "fs/read",
        ] {
            assert!(is_file_tool(name, FILE_TOOLS), "{name}");
        }
        for name in ["thread", "mark_read", "preview", "spread_file", "read_page"] {
            assert!(!is_file_tool(name, FILE_TOOLS), "{name}");
        }
    }
}
