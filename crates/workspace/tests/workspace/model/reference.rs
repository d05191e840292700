//! The reference model's files and drafts.
//!
//! A file is three slots with fixed lines between them, and every value that goes into a slot is
//! new. So the model needs no diff: it merges slot by slot.

use std::collections::BTreeMap;

use toolspool_records::drafts::Shift;

/// The values in a file's slots, or `None` where there is no file.
pub type File = Option<[u32; 3]>;

pub type Drafts = BTreeMap<&'static str, Draft>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Draft {
    pub content: File,
    pub base: File,
    pub conflict: bool,
}

/// What a call did to one path.
pub struct Step {
    pub path: &'static str,
    pub branch: String,
    /// This is `None` if the step only discarded a draft.
    pub disk: Option<Shift<File>>,
    pub draft_before: Draft,
    pub draft_after: Option<Draft>,
}

pub fn text(file: File) -> Option<String> {
    let [one, two, three] = file?;
    Some(format!("<{one}>\n-\n<{two}>\n=\n<{three}>\n"))
}

/// Brings a draft up to date with disk. A change that disk has too stays in the draft.
pub fn reconcile(draft: Draft, disk: File) -> Draft {
    if draft.content == disk {
        return Draft {
            conflict: false,
            ..draft
        };
    }
    match merge(draft.base, draft.content, disk) {
        Some(content) if !draft.conflict => Draft {
            content,
            base: without_shared_changes(draft, disk),
            conflict: false,
        },
        _ => Draft {
            conflict: true,
            ..draft
        },
    }
}

/// What a reconciled draft has still to do to disk.
pub fn outstanding(draft: Draft, disk: File) -> Option<Draft> {
    if draft.conflict {
        Some(draft)
    } else if draft.content == disk {
        None
    } else {
        Some(Draft {
            base: disk,
            ..draft
        })
    }
}

fn without_shared_changes(draft: Draft, disk: File) -> File {
    let mut slots = disk?;
    if let Some(base) = draft.base
        && let Some(content) = draft.content
    {
        for index in 0..slots.len() {
            if slots[index] == content[index] {
                slots[index] = base[index];
            }
        }
    }
    Some(slots)
}

/// Merges two changes to a file, or returns `None` for a conflict.
pub fn merge(base: File, ours: File, theirs: File) -> Option<File> {
    if let Some(file) = pick_changed(base, ours, theirs) {
        return Some(file);
    }
    let mut slots = base?;
    for (index, slot) in slots.iter_mut().enumerate() {
        *slot = pick_changed(*slot, ours?[index], theirs?[index])?;
    }
    Some(Some(slots))
}

/// The side that differs from `base`, or `None` if both sides changed it in different ways.
fn pick_changed<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base {
        Some(theirs)
    } else if theirs == base || theirs == ours {
        Some(ours)
    } else {
        None
    }
}
