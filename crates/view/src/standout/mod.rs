//! Finds the records that stand out among many: those with an error, a rare value or a rare field.

mod failures;
mod values;
mod words;

use std::cmp::Reverse;

use bstr::ByteSlice;
pub use failures::failures;
use values::{Value, Values};
use words::Alarm;
pub(crate) use words::{Role, Scout, find_failure};

use crate::text::lanes::same;
use crate::{Budget, note};

/// An object with more keys than this is a map, and its further keys count as one field.
pub(crate) const MAX_KEYS: usize = 128;

/// Past this many further keys, a map is no longer searched for a telling name, which is slow.
const HUGE_MAP: u64 = 4096;

/// This bounds memory. Fields with a telling name may go on to twice this.
const MAX_FIELDS: usize = 2048;

/// A longer key is data, not a name.
const MAX_KEY_BYTES: usize = 128;

const MAX_STANDOUTS: usize = 256;

/// Rarity alone is a weak sign, so only a few of those are offered.
const MAX_MERELY_RARE: usize = 6;

/// With nothing else to go by, one in this many is rare enough to stand out.
const VERY_RARE: u64 = 50;

/// How many fields have their values counted in a note.
const MAX_COUNTED: usize = 4;

/// Every kind of failure gets this many examples before any gets more.
const FIRST_EXAMPLES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FieldId(u32);

/// Why a value stands out, the strongest reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Failure,
    RareStatus,
    PossibleFailure,
    RepeatedFailure,
    Rare,
}

/// The lesser of two is the more telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Standout {
    pub reason: Reason,
    /// How many examples of the same value come before this one.
    nth: usize,
    /// One value in this many is like it.
    rarity: Reverse<u64>,
    /// As given to [`Fields::observe`].
    pub place: u64,
}

#[derive(Clone, PartialEq, Eq)]
enum Step {
    Key(Box<[u8]>),
    /// Any item of an array, or any further key of a map.
    Any,
}

struct Field {
    parent: FieldId,
    step: Step,
    role: Role,
    values: Values,
    keys: Vec<FieldId>,
    any: Option<FieldId>,
    /// The sibling that followed last time, which nearly always follows again.
    next: FieldId,
}

/// The fields of a document, as a tree in which all items of an array are one.
pub(crate) struct Fields(Vec<Field>);

impl Fields {
    pub const ROOT: FieldId = FieldId(0);

    pub fn new() -> Fields {
        let mut fields = Fields(Vec::new());
        fields.push(Self::ROOT, Step::Any, Role::Prose);
        fields
    }

    /// The field for `key` in `parent`. `previous` is the key before it in this object.
    #[inline]
    pub fn key(&mut self, parent: FieldId, previous: Option<FieldId>, key: &[u8]) -> FieldId {
        let guess = previous
            .map(|id| self.get(id).next)
            .or_else(|| self.get(parent).keys.first().copied());
        match guess {
            Some(id) if self.get(id).parent == parent && self.is_called(id, key) => id,
            _ => self.unexpected_key(parent, previous, key),
        }
    }

    fn unexpected_key(
        &mut self,
        parent: FieldId,
        previous: Option<FieldId>,
        key: &[u8],
    ) -> FieldId {
        let object = self.get(parent);
        if let Some(any) = object.any
            && previous == Some(any)
            && self.get(any).values.seen > HUGE_MAP * object.values.seen
        {
            return any;
        }
        let id = self
            .find(parent, key)
            .unwrap_or_else(|| self.add_key(parent, key));
        if let Some(previous) = previous {
            self.get_mut(previous).next = id;
        }
        id
    }

    fn add_key(&mut self, parent: FieldId, key: &[u8]) -> FieldId {
        let role = Role::of(key);
        let is_telling = !matches!(role, Role::Name | Role::Other);
        let scale = 1 + usize::from(is_telling);
        let has_room =
            self.get(parent).keys.len() < MAX_KEYS * scale && self.0.len() < MAX_FIELDS * scale;
        if !has_room || key.len() > MAX_KEY_BYTES {
            return self.any(parent);
        }
        let id = self.push(parent, Step::Key(key.into()), role);
        self.get_mut(parent).keys.push(id);
        id
    }

    /// The field for the items of `parent`.
    #[inline]
    pub fn any(&mut self, parent: FieldId) -> FieldId {
        if let Some(id) = self.get(parent).any {
            return id;
        }
        if self.0.len() >= 2 * MAX_FIELDS {
            return parent;
        }
        let id = self.push(parent, Step::Any, self.get(parent).role);
        self.get_mut(parent).any = Some(id);
        id
    }

    /// Counts a value: a string without its quotes, or a sign for an array or an object.
    #[inline]
    pub fn observe(&mut self, id: FieldId, value: &[u8], place: u64) {
        let field = self.get_mut(id);
        field.values.observe(field.role, value, place);
    }

