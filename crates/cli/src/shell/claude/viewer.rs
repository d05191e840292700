//! The process that stores the output of a Bash call, and prints its view for the stand-in.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use toolspool_results::Door;
use toolspool_shell::claude::{self, Calls};
use toolspool_shell::stand_in::{Directory, LONG_OUTPUT_BYTES, StandInLink};
use toolspool_shell::{Call, StoredOutput};

use super::{cut, enter_project, own_directory};
use crate::launch::ClaudeLayers;
use crate::output;

/// While the command runs, its state is looked at again after this many bytes, or after this pause
/// if it has printed no more.
const ROUND_BYTES: u64 = 16 << 20;
const PAUSE: Duration = Duration::from_millis(5);

/// Prints the view of the output on standard input, or nothing if that must stay as it is.
pub(crate) fn run() -> Result<()> {
    let mut arguments = env::args().skip(2);
    let path = arguments.next().context("the output's path is missing")?;
    let line = arguments.next().context("the command line is missing")?;
    let directory = own_directory()?;
    enter_project(&directory);
    let task = Task {
        file: io::stdin().as_fd().try_clone_to_owned()?.into(),
        path: path.into(),
        command: claude::command_in(&line),
        calls: Calls::in_directory(&directory),
        layers: ClaudeLayers::readable(),
        directory,
    };

    let link = StandInLink::of_this_process()?;
    let early_copy = task.copy_while_running(&link);
    match link.exit_code() {
        Some(exit_code) if task.needs_view(exit_code)? => task.print_view(early_copy, exit_code),
        _ => {
            if let Some(copy) = early_copy {
                copy.discard();
            }
            Ok(())
        }
    }
}

/// One call of the Bash tool.
struct Task {
    /// The output. Its position is the end of what has been copied.
    file: File,
    path: PathBuf,
    command: String,
    calls: Calls,
    layers: ClaudeLayers,
    directory: Directory,
}

impl Task {
    /// Copies the output until the command ends. This only saves time, so it gives up at any
    /// obstacle, and the copy is then made afterwards.
    fn copy_while_running(&self, link: &StandInLink) -> Option<StoredOutput> {
        // Only long output is certain to need the store.
        let is_long = self.file.metadata().ok()?.len() >= LONG_OUTPUT_BYTES;
        if !is_long || !self.needs_view(0).ok()? {
            return None;
        }
        let mut copy = self.start_copy().ok()?;
        loop {
            let length = copy.length();
            let round = (&self.file).take(ROUND_BYTES);
            if !self.is_in_foreground() || copy.append(round).is_err() {
                copy.discard();
                return None;
            }
            let has_caught_up = copy.length() < length + ROUND_BYTES;
            let pause = if has_caught_up { PAUSE } else { Duration::ZERO };
            if link.has_word(pause) {
                return Some(copy);
            }
        }
    }

    fn needs_view(&self, exit_code: i32) -> Result<bool> {
        let cut = cut(&self.layers);
        let length = self.file.metadata()?.len().min(cut.start_bytes());
        let mut start = vec![0; length as usize];
        self.file.read_exact_at(&mut start, 0)?;
        Ok(!cut.passes_whole(&start, &self.command, exit_code) && self.is_in_foreground())
    }

    fn print_view(&self, early_copy: Option<StoredOutput>, exit_code: i32) -> Result<()> {
        let copy = match early_copy {
            Some(copy) if copy.is_start_of(&self.file).unwrap_or(false) => copy,
            Some(outdated) => {
                outdated.discard();
                self.start_copy()?
            }
            None => self.start_copy()?,
        };
        let cut = cut(&self.layers);
        let call = Call {
            exit_code: Some(exit_code),
            command: &self.command,
            tool: "Bash",
            own_cut: Some(cut.own_cut(&self.command, exit_code)),
        };
        let answer = copy.finish(&self.file, call, cut.limits(exit_code))?;

        // The command may have been moved to the background while the view was made.
        if self.is_in_foreground() {
            output::print(&answer.text)?;
        }
        Ok(())
    }

    /// Opens the store, and starts a copy at the output's first byte.
    fn start_copy(&self) -> Result<StoredOutput> {
        (&self.file).rewind()?;
        let mut results = claude::open(&self.directory)?.results().clone();
        // `recall` would run in the sandbox, where the user's store can be read but not opened.
        let has_left_sandbox = self.layers.is_on("/sandbox/enabled") && !claude::is_in_sandbox();
        if has_left_sandbox {
            results = results.with_door(Door::File);
        }
        Ok(StoredOutput::new(results))
    }

    fn is_in_foreground(&self) -> bool {
        self.calls.is_in_foreground(&self.path)
    }
}
