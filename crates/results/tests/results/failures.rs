//! A tool has already run when its result is shown, so its caller gets an answer whatever fails.

use std::io;
use std::time::Duration;

use toolspool_records::{Origin, Record, Role, Shown};
use toolspool_results::{Answer, Content, Door, NewResult, Read, Results};
use toolspool_view::Budget;

use crate::support::{Scratch, body};

const OUTPUT: &str = "deleted 3 files\n";

fn answer(results: &Results, show: impl FnOnce(&Record) -> io::Result<Answer>) -> Answer {
    let result = NewResult {
        origin: Origin::default(),
        content: Content::Bytes(OUTPUT.as_bytes()),
        role: Role::View {
            produced: OUTPUT.len() as u64,
        },
        kept_fields: None,
    };
    results.answer(result, show)
}

/// Asserts that an answer is a receipt and a note, and that the note leads to the original.
#[track_caller]
fn assert_leads_to_original(scratch: &Scratch, answer: &Answer, cause: &str) {
    let id = answer.receipt.id.as_ref().unwrap();
    let expected = format!(
        "id={id} stdout_bytes=16 elided=true\n\
         [no view could be made ({cause}); read: read_result {{\"id\":\"{id}\"}}]\n"
    );
    assert_eq!(answer.text, expected);

    let store = scratch.store();
    let [recorded] = &store.answers(id).unwrap()[..] else {
        panic!("exactly one answer should be on record");
    };
    assert_eq!(recorded.shown, Some(Shown::default()));
    assert_eq!(store.answer_text(id, recorded).unwrap(), Some(expected));

    let listing = scratch.results.list_own().unwrap();
    assert_eq!(listing.results[0].id.as_ref(), Some(id));

    let page = scratch.results.read(id, &Read::default()).unwrap();
    assert_eq!(body(&page), OUTPUT);
}

#[test]
fn a_view_that_fails_leaves_a_receipt_and_the_way_to_the_original() {
    let scratch = Scratch::new(1024);
    let answer = answer(&scratch.results, |_| Err(io::Error::other("bad sector")));
    assert_leads_to_original(&scratch, &answer, "bad sector");
}

#[test]
fn a_view_that_panics_leaves_a_receipt_and_the_way_to_the_original() {
    let scratch = Scratch::new(1024);
    let answer = answer(&scratch.results, |_| panic!("a fault in the view"));
    assert_leads_to_original(&scratch, &answer, "an internal error");
}

#[test]
fn long_reasons_for_having_neither_a_view_nor_a_store_fit_the_budget() {
    let failure = || toolspool_store::Error::Unavailable("no disk\n".repeat(1000));
    let store =
        toolspool_results::LateStore::new(&failure(), Duration::ZERO, move || Err(failure()));
    let budget = Budget::new(1024).unwrap();
    let results = Results::without_store(store, Door::Cli { store: None }, budget);

    let answer = answer(&results, |_| Err(io::Error::other("é\n".repeat(1000))));
    assert!(budget.holds(answer.text.as_bytes()));
    assert_eq!(answer.text.lines().count(), 2);
    assert_eq!(answer.receipt.more["kept"], false);
    assert!(answer.text.contains("the original was not kept: "));
}