    /// The field that counted the member of `parent` with this key, or with none.
    pub fn member(&self, parent: FieldId, key: Option<&[u8]>) -> FieldId {
        key.and_then(|key| self.find(parent, key))
            .or(self.get(parent).any)
            .unwrap_or(parent)
    }

    pub fn role(&self, id: FieldId) -> Role {
        self.get(id).role
    }

    pub fn is_constant(&self, id: FieldId) -> bool {
        let values = &self.get(id).values;
        values.seen > 1 && !values.has_changed
    }

    /// Returns the standouts by their reasons. Each value has one example before any has a second,
    /// and the rarest comes first.
    pub fn standouts(&self) -> Vec<Standout> {
        let keep_best = |found: &mut Vec<Standout>| {
            found.sort_unstable();
            found.truncate(MAX_STANDOUTS);
        };
        let mut found = Vec::new();
        for field in &self.0 {
            for (value, reason) in self.notable_values(field) {
                for (nth, &place) in value.places.iter().enumerate() {
                    let reason = match reason {
                        _ if nth < FIRST_EXAMPLES => reason,
                        Reason::Failure => Reason::RepeatedFailure,
                        _ => break,
                    };
                    let rarity = Reverse(field.values.seen / value.count);
                    found.push(Standout {
                        reason,
                        nth,
                        rarity,
                        place,
                    });
                }
            }
            if found.len() > 4 * MAX_STANDOUTS {
                keep_best(&mut found);
            }
        }
        keep_best(&mut found);
        found.truncate(found.partition_point(|it| it.reason < Reason::Rare) + MAX_MERELY_RARE);
        found
    }

    /// Notes that count the values of the fields that hold a state, such as
    /// `[.items[].status: 4999 ok, 1 failed]`.
    pub fn counts(&self, budget: Budget) -> String {
        let mut states = Vec::new();
        for field in &self.0 {
            if let Some(counts) = field.values.counts_of_state(field.role) {
                let reason = self.notable_values(field).map(|(_, reason)| reason).min();
                let line = note(format_args!("{}: {counts}", self.path(field)));
                states.push((reason.unwrap_or(Reason::Rare), line));
            }
        }
        states.sort_by_key(|&(reason, _)| reason);

        let mut notes = String::new();
        for (_, line) in states.iter().take(MAX_COUNTED) {
            if budget.after(&notes).holds(line.as_bytes()) {
                notes += line;
            }
        }
        notes
    }

    fn notable_values<'a>(&self, field: &'a Field) -> impl Iterator<Item = (&'a Value, Reason)> {
        let values = &field.values;
        let has_common_values = values.has_common_values();
        let is_rare_field = field.step != Step::Any
            && values.seen * VERY_RARE <= self.get(field.parent).values.seen;
        values.distinct.iter().filter_map(move |value| {
            let is_rare = is_rare_field || (has_common_values && values.is_rare(value));
            let is_very_rare = is_rare_field || value.count * VERY_RARE <= values.seen;
            let reason = match value.alarm {
                Alarm::Surely => Reason::Failure,
                _ if is_rare && field.role == Role::Status => Reason::RareStatus,
                Alarm::Maybe => Reason::PossibleFailure,
                Alarm::None if is_rare && is_very_rare && field.role != Role::Name => Reason::Rare,
                Alarm::None => return None,
            };
            Some((value, reason))
        })
    }

    /// As jq spells it.
    fn path(&self, field: &Field) -> String {
        match &field.step {
            _ if std::ptr::eq(field, self.get(Self::ROOT)) => String::new(),
            Step::Any if field.parent == Self::ROOT => ".[]".to_owned(),
            Step::Any => self.path(self.get(field.parent)) + "[]",
            Step::Key(key) => format!("{}.{}", self.path(self.get(field.parent)), key.as_bstr()),
        }
    }

    fn find(&self, parent: FieldId, key: &[u8]) -> Option<FieldId> {
        self.get(parent)
            .keys
            .iter()
            .copied()
            .find(|&id| self.is_called(id, key))
    }

    #[inline]
    fn is_called(&self, id: FieldId, key: &[u8]) -> bool {
        matches!(&self.get(id).step, Step::Key(own) if same(own, key))
    }

    fn push(&mut self, parent: FieldId, step: Step, role: Role) -> FieldId {
        let id = FieldId(self.0.len() as u32);
        self.0.push(Field {
            parent,
            step,
            role,
            values: Values::default(),
            keys: Vec::new(),
            any: None,
            next: id,
        });
        id
    }

    #[inline]
    fn get(&self, id: FieldId) -> &Field {
        &self.0[id.0 as usize]
    }

    #[inline]
    fn get_mut(&mut self, id: FieldId) -> &mut Field {
        &mut self.0[id.0 as usize]
    }
}
