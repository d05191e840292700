//! The settings of a guard. They shape only new batches, and never change what is on record.

use std::collections::BTreeMap;

use toolspool_results::{FILE_TOOLS, is_file_tool, is_tool};

/// This is more than a command's budget, because clients add text around results.
const DEFAULT_BUDGET: usize = 64 << 10;

const DEFAULT_BATCH_BUDGET: usize = 192 << 10;

/// This is more than the file tools of the known clients ever return.
const DEFAULT_FILE_BUDGET: usize = 128 << 10;

/// How a guard bounds and withholds new results.
///
/// Sizes are in bytes. A tool's name also matches behind a prefix that ends in `__` or `.`, such as
/// MCP clients add. If several names in a map match a tool, the longest applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// A new result that is larger than this becomes a view.
    pub budget: usize,
    /// If a new batch is larger than this, its results share this size between them.
    pub batch_budget: usize,
    /// Budgets for particular tools, in place of `budget` or `file_budget`. `None` exempts a tool
    /// from every bound.
    pub tool_budgets: BTreeMap<String, Option<usize>>,
    /// The tools that read files. Their results are cut only at the end, and do not count toward
    /// `batch_budget`.
    pub file_tools: Vec<String>,
    /// A new result of an MCP server's file tool is cut to this size.
    pub file_budget: usize,
    /// Whether `file_budget` also cuts the client's own reads. A client believes that the model has
    /// seen all that it read, and allows an overwrite. So by default only an overflow cuts these.
    pub cuts_own_reads: bool,
    /// The names of the kept fields, for each tool whose results mark none themselves.
    pub keep_when_withheld: BTreeMap<String, Vec<String>>,
    /// Whether an agent may read a withheld original.
    pub readback: bool,
    /// Whether the guard answers refusals and rejections. If not, the guard only bounds results.
    pub withhold: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            budget: DEFAULT_BUDGET,
            batch_budget: DEFAULT_BATCH_BUDGET,
            tool_budgets: BTreeMap::new(),
            file_tools: FILE_TOOLS.iter().map(|&name| name.into()).collect(),
            file_budget: DEFAULT_FILE_BUDGET,
            cuts_own_reads: false,
            keep_when_withheld: BTreeMap::new(),
            readback: true,
            withhold: true,
        }
    }
}

/// How much of one result may be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// A larger result becomes a view of this size. The result counts toward the batch's budget.
    View(usize),
    /// A larger result is cut at the end to this size.
    FileStart(usize),
    /// The result is sent whole.
    Unbounded,
}

impl Policy {
    pub(crate) fn bound(&self, tool: &str) -> Bound {
        let tool_budget = match setting_for(&self.tool_budgets, tool) {
            Some(None) => return Bound::Unbounded,
            Some(Some(bytes)) => Some(*bytes),
            None => None,
        };
        if !self.reads_files(tool) {
            return Bound::View(tool_budget.unwrap_or(self.budget));
        }
        // A client puts a prefix on the tools of MCP servers, and none on its own.
        let is_own_read = self
            .file_tools
            .iter()
            .any(|name| letters(name).eq(letters(tool)));
        match tool_budget {
            Some(bytes) => Bound::FileStart(bytes),
            None if is_own_read && !self.cuts_own_reads => Bound::Unbounded,
            None => Bound::FileStart(self.file_budget),
        }
    }

    pub(crate) fn reads_files(&self, tool: &str) -> bool {
        is_file_tool(tool, &self.file_tools)
    }

    pub(crate) fn kept_field_names(&self, tool: &str) -> &[String] {
        setting_for(&self.keep_when_withheld, tool).map_or(&[], Vec::as_slice)
    }
}

/// The letters and digits of a tool's name, in lower case.
fn letters(name: &str) -> impl Iterator<Item = u8> {
    let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase())
}

/// The setting under the longest name that matches `tool`.
fn setting_for<'a, T>(settings: &'a BTreeMap<String, T>, tool: &str) -> Option<&'a T> {
    settings
        .iter()
        .filter(|(name, _)| is_tool(tool, name))
        .max_by_key(|(name, _)| name.len())
        .map(|(_, value)| value)
}
