//! Answering for a command: its receipt, and a view of what it printed after a cursor.

use std::fmt::Display;
use std::io;
use std::ops::Range;

use toolspool_records::{Record, Role, Run, Status};
use toolspool_results::show::Frame;
use toolspool_results::{Answer, Receipt, Results, bounded_message};
use toolspool_store::Original;
use toolspool_view::{Budget, Input, Source, Stream, Streams, bytes_of, note, whole_prefix};

use crate::protocol::is_running;
use crate::{Cancel, Error, Result, Waited, Watch};

/// An escape sequence that is still being written is looked for this far from the output's end.
const MAX_ESCAPE_BYTES: u64 = 8 << 10;

impl Watch {
    /// Answers with the output after `cursor`, or after the command's last answer.
    ///
    /// The command's cursor moves to the end of this answer, unless `cancel` has been cancelled.
    pub fn answer(
        &mut self,
        cursor: Option<u64>,
        waited: Waited,
        cancel: Option<&Cancel>,
    ) -> Result<Answer> {
        let results = self.commands.results.clone();
        self.answer_through(&results, cursor, waited, cancel)
    }

    /// Like [`Self::answer`] with a lower budget, for a caller that adds text of its own.
    #[doc(hidden)]
    pub fn answer_within(&mut self, budget: Budget, waited: Waited) -> Result<Answer> {
        let results = self.commands.results.with_budget(budget);
        let cursor = self.record().cursor;
        self.answer_through(&results, Some(cursor), waited, None)
    }

    /// Records that the caller passed the first `bytes` of the output on unchanged.
    #[doc(hidden)]
    pub fn passed_on(&self, bytes: u64) -> Result<()> {
        if self.state.in_ledger && bytes > 0 {
            let record = self.record();
            let store = self.commands.results.store()?;
            store.record_printed(&record.id, &record.origin.tool, bytes)?;
        }
        Ok(())
    }

    /// Notes on what a reader must know about the command, and cannot see in its receipt.
    pub fn notes(&self) -> String {
        let record = self.record();
        let mut notes = String::new();
        let Some(run) = &record.run else {
            return notes;
        };

        if let Some(problem) = &run.problem {
            notes += &problem_note(problem);
        }
        if record.open && !is_running(record) {
            let id = &record.id;
            notes += &note(format!(
                "something that it started still runs: poll or stop {id}"
            ));
        }
        if record.open && !self.state.in_ledger {
            notes +=
                &note("it is not in the store, so another process can stop it, but not poll it");
        }
        if run.status == Status::Lost {
            notes += &note(
                "its supervisor died, so its exit status is unknown; what could be found of it was killed",
            );
        }
        if let Some(notice) = &self.commands.notice {
            notes += &notice(record);
        }
        notes
    }

    fn answer_through(
        &mut self,
        results: &Results,
        cursor: Option<u64>,
        waited: Waited,
        cancel: Option<&Cancel>,
    ) -> Result<Answer> {
        loop {
            let original = self.original()?;
            original.refresh(&mut self.state.record);

            let last_cursor = self.record().cursor;
            let from = cursor.unwrap_or(last_cursor);
            let to = self.showable_end(&original)?.max(from);
            let answer = self.show(results, &original, from..to, waited)?;
            if cancel.is_some_and(Cancel::is_cancelled) {
                return Err(Error::Cancelled);
            }

            if self.claim(results, last_cursor..to) {
                self.state.record.cursor = to.max(last_cursor);
                if !self.state.in_ledger {
                    return Ok(answer);
                }
                let role = Role::View {
                    produced: to.saturating_sub(last_cursor),
                };
                let kept_fields = kept_fields(self.record());
                return Ok(results.deliver(self.record(), answer, role, Some(&kept_fields)));
            }

            // Another call answered first. Start again from its cursor, so that no line repeats.
            let id = &self.record().id;
            self.state.record.cursor = if self.state.in_ledger {
                results.store()?.record(id)?.cursor
            } else {
                self.commands.owner.roster.cursor(id)
            };
        }
    }

    /// Moves the command's cursor over `new_output`. Returns false if another call moved it first.
    fn claim(&self, results: &Results, new_output: Range<u64>) -> bool {
        if new_output.is_empty() {
            return true;
        }
        let id = &self.record().id;
        if !self.state.in_ledger {
            return self.commands.owner.roster.move_cursor(id, new_output);
        }
        let moved = results
            .store()
            .and_then(|store| store.move_cursor(id, new_output.start, new_output.end));
        // A store that cannot be written must not cost the reader the answer. At worst the same
        // output is shown again.
        moved.unwrap_or(true)
    }

    /// The end of the output, without a character or an escape sequence that is unfinished.
    fn showable_end(&self, original: &Original) -> io::Result<u64> {
        if !self.record().open {
            return Ok(self.record().totals.bytes());
        }
        let source = original.reader(None);
        let gap_end = source.gap().map_or(0, |gap| gap.end);
        let tail_start = source.len().saturating_sub(MAX_ESCAPE_BYTES).max(gap_end);
        let tail = bytes_of(&source, tail_start..source.len())?;
        Ok(tail_start + whole_prefix(&tail) as u64)
    }

    fn show(
        &self,
        results: &Results,
        original: &Original,
        range: Range<u64>,
        waited: Waited,
    ) -> Result<Answer> {
        let record = self.record();
        let mut notes = self.notes();
        if let Err(problem) = original.check_against(&record.totals) {
            notes += &problem_note(&problem);
        }
        let mut receipt = Receipt {
            from: Some(range.start),
            cursor: Some(range.end),
            matched: waited.matched,
            ..Receipt::of(record)
        };
        if self.is_at_prompt() {
            receipt = receipt.with("at_prompt", true);
        }
        let frame = Frame {
            receipt,
            lead: "",
            notes: &notes,
        };

        let has_stderr = original.bytes(Some(Stream::Stderr)) > 0;
        let streams: Option<&dyn Streams> = if has_stderr { Some(original) } else { None };
        let input = Input {
            source: &original.reader(None),
            range,
            streams,
            failed: record.run.as_ref().is_some_and(Run::failed),
        };
        Ok(results.view_of(record, &input, frame)?)
    }
}

/// A note that is short enough to leave room for the view in any budget.
fn problem_note(problem: &dyn Display) -> String {
    note(bounded_message(problem, Budget::LEAST.share(1, 4)))
}

/// The part of a command's receipt that survives if the guard withholds the answer.
fn kept_fields(record: &Record) -> String {
    let mut fields = Receipt::of(record).fields();
    fields.retain(|name, _| matches!(name.as_str(), "status" | "exit_code"));
    serde_json::Value::Object(fields).to_string()
}
