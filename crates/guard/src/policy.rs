//! The settings of a guard. They shape new batches only: what is on record never changes with them.

use std::collections::BTreeMap;

use toolspool_results::is_tool;

/// Larger than a command's budget, since clients add text around results and file reads are large.
const BUDGET: usize = 64 << 10;

const BATCH_BUDGET: usize = 192 << 10;

/// Above the most that the known clients' own file tools return.
const FILE_BUDGET: usize = 128 << 10;

/// As Claude Code, opencode, Codex, Gemini CLI and the MCP file system server name them.
const FILE_TOOLS: [&str; 7] = [
    "Read",
    "NotebookRead",
    "read",
    "read_file",
    "read_many_files",
    "read_text_file",
    "read_multiple_files",
];

/// Sizes are in bytes. A tool's name here also matches it behind a prefix that ends in `__` or `.`, as MCP clients add.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// A new result over this becomes a view.
    pub budget: usize,
    /// A new batch over this is shared out.
    pub batch_budget: usize,
    /// In place of `budget`, by tool. `None` exempts a tool from every bound.
    pub tool_budgets: BTreeMap<String, Option<usize>>,
    /// Tools that read a file on purpose. Their results get no holes.
    pub file_tools: Vec<String>,
    pub file_budget: usize,
    /// The kept fields of tools that mark none themselves.
    pub keep_when_withheld: BTreeMap<String, Vec<String>>,
    /// Whether an agent may read a withheld original.
    pub readback: bool,
    /// Without this there are only the bounds.
    pub withhold: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            budget: BUDGET,
            batch_budget: BATCH_BUDGET,
            tool_budgets: BTreeMap::new(),
            file_tools: FILE_TOOLS.map(String::from).into(),
            file_budget: FILE_BUDGET,
            keep_when_withheld: BTreeMap::new(),
            readback: true,
            withhold: true,
        }
    }
}

/// How much of one result may be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// A view of at most this size, which also counts toward the batch budget.
    View(usize),
    /// A contiguous start of at most this size.
    Start(usize),
    None,
}

impl Policy {
    pub(crate) fn bound(&self, tool: &str) -> Bound {
        match setting(&self.tool_budgets, tool) {
            Some(None) => Bound::None,
            own if self.file_tools.iter().any(|name| is_tool(tool, name)) => {
                Bound::Start(own.copied().flatten().unwrap_or(self.file_budget))
            }
            own => Bound::View(own.copied().flatten().unwrap_or(self.budget)),
        }
    }

    pub(crate) fn marks(&self, tool: &str) -> &[String] {
        setting(&self.keep_when_withheld, tool).map_or(&[], Vec::as_slice)
    }
}

/// The longest name that matches wins.
fn setting<'a, T>(settings: &'a BTreeMap<String, T>, tool: &str) -> Option<&'a T> {
    settings
        .iter()
        .filter(|(name, _)| is_tool(tool, name))
        .max_by_key(|(name, _)| name.len())
        .map(|(_, value)| value)
}
