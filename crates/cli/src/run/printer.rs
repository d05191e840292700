//! Printing the outcome of `toolspool run`: the exact output if it fits, and otherwise a view.

use std::io;

use anyhow::Result;
use toolspool_exec::{Commands, Waited, Watch};
use toolspool_records::Status;
use toolspool_store::Original;
use toolspool_view::{Budget, Source, Stream, bytes_of};

use crate::context::Context;
use crate::follow::print_or_take_back;
use crate::output;

/// This goes to stderr before the first view, so that a redirected stdout is never silently short.
const VIEW_WARNING: &str = "stdout has a receipt and a view, not the exact output";

/// Prints all the warnings and views of one run within one budget.
pub(super) struct Printer<'a> {
    context: &'a Context,
    commands: &'a Commands,
    /// The part of the budget that has not been used.
    remaining: Budget,
    has_warned_of_view: bool,
}

/// The whole output of a command, and toolspool's notes on the command.
struct ExactOutput {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    notes: String,
}

impl<'a> Printer<'a> {
    pub fn new(context: &'a Context, commands: &'a Commands) -> Self {
        Self {
            context,
            commands,
            remaining: context.budget(),
            has_warned_of_view: false,
        }
    }

    pub fn prints_json(&self) -> bool {
        self.context.json
    }

    /// Prints the exact output if the command ended by itself and the output fits the budget.
    /// Otherwise this prints a view.
    pub fn print_outcome(&mut self, watch: &mut Watch, waited: Waited) -> Result<()> {
        if self.prints_json() || !ended_by_itself(watch) {
            return self.print_view(watch, waited);
        }
        let Some(exact) = exact_output(watch, self.context.budget())? else {
            return self.print_view(watch, waited);
        };

        output::print(&exact.stdout)?;
        let stderr_and_notes = [&exact.stderr, exact.notes.as_bytes()].concat();
        output::write(io::stderr(), &stderr_and_notes)?;

        // The output has been printed, so a failure to record that must not fail the run.
        let bytes = exact.stdout.len() + exact.stderr.len();
        let _ = watch.passed_on(bytes as u64);
        Ok(())
    }

    /// Prints a view within all of the remaining budget.
    pub fn print_view(&mut self, watch: &mut Watch, waited: Waited) -> Result<()> {
        self.print_view_within(watch, self.remaining, waited)
    }

    /// Prints a view of a command that still runs. A third of the remaining budget is left for the
    /// output that follows.
    pub fn print_view_so_far(&mut self, watch: &mut Watch) -> Result<()> {
        self.print_view_within(watch, self.remaining.share(2, 3), Waited::default())
    }

    fn print_view_within(
        &mut self,
        watch: &mut Watch,
        mut budget: Budget,
        waited: Waited,
    ) -> Result<()> {
        if !self.prints_json() && !self.has_warned_of_view {
            self.has_warned_of_view = true;
            self.warn(VIEW_WARNING);
            budget = budget.min(self.remaining);
        }

        let answer = watch.answer_within(budget, waited)?;
        self.remaining = self.remaining.after(&answer.text);
        print_or_take_back(self.commands, &answer, self.context)
    }

    /// Prints one line on stderr, and counts it against the budget.
    pub fn warn(&mut self, message: &str) {
        let bytes = message.len() + output::WARNING_FRAME_BYTES;
        self.remaining = self.remaining.less(bytes, 1);
        output::warn(message);
    }
}

/// Whether the command has ended, and toolspool did not end it.
fn ended_by_itself(watch: &Watch) -> bool {
    let Some(run) = &watch.record().run else {
        return false;
    };
    matches!(
        run.status,
        Status::Exited | Status::Signaled | Status::FailedToStart
    )
}

/// The command's whole output, or `None` if it is over `budget` or part of it was not stored.
fn exact_output(watch: &Watch, budget: Budget) -> Result<Option<ExactOutput>> {
    if watch.record().totals.bytes() > budget.bytes() as u64 {
        return Ok(None);
    }
    let original = watch.original()?;
    let notes = watch.notes();

    let Some(both_streams) = read_stream(&original, None, budget)? else {
        return Ok(None);
    };
    if !budget.after(&notes).holds(&both_streams) {
        return Ok(None);
    }

    let Some(stdout) = read_stream(&original, Some(Stream::Stdout), budget)? else {
        return Ok(None);
    };
    let Some(stderr) = read_stream(&original, Some(Stream::Stderr), budget)? else {
        return Ok(None);
    };
    Ok(Some(ExactOutput {
        stdout,
        stderr,
        notes,
    }))
}

/// Reads one stream, or both if `only` is `None`, up to one byte more than `budget` holds. This
/// returns `None` if part of the stream was not stored.
fn read_stream(
    original: &Original,
    only: Option<Stream>,
    budget: Budget,
) -> io::Result<Option<Vec<u8>>> {
    let reader = original.reader(only);
    if reader.gap().is_some() {
        return Ok(None);
    }
    let end = reader.len().min(budget.bytes() as u64 + 1);
    Ok(Some(bytes_of(&reader, 0..end)?))
}
