//! What every subcommand works with: the settings in force, and the way to print its outcome.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use toolspool_facade::{Settings, Toolspool};
use toolspool_results::{Answer, Door};
use toolspool_store::Store;
use toolspool_view::Budget;

use crate::output;

/// The settings and the output format of one run of the program.
#[derive(Clone)]
pub(crate) struct Context {
    pub settings: Settings,
    /// Whether `--json` was given.
    pub json: bool,
}

impl Context {
    pub fn budget(&self) -> Budget {
        self.settings.budget()
    }

    /// Opens toolspool for a reader who has this command line: notes name `toolspool read`.
    pub fn open(&self) -> Result<Toolspool> {
        let toolspool = self.open_for_tools()?;
        let store = self.store_flag_for_notes(&toolspool)?;
        Ok(toolspool.with_door(Door::Cli { store }))
    }

    /// Opens toolspool for a model that has its MCP tools: notes name `read_result`.
    pub fn open_for_tools(&self) -> Result<Toolspool> {
        Ok(Toolspool::with_settings(self.settings.clone())?)
    }

    /// Opens only the store, for a subcommand that cannot work without it.
    pub fn store(&self) -> Result<Store> {
        Ok(self.settings.open_store()?)
    }

    /// The value of `--store` that a later `toolspool read` needs, if it needs one.
    fn store_flag_for_notes(&self, toolspool: &Toolspool) -> Result<Option<String>> {
        if !self.settings.store_is_explicit() {
            return Ok(None);
        }
        if let Some(url) = toolspool.store().ok().and_then(Store::url) {
            return Ok(Some(url.to_owned()));
        }
        let directory = self.settings.store_directory()?;
        Ok(Some(directory.to_string_lossy().into_owned()))
    }

    /// Prints the text of `answer`, or the whole answer as JSON with `--json`.
    pub fn print_answer(&self, answer: &Answer) -> Result<ExitCode> {
        self.print(answer, &answer.text)
    }

    /// Prints `data` with `--json`, and otherwise `text`. Most subcommands end with this, so it
    /// returns the code for success.
    pub fn print(&self, data: &impl Serialize, text: &str) -> Result<ExitCode> {
        if self.json {
            output::print(serde_json::to_string(data)? + "\n")?;
        } else {
            output::print(text)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The current directory. The path is empty if the directory has been deleted.
pub(crate) fn current_directory() -> PathBuf {
    env::current_dir().unwrap_or_default()
}
