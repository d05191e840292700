//! The words that stand in place of a withheld result. None of them says why, since that would steer the model.

use toolspool_view::{Place, Route, note};

/// The notice and the place. Each line of kept fields brings its own line feed.
pub(crate) fn stub(failed: bool, original: &Route, attachments: Option<&Route>) -> String {
    let attachments = attachments.map(|route| place("Its images and other blocks are", route));
    let parts = [
        notice(failed),
        place("The whole original is", original),
        attachments.unwrap_or_default(),
    ];
    parts.concat().trim_end().to_owned()
}

/// Stands for a stub that was purged.
pub(crate) fn purged_stub(failed: bool) -> String {
    notice(failed) + note("Its original is no longer kept.").trim_end()
}

fn notice(failed: bool) -> String {
    let outcome = if failed {
        "The call returned an error."
    } else {
        "The tool has already run."
    };
    note(format_args!("This result was withheld. {outcome}"))
}

fn place(subject: &str, route: &Route) -> String {
    let id = route.id().unwrap_or_default();
    match route {
        Route::Operator { .. } => note(format_args!("{subject} kept as id={id} for an operator.")),
        Route::File { path, .. } => note(format_args!(
            "{subject} kept as id={id} in the file {path} on this machine."
        )),
        _ => note(format_args!(
            "{subject} kept as id={id} and can be read with {}",
            route.call(&Place::default())
        )),
    }
}
