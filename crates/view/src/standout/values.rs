//! The values that one field has had, in bounded memory.

use super::words::{Alarm, Role};
use crate::text::lanes::same;

/// A field with more values than this is an id or a measurement, not a state.
const MOST_VALUES: usize = 16;

/// Only this much of a value is looked at.
const LONGEST_VALUE: usize = 256;

/// Longer values are told apart without their digits, so that `took 12 ms` and `took 7 ms` are one.
const LONGEST_EXACT: usize = 12;

/// A longer value is not named in a count.
const LONGEST_LABEL: usize = 32;

/// How many places are remembered for a value that reports a failure, and for any other.
const ALARM_PLACES: usize = 64;
const RARE_PLACES: usize = 3;

pub(super) struct Value {
    hash: u64,
    /// Present when all that was counted here has exactly this text.
    pub label: Option<Box<[u8]>>,
    pub alarm: Alarm,
    pub count: u64,
    pub places: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Values {
    pub seen: u64,
    pub distinct: Vec<Value>,
    /// How many found no room in `distinct`.
    pub uncounted: u64,
    /// Nothing is rare among so many, and only alarms are counted from then on.
    pub is_varied: bool,
    pub has_changed: bool,
    /// The latest value counted and its index in `distinct`. Most values repeat the one before.
    latest: Vec<u8>,
    latest_index: Option<usize>,
}

impl Values {
    #[inline]
    pub fn observe(&mut self, role: Role, text: &[u8], place: u64) {
        let text = &text[..text.len().min(LONGEST_VALUE)];
        self.seen += 1;
        if self.is_varied && role.alarm(text) == Alarm::None {
            return;
        }
        if self.latest_index.is_none() || !same(&self.latest, text) {
            self.look_up(role, text);
        }
        if let Some(index) = self.latest_index {
            let value = &mut self.distinct[index];
            value.count += 1;
            if value.places.len()
                < if value.alarm == Alarm::None {
                    RARE_PLACES
                } else {
                    ALARM_PLACES
                }
            {
                value.places.push(place);
            }
        }
    }

    fn look_up(&mut self, role: Role, text: &[u8]) {
        self.has_changed |= self.seen > 1;
        self.latest.clear();
        self.latest.extend_from_slice(text);
        let is_exact = text.len() <= LONGEST_EXACT;
        let telling = text
            .iter()
            .filter(|byte| is_exact || !byte.is_ascii_digit());
        let hash = telling.fold(0_u64, |hash, &byte| {
            hash.rotate_left(7).wrapping_add(u64::from(byte))
        });
        self.latest_index = self.distinct.iter().position(|value| value.hash == hash);
        if self.latest_index.is_some() {
            return;
        }
        let alarm = role.alarm(text);
        // Alarms have room of their own, and the sure ones more still.
        if self.distinct.len() < MOST_VALUES * (1 + alarm as usize) {
            let has_label =
                is_exact || (text.len() <= LONGEST_LABEL && !text.iter().any(u8::is_ascii_digit));
            self.latest_index = Some(self.distinct.len());
            self.distinct.push(Value {
                hash,
                label: has_label.then(|| text.into()),
                alarm,
                count: 0,
                places: Vec::new(),
            });
        } else {
            self.uncounted += 1;
            self.is_varied |= self.uncounted * 4 > self.seen;
        }
    }

    /// Rare values stand out only against common ones.
    pub fn has_common_values(&self) -> bool {
        let common = self
            .distinct
            .iter()
            .filter(|value| !self.is_rare(value))
            .map(|value| value.count);
        !self.is_varied && common.sum::<u64>() * 5 >= self.seen * 4
    }

    pub fn is_rare(&self, value: &Value) -> bool {
        value.count * 10 <= self.seen
    }
}
