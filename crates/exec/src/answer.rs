//! Answering for a command: its receipt, and a view of what it printed after a cursor.

use std::io;
use std::ops::Range;

use toolspool_records::{Record, Role, Status};
use toolspool_results::show::Frame;
use toolspool_results::{Answer, Receipt, Results, bounded_message};
use toolspool_store::Original;
use toolspool_view::{Budget, Input, Source, Stream, Streams, bytes_of, note, whole_prefix};

use crate::protocol::is_running;
use crate::{Cancel, Error, Result, Waited, Watch};

/// Longer than any escape sequence that a cursor waits for.
const TAIL_BYTES: u64 = 8 << 10;

impl Watch {
    /// The output after `cursor`, or after the command's last answer, which this one becomes unless it is cancelled.
    pub fn answer(
        &mut self,
        cursor: Option<u64>,
        waited: Waited,
        cancel: Option<&Cancel>,
    ) -> Result<Answer> {
        let results = self.results.clone();
        self.answer_through(&results, cursor, waited, cancel)
    }

    /// [`Self::answer`] with a lower budget, for a caller that has words of its own to add.
    pub fn answer_within(&mut self, budget: Budget) -> Result<Answer> {
        let cursor = Some(self.record().cursor);
        self.answer_through(
            &self.results.with_budget(budget),
            cursor,
            Waited::default(),
            None,
        )
    }

    /// Puts on record that the caller passed the first `bytes` on as they are.
    pub fn passed_on(&self, bytes: u64) -> Result<()> {
        let Record { id, origin, .. } = self.record();
        if self.state.listed && bytes > 0 {
            self.results.store()?.move_cursor(id, 0, bytes)?;
            self.results.store()?.record_passed(&origin.tool, bytes)?;
        }
        Ok(())
    }

    /// What a reader must know that the receipt does not make plain.
    pub fn notes(&self) -> String {
        let record = self.record();
        let Some(run) = &record.run else {
            return String::new();
        };
        let brief = |problem| bounded_message(problem, Budget::LEAST.share(1, 4));
        let background = format!(
            "something that it started still runs: poll or stop {}",
            record.id
        );
        let lost =
            "its supervisor died, so its exit status is unknown and its processes were ended";
        [
            run.problem.as_ref().map(|problem| brief(problem)),
            (record.open && !is_running(record)).then_some(background),
            (record.open && !self.state.listed)
                .then(|| "it is not in the store, so it cannot be polled".into()),
            (run.status == Status::Lost).then(|| lost.into()),
        ]
        .into_iter()
        .flatten()
        .map(note)
        .collect()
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
            let last = self.record().cursor;
            let from = cursor.unwrap_or(last);
            let to = if self.record().open {
                settled_end(&original)?
            } else {
                self.record().totals.bytes()
            }
            .max(from);
            let answer = self.show(results, &original, from..to, waited)?;
            if cancel.is_some_and(Cancel::is_cancelled) {
                return Err(Error::Cancelled);
            }
            if !self.state.listed {
                self.state.record.cursor = to;
                return Ok(answer);
            }
            // A store that cannot be written must not cost the reader the answer. At worst it is given again.
            let id = &self.state.record.id;
            let moved = to <= last
                || results
                    .store()
                    .and_then(|store| store.move_cursor(id, last, to))
                    .unwrap_or(true);
            if moved {
                self.state.record.cursor = to.max(last);
                let role = Role::View {
                    produced: to.saturating_sub(last),
                };
                return Ok(results.deliver(
                    self.record(),
                    answer,
                    role,
                    Some(&kept_fields(self.record())),
                ));
            }
            // Another call answered first, and its lines are not repeated.
            self.state.record.cursor = results.store()?.record(id)?.cursor;
        }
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
            notes += &note(bounded_message(&problem, Budget::LEAST.share(1, 4)));
        }
        let receipt = Receipt {
            from: Some(range.start),
            cursor: Some(range.end),
            matched: waited.matched,
            ..Receipt::of(record)
        };
        let input = Input {
            source: &original.reader(None),
            range,
            streams: (original.bytes(Some(Stream::Stderr)) > 0).then_some(original as &dyn Streams),
            failed: record.run.as_ref().is_some_and(|run| run.failed()),
        };
        let frame = Frame {
            receipt,
            lead: "",
            notes: &notes,
        };
        Ok(results.view_of(record, &input, frame)?)
    }
}

/// The end of the output, short of a character or an escape sequence that is still being written.
fn settled_end(original: &Original) -> io::Result<u64> {
    let source = original.reader(None);
    let start = source
        .len()
        .saturating_sub(TAIL_BYTES)
        .max(source.gap().map_or(0, |gap| gap.end));
    let tail = bytes_of(&source, start..source.len())?;
    Ok(start + whole_prefix(&tail) as u64)
}

fn kept_fields(record: &Record) -> String {
    let mut fields = Receipt::of(record).fields();
    fields.retain(|name, _| matches!(name.as_str(), "status" | "exit_code"));
    serde_json::Value::Object(fields).to_string()
}
