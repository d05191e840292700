//! Shares the room for a value among its members.

use std::collections::BTreeSet;

use super::document::{Document, Member, Members, Node, Shape};
use super::excerpt::{Container, Excerpt};
use super::reader::Fault;
use crate::records::FIRST_RECORDS;
use crate::standout::{MOST_KEYS, Reason, Role};

/// A value up to this size is shown whole or not at all: cutting it would save little more than its note takes.
const SMALL: usize = 200;

/// A top-level value up to this size costs little more than an emptied one.
const TINY: usize = 16;

/// The least that an item of a list is given. It holds a record's name and state, and a note.
const LEAST_ITEM: usize = 360;

/// A list of up to this many items is worth showing to its end, if only briefly.
const SHORT_LIST: u64 = 100;

/// How many standouts of a list are shown in full before the others are shown briefly.
const FULL_STANDOUTS: usize = 3;

/// A member with a standout gets this many shares to another's one.
const STANDOUT_SHARES: usize = 4;

/// How much of a value that does not fit is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Detail {
    Full,
    /// Only what tells this item from the others, whose shape the first item has shown.
    Brief,
    /// An object within a brief item, whose note covers it.
    WithinBrief,
}

/// The best of `node` that fits in `room` with its notes.
pub(super) fn fit(
    document: &mut Document,
    node: &Node,
    pointer: &str,
    detail: Detail,
    room: usize,
) -> Result<Option<Excerpt>, Fault> {
    if detail != Detail::WithinBrief
        && let Some(whole) = whole(document, node, room)?
    {
        return Ok(Some(whole));
    }
    let first = match node.shape {
        Shape::Atom => return Ok(None),
        Shape::String => {
            // The bytes after the cut tell whether it falls inside a surrogate pair.
            let length = node.size().min(room as u64 + 12);
            let start = document.bytes(node.span.start..node.span.start + length)?;
            return Ok(Excerpt::of_string(node, pointer, &start, room));
        }
        Shape::Array if node.size() > 4 * room as u64 => SHORT_LIST,
        Shape::Array => room as u64 / 2,
        Shape::Object => (room / 6).max(MOST_KEYS) as u64,
    };
    let members = document.members(node, first)?;
    let is_quiet = detail == Detail::WithinBrief;
    let Some(container) = Container::new(node, pointer, members.count, is_quiet, room) else {
        return Ok(None);
    };
    let mut chooser = Chooser {
        document,
        container,
        pointer,
        detail,
        offered: BTreeSet::new(),
    };
    if pointer.is_empty() && node.shape == Shape::Object {
        chooser.add_keys(&members.listed)?;
    }
    if node.shape == Shape::Array || members.count > MOST_KEYS as u64 {
        let is_nearly_shown = members.count <= SHORT_LIST || node.size() <= 4 * room as u64;
        chooser.fill_list(
            &members,
            if is_nearly_shown {
                members.count
            } else {
                FIRST_RECORDS as u64
            },
        )?;
    } else {
        chooser.fill_record(&members.listed)?;
    }
    Ok(Some(chooser.container.finish()))
}

pub(super) fn whole(
    document: &Document,
    node: &Node,
    room: usize,
) -> Result<Option<Excerpt>, Fault> {
    Ok(document
        .compact(node, room)?
        .map(|text| Excerpt::whole(node, &text))
        .filter(|whole| whole.cost() <= room))
}

/// The order in which the members of a record get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    SmallStandout,
    Telling,
    Small,
    /// The same in every record, or a link.
    Dull,
    Large,
    LargeStandout,
}

struct Chooser<'a, 'source> {
    document: &'a mut Document<'source>,
    container: Container<'a>,
    pointer: &'a str,
    detail: Detail,
    /// A member is tried once. Trying again at every level would take time exponential in the depth.
    offered: BTreeSet<u64>,
}

