//! Saying what a set-up changed, or would change.

use serde::Serialize;
use serde_json::Value;

use super::plan::Place;
use super::transition::Change;

/// The outcome of `toolspool setup CLIENT`.
#[derive(Serialize)]
pub(super) struct Summary {
    pub client: &'static str,
    pub remove: bool,
    pub dry_run: bool,
    pub changes: Vec<Change>,
    pub left_alone: Vec<Place>,
    pub notes: Vec<String>,
}

impl Summary {
    pub fn text(&self) -> String {
        let mut lines = vec![self.heading()];
        for change in &self.changes {
            lines.push(format!("  {}", describe(change)));
        }
        for place in &self.left_alone {
            lines.push(format!("  leave {place}, which you have changed"));
        }
        lines.extend(self.notes.iter().cloned());
        lines.join("\n") + "\n"
    }

    fn heading(&self) -> String {
        let client = self.client;
        match (self.changes.is_empty(), self.dry_run, self.remove) {
            (true, _, false) => format!("{client} is set up already."),
            (true, _, true) => format!("There is nothing to take back for {client}."),
            (false, true, _) => "Without --dry-run, this would:".to_owned(),
            (false, false, false) => format!("{client} is set up from its next start. Changes:"),
            (false, false, true) => format!("{client} is no longer set up. Changes:"),
        }
    }
}

fn describe(change: &Change) -> String {
    let place = &change.place;
    let Some(after) = &change.after else {
        return format!("remove {place}");
    };
    let after_as_text = Value::as_str(after).unwrap_or_default();
    match (place, &change.before) {
        (Place::Key(_), Some(before)) => format!("set {place} to {after}, in place of {before}"),
        (Place::Key(_), None) => format!("set {place} to {after}"),
        (Place::Item { list, item }, _) => format!("add {item} to {list}"),
        (Place::File(_) | Place::Copy(_), Some(_)) => format!("replace {place}"),
        (Place::File(_) | Place::Copy(_), None) => format!("write {place}"),
        (Place::Link(_), _) => format!("point {place} at {after_as_text}"),
        (Place::Paragraph(_), _) => format!("write {place}: {after_as_text}"),
    }
}
