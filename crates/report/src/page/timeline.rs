//! The section on what the guard did. A batch's record holds none of its results' text.

use maud::{Markup, html};
use toolspool_records::batches::{BatchRecord, Cause, Counts, Selection, State, Step, StepRecord};
use toolspool_store::Store;

use super::parts::{name, placeholder};
use crate::words::{count, date_and_time, day_of, number, size};

/// This many of the newest batches get a tick each.
const MAX_TICKS: u32 = 90;

/// This many of the newest eventful batches are described in full.
const MAX_EVENTS: u32 = 20;

/// The description of a batch lists this many of its results and of its steps.
const MAX_RESULTS: usize = 6;
const MAX_STEPS: usize = 12;

/// The states, in the order of the legend.
const STATES: [State; 7] = [
    State::Accepted,
    State::Pending,
    State::Refused,
    State::Mended,
    State::Rejected,
    State::Withheld,
    State::Restored,
];

/// The batches that the page shows, oldest first, and how many the ledger has.
pub(crate) struct Timeline {
    counts: Counts,
    newest: Vec<BatchRecord>,
    /// The newest batches that drew a refusal or needed an operator.
    eventful: Vec<BatchRecord>,
}

impl Timeline {
    pub fn of(store: &Store) -> toolspool_store::Result<Self> {
        Ok(Self {
            newest: store.batches(Selection::All, MAX_TICKS)?,
            eventful: store.batches(Selection::Eventful, MAX_EVENTS)?,
            counts: store.count_batches()?,
        })
    }
}

pub(super) fn section(timeline: &Timeline) -> Markup {
    if timeline.newest.is_empty() {
        return placeholder(
            "The guard has seen no batch. Put it in front of an agent:",
            "toolspool launch -- claude",
        );
    }
    let counts = &timeline.counts;
    let older_events = counts.eventful.saturating_sub(MAX_EVENTS.into());
    html! {
        p.lead {
            (count(counts.all, "batch", "batches")) " of tool results on record. "
            @if timeline.eventful.is_empty() {
                "None was refused or withheld."
            } @else {
                (number(counts.eventful)) " drew a refusal or needed an operator."
            }
        }
        div.card {
            div.head {
                @if counts.all > MAX_TICKS.into() {
                    h3 { "The last " (MAX_TICKS) " batches" }
                } @else {
                    h3 { "Batches, in order" }
                }
                (legend(&timeline.newest))
            }
            (ticks(&timeline.newest))
            @if !timeline.eventful.is_empty() {
                ol.timeline {
                    @for batch in timeline.eventful.iter().rev() { (event(batch)) }
                }
            }
            @if older_events > 0 {
                p.fine { (older_events) " older ones are in " code { "toolspool guard log" } "." }
            }
        }
    }
}

fn legend(batches: &[BatchRecord]) -> Markup {
    html! {
        ul.legend {
            @for state in STATES {
                @let in_state = batches.iter().filter(|batch| batch.state == state).count();
                @if in_state > 0 {
                    li class=(state) { (in_state) " " (state) }
                }
            }
        }
    }
}

fn ticks(batches: &[BatchRecord]) -> Markup {
    html! {
        div.ticks aria-hidden="true" {
            @for batch in batches {
                @let time = date_and_time(batch.created_ms);
                i class=(batch.state) title={ (time) " " (batch.state) } {}
            }
        }
    }
}

/// Describes one eventful batch in full.
fn event(batch: &BatchRecord) -> Markup {
    html! {
        li class=(batch.state) {
            div.facts {
                span class={ "badge " (batch.state) } { (batch.state) }
                time { (date_and_time(batch.created_ms)) }
                (name(&batch.api))
                span.id { "batch " (batch.id) }
            }
            div.story {
                (steps(batch))
                (results(batch))
            }
        }
    }
}

/// Lists the last steps of a batch.
fn steps(batch: &BatchRecord) -> Markup {
    let earlier_steps = batch.steps.len().saturating_sub(MAX_STEPS);
    html! {
        ol.steps {
            @if earlier_steps > 0 {
                li { (earlier_steps) " earlier steps" }
            }
            @for record in &batch.steps[earlier_steps..] { (step(batch, record)) }
        }
    }
}

/// Lists the first results of a batch.
fn results(batch: &BatchRecord) -> Markup {
    let more_results = batch.results.len().saturating_sub(MAX_RESULTS);
    html! {
        ul.members {
            @for member in batch.results.iter().take(MAX_RESULTS) {
                li {
                    (name(&member.tool)) " "
                    span { (size(member.bytes)) } " "
                    @if let Some(id) = &member.id { span.id { (id) } }
                }
            }
            @if more_results > 0 {
                li { span { "and " (more_results) " more" } }
            }
        }
    }
}

fn step(batch: &BatchRecord, record: &StepRecord) -> Markup {
    let full_time = date_and_time(record.at_ms);
    let is_on_day_of_batch = day_of(record.at_ms) == day_of(batch.created_ms);
    let shown_time = if is_on_day_of_batch {
        &full_time["YYYY-MM-DD ".len()..]
    } else {
        &full_time
    };
    html! {
        li {
            time title=(full_time) { (shown_time) }
            span {
                (description(record.step))
                @if let Some(cause) = &record.cause { (refusal(cause)) }
            }
        }
    }
}

fn description(step: Step) -> &'static str {
    match step {
        Step::Staged => "Staged",
        Step::Accepted => "Accepted",
        Step::Withheld => "Refused, so withheld",
        Step::Retried => "Tried again with stubs",
        Step::Recovered => "The conversation went on",
        Step::RefusedAgain => "Refused again, and the client was told",
        Step::PassedOn => "Refused or rejected, and the client was told",
        Step::Mended => "Rejected, so tried again with notes or smaller views",
        Step::Reverted => "That failed too, and was undone",
        Step::Abandoned => "Abandoned by its host, so withheld",
        Step::Restored => "Restored by an operator",
        Step::Unstuck => "Withheld by an operator",
        Step::KeptDropped => "Kept fields dropped by an operator",
    }
}

/// Gives the provider's category for a refusal, and what the refused attempt cost.
fn refusal(cause: &Cause) -> Markup {
    let tokens = cause.input_tokens.saturating_add(cause.output_tokens);
    html! {
        " " span.badge { (name(&cause.category)) }
        @if tokens > 0 {
            " " small { "the attempt used " (count(tokens, "token", "tokens")) }
        }
    }
}
