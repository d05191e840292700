//! A shared store that a released toolspool wrote opens, whole, in this one.
//!
//! `tests/upgrade` has the fixtures, and the same tests for an embedded store.

#[path = "../upgrade/fixture.rs"]
mod fixture;

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use toolspool_store::Retention;
use toolspool_testkit::process::{self, TIMEOUT};
use toolspool_testkit::{Ran, wait};

use crate::Rig;
use fixture::{Cli, Fixture};

impl Cli for Rig {
    fn command(&self, arguments: &[&str]) -> Command {
        Rig::command(self, arguments)
    }
}

fn format_1() -> Fixture {
    Fixture::load("format-1/shared")
}

/// Restores the fixture as an operator restores a backup: the dump goes into a new database, and
/// `--objects` names a copy of the objects.
fn old_store() -> Rig {
    let rig = Rig::files();
    let fixture = format_1();
    fixture.copy("objects", &rig.objects_directory());
    fixture::suspend_retention(&rig.sandbox);
    Ran::of(psql(&rig).arg("--file").arg(fixture.path("ledger.sql"))).ok();
    rig
}

fn psql(rig: &Rig) -> Command {
    let mut psql = rig.sandbox.program("psql");
    psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", rig.database_url()]);
    psql
}

/// Returns a dump of one tenant, without the lines that differ between any two dumps.
fn dump(rig: &Rig, tenant: &str, options: &[&str]) -> String {
    let schema = format!("toolspool_{tenant}");
    let mut pg_dump = rig.sandbox.program("pg_dump");
    pg_dump
        .args(["--schema", &schema])
        .args(options)
        .arg(rig.database_url());

    let dump = Ran::of(&mut pg_dump).ok().stdout.replace(&schema, "SCHEMA");
    let has_random_key =
        |line: &str| line.starts_with(r"\restrict") || line.starts_with(r"\unrestrict");
    dump.split_inclusive('\n')
        .filter(|line| !has_random_key(line))
        .collect()
}

fn version(rig: &Rig, tenant: &str) -> u64 {
    let sql = format!("SELECT version FROM toolspool_{tenant}.format");
    rig.services().sql(&sql).parse().unwrap()
}

/// Asserts that the old tenant has the version and the tables of one that this build creates.
#[track_caller]
fn assert_is_current(rig: &Rig) {
    rig.run(&["list", "--tenant", "new"]).ok();
    assert!(version(rig, "default") > 1);
    assert_eq!(version(rig, "default"), version(rig, "new"));
    assert_eq!(
        dump(rig, "default", &["--schema-only"]),
        dump(rig, "new", &["--schema-only"])
    );
}

/// Waits until some session holds the lock on `results`, or until one waits for that lock.
fn wait_for_lock_on_results(rig: &Rig, granted: bool) {
    let sql = format!(
        "SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database
         WHERE datname = current_database() AND granted = {granted}
         AND relation = 'toolspool_default.results'::regclass"
    );
    let deadline = Instant::now() + TIMEOUT;
    while rig.services().sql(&sql).is_empty() {
        assert!(Instant::now() < deadline, "no lock has granted = {granted}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn every_original_and_record_reads_back() {
    let rig = old_store();
    let fixture = format_1();
    fixture.assert_originals(&rig);
    fixture.assert_purge_is_remembered(&rig);
    fixture.assert_records(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn conversations_keep_their_prefix() {
    let rig = old_store();
    format_1().assert_prefixes(&rig);
    format_1().assert_old_answer_is_recognised(&rig);
    rig.run(&["verify"]).ok();
}

#[test]
#[ignore = "needs .ci/services"]
fn new_answers_record_what_they_showed() {
    let rig = old_store();
    let open_store = || rig.store(Retention::default());
    format_1().assert_new_answers_have_ranges(&rig, &rig.sandbox, open_store);
}

#[test]
#[ignore = "needs .ci/services"]
fn replicas_that_open_an_old_store_together_give_it_the_tables_of_a_new_one() {
    let rig = old_store();
    assert_eq!(version(&rig, "default"), 1);
    fixture::open_concurrently(&rig);
    assert_is_current(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_migration_that_fails_midway_leaves_the_old_format_whole() {
    let rig = old_store();
    // The migration creates a table of this name after it has altered two others.
    rig.services()
        .sql("CREATE TABLE toolspool_default.answer_texts (obstacle TEXT)");
    let before = dump(&rig, "default", &[]);

    rig.run(&["list"]).fails_with("answer_texts");
    assert_eq!(dump(&rig, "default", &[]), before);

    rig.services()
        .sql("DROP TABLE toolspool_default.answer_texts");
    format_1().assert_originals(&rig);
    assert_is_current(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_migration_that_is_killed_midway_leaves_the_old_format_whole() {
    let rig = old_store();
    let before = dump(&rig, "default", &[]);

    // A reader's lock on `results` makes the migration wait inside its transaction.
    let mut reader = psql(&rig).stdin(Stdio::piped()).spawn().unwrap();
    let statements = "BEGIN; LOCK toolspool_default.results IN ACCESS SHARE MODE;";
    writeln!(reader.stdin.as_mut().unwrap(), "{statements}").unwrap();
    wait_for_lock_on_results(&rig, true);

    let mut migrating = rig.command(&["list"]).spawn().unwrap();
    wait_for_lock_on_results(&rig, false);
    process::kill(&mut migrating);
    assert!(wait::for_exit(&mut reader).success());
    assert_eq!(dump(&rig, "default", &[]), before);

    format_1().assert_originals(&rig);
    assert_is_current(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn an_old_embedded_store_moves_into_a_fleet() {
    let rig = Rig::s3();
    let fixture = Fixture::load("format-1/embedded");
    fixture.copy("store", &rig.sandbox.store());
    fixture::suspend_retention(&rig.sandbox);

    rig.run(&["migrate", "--from", "store"]).ok();
    fixture.assert_originals(&rig);
    fixture.assert_purge_is_remembered(&rig);
    fixture.assert_records(&rig);
    fixture.assert_prefixes(&rig);
    fixture.assert_old_answer_is_recognised(&rig);
}
