//! Tools' names as they appear in a request.

/// The name under which toolspool offers its tool for reading an original.
pub const READ_RESULT: &str = "read_result";

/// Whether `full_name` is the tool `name`, either alone or behind a prefix that ends in `__` or
/// `.`. MCP clients add such a prefix to name the server, as in `mcp__files__read_file`.
pub fn is_tool(full_name: &str, name: &str) -> bool {
    let Some(prefix) = full_name.strip_suffix(name) else {
        return false;
    };
    prefix.is_empty() || prefix.ends_with("__") || prefix.ends_with('.')
}
