//! Shares the room for a value among its members.

use std::collections::BTreeSet;

use super::document::{Document, Member, Members, Node, Shape};
use super::excerpt::{Container, Excerpt};
use super::reader::Parsed;
use super::string::MAX_ESCAPE_BYTES;
use crate::records::patterns::LEADING_RECORDS;
use crate::standout::{MAX_KEYS, Reason, Role};

/// A value up to this size is shown whole or not at all, since cutting it would save little more
/// than its note takes.
const SMALL_BYTES: usize = 200;

/// A top-level value up to this size costs little more than an emptied one.
const TINY_BYTES: usize = 16;

/// An item of a list is given at least this much, which holds its name, its state and a note.
const MIN_ITEM_BYTES: usize = 360;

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
) -> Parsed<Option<Excerpt>> {
    if document.texts.contains(&node.span.start) && room >= 2 {
        return Ok(Some(Excerpt::shown_apart(node)));
    }
    if detail != Detail::WithinBrief
        && !document.has_text_in(node)
        && let Some(whole) = document.whole(node, room)?
    {
        return Ok(Some(whole));
    }
    match node.shape {
        Shape::Atom => Ok(None),
        Shape::String => {
            // The bytes after the cut tell whether it falls inside a surrogate pair.
            let length = node.size().min((room + MAX_ESCAPE_BYTES) as u64);
            let start = document.bytes(node.span.start..node.span.start + length)?;
            Ok(Excerpt::of_string(node, pointer, &start, room))
        }
        Shape::Array | Shape::Object => fit_members(document, node, pointer, detail, room),
    }
}

fn fit_members(
    document: &mut Document,
    node: &Node,
    pointer: &str,
    detail: Detail,
    room: usize,
) -> Parsed<Option<Excerpt>> {
    let is_nearly_shown = node.size() <= 4 * room as u64;
    let max_listed = match node.shape {
        Shape::Array if is_nearly_shown => room as u64 / 2,
        Shape::Array => SHORT_LIST.max(room as u64 / 24),
        _ => (room / 6).max(MAX_KEYS) as u64,
    };
    let members = document.members(node, max_listed)?;
    let is_list = node.shape == Shape::Array || members.count > MAX_KEYS as u64;
    let mut examples = None;
    if is_list && members.count > SHORT_LIST && !is_nearly_shown && detail == Detail::Full {
        examples = document.examples(node, room / 2)?;
    }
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

    if node.is_root_object() {
        chooser.add_keys(&members.listed)?;
    }
    if is_list {
        chooser.fill_list(&members, examples.as_deref())?;
    } else {
        chooser.fill_record(&members.listed)?;
    }
    if detail == Detail::Full {
        chooser.use_spare_room(&members.listed, is_list)?;
    }
    Ok(Some(chooser.container.finish(chooser.document.page_bytes)))
}

/// The order in which the members of a record get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    SmallStandout,
    /// A name, a state or a message.
    Telling,
    Small,
    /// A value that is the same in every record, or a link.
    Boilerplate,
    Large,
    LargeStandout,
}

impl Priority {
    fn shares(self) -> usize {
        match self {
            Priority::Large => 1,
            Priority::LargeStandout => STANDOUT_SHARES,
            _ => 0,
        }
    }
}

struct Chooser<'a, 'source> {
    document: &'a mut Document<'source>,
    container: Container<'a>,
    pointer: &'a str,
    detail: Detail,
    /// A member is cut to fit only once. Trying again at every level would take time exponential in
    /// the depth.
    offered: BTreeSet<u64>,
}

