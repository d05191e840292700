//! The words that are sent in place of a withheld result. They never give the reason, because that
//! would steer the model.

use toolspool_view::{Place, Route, note};

/// The notice, and where the originals are. The text has no final line feed, because each line of
/// kept fields starts with one.
pub(crate) fn stub(failed: bool, original: &Route, attachments: Option<&Route>) -> String {
    let mut stub = notice(failed);
    stub += &location("The whole original is", original);
    if let Some(route) = attachments {
        stub += &location("Its images and other blocks are", route);
    }
    stub.truncate(stub.trim_end().len());
    stub
}

/// The text that is sent in place of a stub that was purged.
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

/// A note that starts with `subject` and says where `route` leads.
fn location(subject: &str, route: &Route) -> String {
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
