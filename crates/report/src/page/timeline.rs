//! What the guard did. A batch's record holds none of its results' text.

use maud::{Markup, html};
use toolspool_records::batches::{BatchRecord, Counts, Selection, State, Step, StepRecord};
use toolspool_store::Store;

use super::{empty, name};
use crate::words::{count, day_of, moment, number, size};

/// The newest batches get a tick each.
const TICKS: u32 = 90;

/// Batches told in full, and the results and steps told of each.
const EVENTS: u32 = 20;
const RESULTS: usize = 6;
const STEPS: usize = 12;

const STATES: [State; 5] = [
    State::Accepted,
    State::Pending,
    State::Refused,
    State::Withheld,
    State::Restored,
];

/// The batches that are shown, oldest first, and how many there are.
pub struct Timeline {
    counts: Counts,
    ticks: Vec<BatchRecord>,
    events: Vec<BatchRecord>,
}

impl Timeline {
    pub fn of(store: &Store) -> toolspool_store::Result<Self> {
        Ok(Self {
            ticks: store.batches(Selection::All, TICKS)?,
            events: store.batches(Selection::Eventful, EVENTS)?,
            counts: store.count_batches()?,
        })
    }
}

pub fn section(
    Timeline {
        counts,
        ticks,
        events,
    }: &Timeline,
) -> Markup {
    if ticks.is_empty() {
        return empty(
            "The guard has seen no batch. Put it in front of an agent:",
            "toolspool launch -- claude",
        );
    }
    html! {
        p.lead {
            (count(counts.all, "batch", "batches")) " of tool results on record. "
            @if events.is_empty() { "None was refused or withheld." }
            @else { (number(counts.eventful)) " drew a refusal or needed an operator." }
        }
        div.card {
            div.head {
                h3 { @if counts.all > TICKS.into() { "The last " (TICKS) " batches" } @else { "Batches, in order" } }
                ul.legend {
                    @for state in STATES {
                        @let batches = ticks.iter().filter(|batch| batch.state == state).count();
                        @if batches > 0 { li class=(state) { (batches) " " (state) } }
                    }
                }
            }
            div.ticks aria-hidden="true" {
                @for batch in ticks { i class=(batch.state) title={ (moment(batch.created_ms)) " " (batch.state) } {} }
            }
            @if !events.is_empty() { ol.timeline { @for batch in events.iter().rev() { (event(batch)) } } }
            @if counts.eventful > EVENTS.into() {
                p.fine { (counts.eventful - u64::from(EVENTS)) " older ones are in " code { "toolspool guard log" } "." }
            }
        }
    }
}

fn newest<T>(oldest_first: &[T], most: usize) -> &[T] {
    &oldest_first[oldest_first.len().saturating_sub(most)..]
}

fn event(batch: &BatchRecord) -> Markup {
    html! {
        li class=(batch.state) {
            div.facts {
                span class={ "badge " (batch.state) } { (batch.state) }
                time { (moment(batch.created_ms)) }
                (name(&batch.api))
                span.id { "batch " (batch.id) }
            }
            div.story {
                ol.steps {
                    @if batch.steps.len() > STEPS { li { (batch.steps.len() - STEPS) " earlier steps" } }
                    @for record in newest(&batch.steps, STEPS) { (step(batch, record)) }
                }
                ul.members {
                    @for member in batch.results.iter().take(RESULTS) {
                        li { (name(&member.tool)) " " span { (size(member.bytes)) } " " span.id { (member.id) } }
                    }
                    @if batch.results.len() > RESULTS { li { span { "and " (batch.results.len() - RESULTS) " more" } } }
                }
            }
        }
    }
}

fn step(batch: &BatchRecord, record: &StepRecord) -> Markup {
    let words = match record.step {
        Step::Staged => "Staged",
        Step::Accepted => "Accepted",
        Step::Withheld => "Refused, so withheld",
        Step::Retried => "Tried again with stubs",
        Step::Recovered => "The conversation went on",
        Step::RefusedAgain => "Refused again, and the client was told",
        Step::PassedOn => "Refused, and the client was told",
        Step::Abandoned => "Abandoned by its host, so withheld",
        Step::Restored => "Restored by an operator",
        Step::Unstuck => "Withheld by an operator",
        Step::KeptDropped => "Kept fields dropped by an operator",
    };
    let at = moment(record.at_ms);
    let same_day = day_of(record.at_ms) == day_of(batch.created_ms);
    html! {
        li {
            time title=(at) { @if same_day { (at["YYYY-MM-DD ".len()..]) } @else { (at) } }
            span {
                (words)
                @if let Some(cause) = &record.cause {
                    " " span.badge { (name(&cause.category)) }
                    @let tokens = cause.input_tokens.saturating_add(cause.output_tokens);
                    @if tokens > 0 { " " small { "the attempt used " (count(tokens, "token", "tokens")) } }
                }
            }
        }
    }
}
