//! Results, conversations and usage are after an upgrade as they were before it.

use toolspool_store::{Retention, Store};

use crate::{format_1, old_store};

#[test]
fn every_original_reads_back() {
    let sandbox = old_store();
    format_1().assert_originals(&sandbox);
    format_1().assert_purge_is_remembered(&sandbox);
}

#[test]
fn a_sweep_removes_no_old_original() {
    let sandbox = old_store();
    let removed = sandbox.run(&["prune", "--json"]).ok().json();
    assert_eq!(removed["results"], 0);
    format_1().assert_originals(&sandbox);
}

#[test]
fn conversations_keep_their_prefix() {
    let sandbox = old_store();
    format_1().assert_prefixes(&sandbox);
    sandbox.run(&["verify"]).ok();
}

#[test]
fn an_old_answer_still_has_its_kept_fields() {
    format_1().assert_old_answer_is_recognised(&old_store());
}

#[test]
fn operators_see_the_old_batches_and_usage() {
    format_1().assert_records(&old_store());
}

#[test]
fn new_answers_record_what_they_showed() {
    let sandbox = old_store();
    let open_store = || Store::open(&sandbox.store(), Retention::default()).unwrap();
    format_1().assert_new_answers_have_ranges(&sandbox, &sandbox, open_store);
}
