//! Matching a tool's name as it appears in a request.
//!
//! MCP clients put the server's name in front of a tool's name, and each client joins the two in
//! its own way. A full name therefore matches if it ends in the tool's name and the rest is a
//! server's prefix. An ordinary name such as `read` is also the end of other tools' names, so it
//! needs a clear separator. [`READ_RESULT`] is toolspool's own name, so it needs none.

/// The name under which toolspool offers its tool for reading an original.
pub const READ_RESULT: &str = "read_result";

/// Whether `full_name` is the tool `name`, either alone or behind a prefix that ends in `__` or
/// `.`, as in `mcp__files__read_file`.
///
/// A single underscore does not count, because `workspace_read` is not the tool `read`.
pub fn is_tool(full_name: &str, name: &str) -> bool {
    let Some(prefix) = full_name.strip_suffix(name) else {
        return false;
    };
    prefix.is_empty() || prefix.ends_with("__") || prefix.ends_with('.')
}

/// Whether `full_name` is [`READ_RESULT`], either alone or behind any prefix. This includes
/// opencode's `toolspool_read_result`, which [`is_tool`] does not match.
pub fn is_read_result(full_name: &str) -> bool {
    full_name.ends_with(READ_RESULT)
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
            ("opencode", "toolspool_read_result"),
        ] {
            assert!(is_read_result(full_name), "{client}");
        }
        for other in ["read", "result", "read_results", "read_result_file"] {
            assert!(!is_read_result(other), "{other}");
        }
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
}