impl<'a> Chooser<'a, '_> {
    /// Every top-level key comes before any large value, but leaves some room for what stands out.
    fn add_keys(&mut self, members: &'a [Member]) -> Parsed<()> {
        let mut spare = 0;
        if members.iter().any(|member| self.stands_out(member)) {
            spare = (self.container.left() / 3).min(4 * MIN_ITEM_BYTES);
        }
        for member in members {
            let allowance = self.container.left().saturating_sub(spare);
            let room = self.container.room_for(member, allowance);
            let is_atom = member.value.shape == Shape::Atom;
            let max_whole = if is_atom { room } else { TINY_BYTES };
            let value = self.document.whole(&member.value, max_whole)?;
            match value.or_else(|| Excerpt::emptied(&member.value)) {
                Some(value) if value.cost() <= room => self.container.put(member, value),
                _ => break,
            };
        }
        Ok(())
    }

    /// Adds the standouts, the first and the last item, and then items from the start. If there
    /// are `examples` of every pattern, those are added, and only a few of their repeats.
    fn fill_list(&mut self, members: &'a Members, examples: Option<&'a [Member]>) -> Parsed<()> {
        let listed = members.listed.iter();
        let mut standouts: Vec<&Member> = listed.filter(|it| self.stands_out(it)).collect();
        standouts.sort_by_key(|member| self.document.standout_in(&member.value));
        self.add_in_full(members, &standouts)?;

        let leading = match (self.detail, examples) {
            (Detail::Full, None) => members.listed.len(),
            (Detail::Full, Some(_)) => LEADING_RECORDS,
            _ => 0,
        };
        let mut waiting = standouts.len() + leading;
        for member in standouts {
            self.add_briefly(member, waiting, 2 * MIN_ITEM_BYTES)?;
            waiting -= 1;
        }
        for member in examples.unwrap_or_default() {
            self.add_whole(member, usize::MAX)?;
        }
        if let Some(last) = members.listed.last()
            && leading > 0
            && last.index + 1 == members.count
            && self.container.left() >= 4 * MIN_ITEM_BYTES
        {
            self.add_briefly(last, waiting, MIN_ITEM_BYTES)?;
        }

        for (index, member) in (0..leading as u64).zip(&members.listed) {
            if member.index != index || !self.add_briefly(member, waiting, MIN_ITEM_BYTES)? {
                break;
            }
            waiting -= 1;
        }
        Ok(())
    }

    /// Adds the best standout, the first item for the shape, and the next strong standouts.
    fn add_in_full(&mut self, members: &'a Members, standouts: &[&'a Member]) -> Parsed<()> {
        let mut in_full = standouts[..standouts.len().min(FULL_STANDOUTS)].to_vec();
        in_full.retain(|member| self.reason(member).is_some_and(|it| it < Reason::Rare));
        if self.detail == Detail::Full
            && let Some(first) = members.listed.first()
        {
            in_full.insert(in_full.len().min(1), first);
        }

        for (nth, member) in (0..).zip(in_full) {
            let max_parts = if nth < 2 { 2 } else { 4 };
            let parts = members.count.saturating_sub(nth).clamp(1, max_parts);
            let allowance = self.container.left() / parts as usize;
            self.offer(member, Detail::Full, allowance.max(MIN_ITEM_BYTES))?;
        }
        Ok(())
    }

    /// Gives an item its share among `waiting` items, and returns whether it is now shown.
    fn add_briefly(
        &mut self,
        member: &'a Member,
        waiting: usize,
        min_allowance: usize,
    ) -> Parsed<bool> {
        let left = self.container.left();
        // An item that is cut down further than this says too little to be worth its note.
        if left < MIN_ITEM_BYTES && member.value.size() > left as u64 {
            return Ok(self.container.shows(member));
        }
        let is_object = member.value.shape == Shape::Object;
        let detail = if is_object {
            Detail::Brief
        } else {
            Detail::Full
        };
        self.offer(member, detail, (left / waiting).max(min_allowance))
    }

    /// Adds the small members whole, and then the large ones in equal shares. Those start with the
    /// smallest, which may leave some of its share to the others.
    fn fill_record(&mut self, members: &'a [Member]) -> Parsed<()> {
        let mut queue = Vec::new();
        for member in members {
            let priority = self.priority(member)?;
            if self.wants(member, priority) {
                queue.push((priority, member));
            }
        }
        queue.sort_by_key(|&(priority, member)| match priority.shares() {
            0 => (priority, 0),
            _ => (priority, member.value.size()),
        });

        let mut shares: usize = queue.iter().map(|(priority, _)| priority.shares()).sum();
        let mut for_standouts = 0;
        if let Some((Priority::LargeStandout, _)) = queue.last() {
            for_standouts = self.container.left() * 2 / 3;
        }
        let mut for_large = for_standouts;
        if shares > 0 && self.detail == Detail::Full {
            for_large = for_large.max(self.container.left() / 2);
        }

        for (priority, member) in queue {
            let left = self.container.left();
            let share = left * priority.shares() / shares.max(1);
            shares -= priority.shares();
            let allowance = match priority {
                Priority::SmallStandout => left,
                Priority::Telling => left.saturating_sub(for_standouts),
                Priority::Small | Priority::Boilerplate => left.saturating_sub(for_large),
                Priority::Large => share
                    .max(SMALL_BYTES)
                    .min(left.saturating_sub(for_standouts)),
                Priority::LargeStandout => share.max(MIN_ITEM_BYTES),
            };
            if priority < Priority::Large {
                self.add_whole(member, allowance)?;
                continue;
            }
            let detail = match (self.detail, member.value.shape) {
                (Detail::Full, _) => Detail::Full,
                (_, Shape::Object) => Detail::WithinBrief,
                _ => Detail::Brief,
            };
            self.offer(member, detail, allowance)?;
        }
        Ok(())
    }

    /// Makes members whole with what the shares have left over. A list gains no further items.
    fn use_spare_room(&mut self, members: &'a [Member], is_list: bool) -> Parsed<()> {
        for member in members {
            let is_wanted = match self.container.get(member) {
                Some(value) => value.cut > 0,
                None => !is_list,
            };
            if is_wanted && !self.document.has_text_in(&member.value) {
                self.add_whole(member, usize::MAX)?;
            }
        }
        Ok(())
    }

    fn priority(&self, member: &Member) -> Parsed<Priority> {
        let value = &member.value;
        let is_scalar = !value.is_container();
        let is_small =
            value.size() <= SMALL_BYTES as u64 && (is_scalar || self.detail == Detail::Full);
        let role = self.document.fields().role(value.field);
        Ok(match (self.stands_out(member), is_small) {
            (true, true) => Priority::SmallStandout,
            (true, false) => Priority::LargeStandout,
            (false, false) => Priority::Large,
            _ if role == Role::Status => Priority::Telling,
            _ if is_scalar && self.is_boilerplate(value)? => Priority::Boilerplate,
            _ if role == Role::Other => Priority::Small,
            _ => Priority::Telling,
        })
    }

    fn is_boilerplate(&self, value: &Node) -> Parsed<bool> {
        if self.document.fields().is_constant(value.field) {
            return Ok(true);
        }
        let start = value.span.start;
        Ok(value.shape == Shape::String && self.document.bytes(start..start + 5)? == b"\"http")
    }

    /// A brief item leaves some members out, whatever the room.
    fn wants(&self, member: &Member, priority: Priority) -> bool {
        let value = &member.value;
        match (self.detail, priority) {
            (Detail::Full, _) => true,
            (_, Priority::Boilerplate) | (Detail::WithinBrief, Priority::Small) => false,
            (detail, Priority::Large) if value.shape == Shape::Object => detail == Detail::Brief,
            (_, Priority::Large) => {
                let role = self.document.fields().role(value.field);
                value.shape == Shape::String && role != Role::Other
            }
            _ => true,
        }
    }

    fn add_whole(&mut self, member: &'a Member, allowance: usize) -> Parsed<bool> {
        let room = self.container.room_for(member, allowance);
        match self.document.whole(&member.value, room)? {
            Some(value) => Ok(self.container.put(member, value)),
            None => Ok(false),
        }
    }

    /// Shows as much of `member` as `allowance` lets, and returns whether it is now shown.
    fn offer(&mut self, member: &'a Member, detail: Detail, allowance: usize) -> Parsed<bool> {
        if self.container.shows(member) || !self.offered.insert(member.index) {
            return Ok(self.container.shows(member));
        }
        let pointer = member.pointer(self.pointer);
        let room = self.container.room_for(member, allowance);
        let Some(mut value) = fit(self.document, &member.value, &pointer, detail, room)? else {
            return Ok(false);
        };
        // An empty value is worth showing only for its note, such as the length of a named array.
        if value.is_emptied() && !(detail == Detail::Full && member.key.is_some()) {
            return Ok(false);
        }

        // A record that failed is what the reader goes on to. A list's call reads its other items.
        let is_record = member.key.is_none() || member.value.shape == Shape::String;
        if is_record
            && self.reason(member) == Some(Reason::Failure)
            && let Some(next) = &mut value.next
        {
            next.is_failure = true;
        }
        Ok(self.container.put(member, value))
    }

    fn reason(&self, member: &Member) -> Option<Reason> {
        Some(self.document.standout_in(&member.value)?.reason)
    }

    fn stands_out(&self, member: &Member) -> bool {
        self.reason(member).is_some()
    }
}
