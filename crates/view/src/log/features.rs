//! The model's inputs for each line: its signals in the light of the whole log. Training uses this same code.

use wide::f32x4;

use super::signals::marks::{self, *};
use crate::outline::entries::Entry;

/// Qualities of a line that are averaged over its neighbours.
const CHANNELS: usize = 8;
/// How fast a neighbour's share fades with each line: reaches of about 2, 6 and 25 lines.
const FADES: [f32; 3] = [0.5, 0.84, 0.96];
type Surroundings = [[f32; CHANNELS]; FADES.len()];

const OWN: usize = 42;
/// Inputs that are numbers, all from 0 to 1.
pub const MEASURES: usize = OWN + 2 * FADES.len() * CHANNELS;
/// Lines whose marks are inputs: this one, the one before, the one after, and the head of its record.
pub const MARKED: usize = 4;
/// All inputs.
pub const INPUTS: usize = MEASURES + MARKED * marks::COUNT;

/// The model's inputs for one line. After any change to them, the weights must be trained again.
#[derive(Clone)]
pub struct Features {
    /// The inputs that are numbers.
    pub measures: [f32; MEASURES],
    /// The marks of this line, the one before it, the one after it, and the head of its record.
    pub marks: [Marks; MARKED],
}

impl Features {
    /// `start` plus, for each input, its row of weights times its value.
    ///
    /// Inlined into what reduces its result, this is no longer kept in vector registers, and takes four times as long.
    #[inline(never)]
    pub fn weighted<const N: usize, const ROWS: usize>(
        &self,
        rows: &[[f32; N]; ROWS],
        start: &[f32; N],
    ) -> [f32; N] {
        let mut sums = *start;
        self.for_each_input(
            #[inline(always)]
            |input, value| add(&mut sums, &rows[input], value),
        );
        sums
    }

    /// Visits every measure, and the marks that are set.
    #[inline(always)]
    pub fn for_each_input(&self, mut visit: impl FnMut(usize, f32)) {
        for input in 0..MEASURES {
            visit(input, self.measures[input]);
        }
        for nth in 0..MARKED {
            let mut marks = self.marks[nth];
            while marks != 0 {
                let mark = marks.trailing_zeros() as usize;
                visit(MEASURES + nth * marks::COUNT + mark, 1.0);
                marks &= marks - 1;
            }
        }
    }
}

/// The vectors are spelled out, since with link-time optimisation the compiler does not find them.
#[inline(always)]
pub fn add<const N: usize>(sums: &mut [f32; N], values: &[f32; N], times: f32) {
    const { assert!(N.is_multiple_of(4)) };
    let (sums, _) = sums.as_chunks_mut::<4>();
    let (values, _) = values.as_chunks::<4>();
    for nth in 0..N / 4 {
        sums[nth] = (f32x4::new(sums[nth]) + f32x4::new(values[nth]) * times).to_array();
    }
}

/// What lies between a line and the end of the log.
#[derive(Clone, Copy, Default)]
struct Ahead {
    surroundings: Surroundings,
    to_end: f32,
    to_bad_exit: f32,
    to_failed_step: f32,
    to_alarm: f32,
    /// The sum of fresh alarms up to the end of the step, and up to the end of the log.
    step_alarms: f32,
    alarms: f32,
    /// The strongest alarm from here to the end of the record.
    record_alarm: f32,
    to_record_end: f32,
    step_fails: bool,
    command_between: bool,
}

/// Further than any log is long.
const FAR: f32 = 1e9;