impl<'a> Chooser<'a, '_> {
    /// Every top-level key comes before any large value, but leaves some room for what stands out.
    fn add_keys(&mut self, members: &'a [Member]) -> Result<(), Fault> {
        let has_standout = members
            .iter()
            .any(|member| self.standout_in(member).is_some());
        let spare = if has_standout {
            (self.container.left() / 3).min(4 * LEAST_ITEM)
        } else {
            0
        };
        for member in members {
            let room = self
                .container
                .room_for(member, self.container.left().saturating_sub(spare));
            let most = if member.value.shape == Shape::Atom {
                room
            } else {
                TINY
            };
            match whole(self.document, &member.value, most)?
                .or_else(|| Excerpt::emptied(&member.value))
            {
                Some(value) if value.cost() <= room => self.container.put(member, value),
                _ => break,
            };
        }
        Ok(())
    }

    /// The best standout, the first item for the shape, the other standouts, and then up to `first` items.
    fn fill_list(&mut self, members: &'a Members, first: u64) -> Result<(), Fault> {
        let mut standouts: Vec<_> = members
            .listed
            .iter()
            .filter_map(|it| Some((self.standout_in(it)?, it)))
            .collect();
        standouts.sort_by_key(|&(rank, _)| rank);
        let is_strong = |&&((_, reason), _): &&((usize, Reason), &Member)| reason < Reason::Rare;
        let mut in_full: Vec<&Member> = standouts
            .iter()
            .take(FULL_STANDOUTS)
            .filter(is_strong)
            .map(|it| it.1)
            .collect();
        if self.detail == Detail::Full {
            in_full.splice(
                in_full.len().min(1)..in_full.len().min(1),
                members.listed.first(),
            );
        }
        for (nth, &member) in in_full.iter().enumerate() {
            let parts = if nth < 2 { 2 } else { 4 };
            let allowance = self.container.left()
                / members.count.saturating_sub(nth as u64).clamp(1, parts) as usize;
            self.offer(member, Detail::Full, allowance.max(LEAST_ITEM))?;
        }

        let first = if self.detail == Detail::Full {
            first
        } else {
            0
        };
        let leading = members
            .listed
            .iter()
            .take_while(|member| member.index < first);
        let mut waiting = standouts.len() + leading.clone().count();
        for (is_standout, member) in standouts
            .iter()
            .map(|it| (true, it.1))
            .chain(leading.map(|it| (false, it)))
        {
            let allowance =
                (self.container.left() / waiting).max(LEAST_ITEM * if is_standout { 2 } else { 1 });
            let detail = if member.value.shape == Shape::Object {
                Detail::Brief
            } else {
                Detail::Full
            };
            waiting -= 1;
            // An item that is cut down further than this says too little to be worth its note.
            let is_cramped = self.container.left() < LEAST_ITEM
                && member.value.size() > self.container.left() as u64;
            if (is_cramped || !self.offer(member, detail, allowance)?) && !is_standout {
                break;
            }
        }
        Ok(())
    }

    /// Small members whole, then the large ones in equal shares, from the smallest, which may leave some over.
    fn fill_record(&mut self, members: &'a [Member]) -> Result<(), Fault> {
        let mut turns = Vec::new();
        for member in members {
            turns.extend(self.turn(member)?.map(|turn| (turn, member)));
        }
        turns.sort_by_key(|&(turn, member)| {
            (
                turn,
                if turn >= Turn::Large {
                    member.value.size()
                } else {
                    0
                },
            )
        });
        let shares_of = |turn| match turn {
            Turn::Large => 1,
            Turn::LargeStandout => STANDOUT_SHARES,
            _ => 0,
        };
        let mut shares: usize = turns.iter().map(|&(turn, _)| shares_of(turn)).sum();
        let for_standouts = match turns.last() {
            Some((Turn::LargeStandout, _)) => self.container.left() * 2 / 3,
            _ => 0,
        };
        let for_large = if shares > 0 && self.detail == Detail::Full {
            self.container.left() / 2
        } else {
            0
        };
        for (turn, member) in turns {
            let left = self.container.left();
            let share = left * shares_of(turn) / shares.max(1);
            shares -= shares_of(turn);
            let allowance = match turn {
                Turn::SmallStandout => left,
                Turn::Telling => left.saturating_sub(for_standouts),
                Turn::Small | Turn::Dull => left.saturating_sub(for_standouts.max(for_large)),
                Turn::Large => share.max(SMALL).min(left.saturating_sub(for_standouts)),
                Turn::LargeStandout => share.max(LEAST_ITEM),
            };
            if turn >= Turn::Large {
                let detail = match (self.detail, member.value.shape) {
                    (Detail::Full, _) => Detail::Full,
                    (_, Shape::Object) => Detail::WithinBrief,
                    _ => Detail::Brief,
                };
                self.offer(member, detail, allowance)?;
            } else if let Some(value) = whole(
                self.document,
                &member.value,
                self.container.room_for(member, allowance),
            )? {
                self.container.put(member, value);
            }
        }
        Ok(())
    }

    /// `None` for a member that a brief item leaves out.
    fn turn(&self, member: &Member) -> Result<Option<Turn>, Fault> {
        let (value, fields) = (&member.value, self.document.fields());
        let is_scalar = matches!(value.shape, Shape::String | Shape::Atom);
        let is_small = value.size() <= SMALL as u64 && (is_scalar || self.detail == Detail::Full);
        let role = fields.role(value.field);
        let is_link = || {
            self.document
                .bytes(value.span.start..value.span.start + 5)
                .map(|start| start == b"\"http")
        };
        let turn = match (self.standout_in(member).is_some(), is_small) {
            (true, true) => Turn::SmallStandout,
            (true, false) => Turn::LargeStandout,
            (false, false) => Turn::Large,
            _ if role == Role::Status => Turn::Telling,
            _ if is_scalar && (fields.is_constant(value.field) || is_link()?) => Turn::Dull,
            _ if role == Role::Other => Turn::Small,
            _ => Turn::Telling,
        };
        let is_wanted = match (self.detail, turn) {
            (Detail::Full, _) => true,
            (_, Turn::Dull) | (Detail::WithinBrief, Turn::Small) => false,
            (detail, Turn::Large) if value.shape == Shape::Object => detail == Detail::Brief,
            (_, Turn::Large) => value.shape == Shape::String && role != Role::Other,
            _ => true,
        };
        Ok(is_wanted.then_some(turn))
    }

    /// Shows as much of `member` as `allowance` lets, and returns whether it is now shown.
    fn offer(
        &mut self,
        member: &'a Member,
        detail: Detail,
        allowance: usize,
    ) -> Result<bool, Fault> {
        if self.container.shows(member) || !self.offered.insert(member.index) {
            return Ok(self.container.shows(member));
        }
        let pointer = format!("{}/{}", self.pointer, member.step());
        let value = fit(
            self.document,
            &member.value,
            &pointer,
            detail,
            self.container.room_for(member, allowance),
        )?;
        // With nothing in it, a value is worth showing only for its note: the length of an array under a key.
        let is_told = |value: &Excerpt| {
            !value.is_emptied() || (detail == Detail::Full && member.key.is_some())
        };
        Ok(value
            .filter(is_told)
            .is_some_and(|value| self.container.put(member, value)))
    }

    fn standout_in(&self, member: &Member) -> Option<(usize, Reason)> {
        self.document.standout_in(&member.value)
    }
}