/// Calls `visit` in order, with the index and the features of every entry that is wanted.
pub fn for_each(
    entries: &[Entry],
    is_wanted: impl Fn(usize) -> bool,
    mut visit: impl FnMut(usize, &Features),
) {
    let mut aheads = look_ahead(entries, &is_wanted);
    let mut behind = Surroundings::default();
    let mut since_alarm = FAR;
    let mut since_command = FAR;
    let mut since_bad_exit = FAR;
    let mut alarms = 0.0;
    let mut step_alarms = 0.0;
    let mut record_alarm = 0.0f32;
    let mut failed_steps = 0.0;
    for (at, entry) in entries.iter().enumerate() {
        let signals = &entry.signals;
        let head = &entries[entry.node.head as usize];
        if entry.node.head as usize == at {
            record_alarm = 0.0;
        }
        if let Some(ahead) = aheads.pop_if(|_| is_wanted(at)) {
            let mut features = Features {
                measures: [0.0; _],
                marks: [0; _],
            };
            let neighbour = |at: usize| entries.get(at).map_or(0, |entry| entry.signals.marks);
            let words = f32::from(signals.words.max(1));
            let own: [f32; OWN] = [
                signals.alarm,
                entry.fresh_alarm(),
                near(entry.shape.others as f32, 1.0),
                near(entry.shape.earlier as f32, 1.0),
                near(entry.pattern.earlier as f32, 3.0),
                near(entry.pattern.others as f32, 3.0),
                near(entry.shape.others as f32, 8.0),
                near(f32::from(entry.same_opening), 6.0),
                near(f32::from(entry.same_closing), 6.0),
                flag(entry.original as usize != at),
                near(entry.bytes as f32, 60.0),
                near(words, 5.0),
                f32::from(signals.plain_words) / words,
                f32::from(signals.new_words) / words,
                flag(entry.after_blank),
                flag(entries.get(at + 1).is_some_and(|next| next.after_blank)),
                head.fresh_alarm(),
                record_alarm,
                ahead.record_alarm,
                near((at - entry.node.head as usize) as f32, 3.0),
                near(ahead.to_record_end, 3.0),
                near(since_alarm, 3.0),
                near(since_alarm, 20.0),
                near(ahead.to_alarm, 3.0),
                near(ahead.to_alarm, 20.0),
                near(ahead.to_end, 20.0),
                near(ahead.to_end, 300.0),
                near(ahead.to_bad_exit, 5.0),
                near(ahead.to_bad_exit, 50.0),
                near(ahead.to_failed_step, 5.0),
                near(ahead.to_failed_step, 40.0),
                near(ahead.to_failed_step, 400.0),
                flag(ahead.step_fails),
                flag(ahead.step_fails && !ahead.command_between),
                near(failed_steps, 0.5),
                near(since_bad_exit, 10.0),
                near(since_command, 5.0),
                near(step_alarms, 2.0),
                near(ahead.step_alarms, 2.0),
                near(alarms, 10.0),
                near(ahead.alarms, 10.0),
                at as f32 / entries.len() as f32,
            ];
            let (first, rest) = features.measures.split_at_mut(OWN);
            let (second, third) = rest.split_at_mut(FADES.len() * CHANNELS);
            first.copy_from_slice(&own);
            second.copy_from_slice(behind.as_flattened());
            third.copy_from_slice(ahead.surroundings.as_flattened());
            features.marks = [
                signals.marks,
                neighbour(at.wrapping_sub(1)),
                neighbour(at + 1),
                head.signals.marks,
            ];
            visit(at, &features);
        }

        blend(&mut behind, entry);
        let step = stride(entry);
        advance(&mut since_alarm, step, entry.is_alarming());
        advance(&mut since_command, step, entry.has(COMMAND));
        advance(&mut since_bad_exit, step, entry.has(BAD_EXIT));
        alarms += entry.fresh_alarm();
        let is_new_step = entry.has(COMMAND) || entry.ends_step();
        advance(&mut step_alarms, entry.fresh_alarm(), is_new_step);
        record_alarm = record_alarm.max(signals.alarm);
        failed_steps += flag(entry.fails_step());
    }
}

/// For the entries that are wanted, the last first.
fn look_ahead(entries: &[Entry], is_wanted: impl Fn(usize) -> bool) -> Vec<Ahead> {
    // Where no runner names a failed step, the whole log is one step, and it is the end that has to be explained.
    let ends_badly = !entries.iter().any(|entry| entry.fails_step());
    let to_failure = if ends_badly { 0.0 } else { FAR };
    let mut state = Ahead {
        to_bad_exit: to_failure,
        to_failed_step: to_failure,
        to_alarm: FAR,
        step_fails: ends_badly,
        ..Ahead::default()
    };
    let mut all = Vec::with_capacity(entries.len());
    for (at, entry) in entries.iter().enumerate().rev() {
        if is_wanted(at) {
            all.push(state);
        }
        blend(&mut state.surroundings, entry);
        let step = stride(entry);
        state.to_end += step;
        advance(&mut state.to_alarm, step, entry.is_alarming());
        advance(&mut state.to_bad_exit, step, entry.has(BAD_EXIT));
        advance(&mut state.to_failed_step, step, entry.fails_step());
        state.alarms += entry.fresh_alarm();
        state.step_alarms += entry.fresh_alarm();
        if entry.ends_step() && !ends_badly {
            state.step_fails = entry.has(BAD_EXIT);
            state.command_between = false;
            state.step_alarms = 0.0;
        } else if entry.has(COMMAND) {
            state.command_between = true;
            state.step_alarms = 0.0;
        }
        let is_head = entry.node.head as usize == at;
        advance(&mut state.to_record_end, 1.0, is_head);
        state.record_alarm = state.record_alarm.max(entry.signals.alarm) * flag(!is_head);
    }
    all
}

/// Adds `step` to a running sum, unless the sum starts again here.
#[inline]
fn advance(sum: &mut f32, step: f32, starts_again: bool) {
    *sum = if starts_again { 0.0 } else { *sum + step };
}

#[inline]
fn blend(surroundings: &mut Surroundings, entry: &Entry) {
    let channels: [f32; CHANNELS] = [
        entry.fresh_alarm(),
        near(f32::from(entry.same_opening), 6.0),
        flag(entry.has(LOCATION | FRAME | EXCERPT)),
        flag(entry.has(PASSED | FETCH | PROGRESS | CHATTER | CLEANUP)),
        flag(entry.has(RED)),
        flag(entry.has(WARNING | SKIP)),
        flag(entry.has(EXPECT | ASSERT | DIFF)),
        flag(entry.has(TALLY | NUMBERED | CROSS) || entry.has(FAIL) && entry.has(SHOUTED | LABEL)),
    ];
    for reach in 0..FADES.len() {
        for nth in 0..CHANNELS {
            // The floor keeps faded averages clear of subnormal numbers, which are slow.
            let average = &mut surroundings[reach][nth];
            *average += (channels[nth] + 1e-9 - *average) * (1.0 - FADES[reach]);
        }
    }
}

/// How far a line carries the reader. A repeat hardly separates the lines around it.
#[inline]
fn stride(entry: &Entry) -> f32 {
    if entry.shape.earlier > 2 { 0.25 } else { 1.0 }
}

/// 1 at a distance of none, a half at `half`, and then ever less.
#[inline]
fn near(distance: f32, half: f32) -> f32 {
    half / (half + distance)
}

#[inline]
fn flag(condition: bool) -> f32 {
    f32::from(u8::from(condition))
}
