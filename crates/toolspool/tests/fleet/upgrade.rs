//! A shared store that a released toolspool wrote opens, whole, in this one.
//!
//! `tests/upgrade` has the fixtures, and the same tests for an embedded store.

#[path = "../upgrade/fixture.rs"]
mod fixture;

use std::io::Write;
use std::process::{Child, Command, Stdio};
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
    rig.run(&["view", "--tenant", "new"]).ok();
    assert!(version(rig, "default") > 1);
    assert_eq!(version(rig, "default"), version(rig, "new"));
    assert_eq!(
        dump(rig, "default", &["--schema-only"]),
        dump(rig, "new", &["--schema-only"])
    );
}

/// Waits until a query returns a row.
#[track_caller]
fn wait_for_row(rig: &Rig, sql: &str) {
    let deadline = Instant::now() + TIMEOUT;
    while rig.services().sql(sql).is_empty() {
        assert!(Instant::now() < deadline, "no row came from: {sql}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until some session on the rig's database meets a condition on `pg_stat_activity`.
#[track_caller]
fn wait_for_session(rig: &Rig, condition: &str) {
    let sql = format!(
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    );
    wait_for_row(rig, &sql);
}

/// Starts a command that upgrades the store.
fn start_upgrade(rig: &Rig) -> Child {
    let mut list = rig.command(&["list"]);
    list.stdout(Stdio::piped()).stderr(Stdio::piped());
    list.spawn().unwrap()
}

/// Waits until an upgrade has met a lock: it is either waiting for the lock, or has given way.
#[track_caller]
fn wait_for_hindered_upgrade(rig: &Rig) {
    let is_hindered = "application_name = 'toolspool'
        AND (wait_event = 'relation' OR query = 'ROLLBACK')";
    wait_for_session(rig, is_hindered);
}

/// An open transaction in psql, which locks tables as a running replica's turn does.
struct Turn(Child);

impl Turn {
    /// Begins a transaction, and returns when it holds a writer's lock on `table`.
    fn begin(rig: &Rig, table: &str) -> Self {
        let psql = psql(rig).stdin(Stdio::piped()).spawn().unwrap();
        let mut turn = Self(psql);
        // The short timeout makes PostgreSQL pick this transaction as the victim of any deadlock.
        turn.send("BEGIN; SET LOCAL deadlock_timeout = '1ms';");
        turn.lock(table);
        wait_for_session(rig, "state = 'idle in transaction' AND query LIKE 'LOCK %'");
        turn
    }

    fn lock(&mut self, table: &str) {
        self.send(&format!(
            "LOCK toolspool_default.{table} IN ROW EXCLUSIVE MODE;"
        ));
    }

    /// Commits, and asserts that every statement of the transaction succeeded.
    #[track_caller]
    fn commit(mut self) {
        self.send("COMMIT;");
        assert!(wait::for_exit(&mut self.0).success(), "the turn failed");
    }

    fn send(&mut self, sql: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{sql}").unwrap();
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
    // The migration creates a table of this name after it has altered others.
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

    // The migration creates a table after it has altered others, and this trigger pauses it there.
    rig.services().sql(
        "CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(5); END';
         CREATE EVENT TRIGGER pause ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
             EXECUTE FUNCTION pause()",
    );

    let mut upgrade = start_upgrade(&rig);
    wait_for_session(&rig, "wait_event = 'PgSleep'");
    process::kill(&mut upgrade);
    rig.services().sql("DROP EVENT TRIGGER pause");
    assert_eq!(dump(&rig, "default", &[]), before);

    format_1().assert_originals(&rig);
    assert_is_current(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn an_upgrade_gives_way_to_a_turn_whatever_the_order_of_its_locks() {
    for (first, second) in [
        ("results", "replacements"),
        ("replacements", "results"),
        ("answers", "results"),
    ] {
        let rig = old_store();
        let mut turn = Turn::begin(&rig, first);
        let upgrade = start_upgrade(&rig);
        wait_for_hindered_upgrade(&rig);

        turn.lock(second);
        turn.commit();

        Ran::from(wait::for_output(upgrade)).ok();
        assert_is_current(&rig);
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn an_upgrade_gives_way_at_a_lock_that_its_migration_did_not_declare() {
    let rig = old_store();
    // This trigger stands in for a script that uses a table which is missing from its `locks`.
    rig.services().sql(
        "CREATE FUNCTION undeclared() RETURNS event_trigger LANGUAGE plpgsql
             AS 'BEGIN LOCK toolspool_default.batches; END';
         CREATE EVENT TRIGGER undeclared ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
             EXECUTE FUNCTION undeclared()",
    );
    let turn = Turn::begin(&rig, "batches");
    let upgrade = start_upgrade(&rig);

    wait_for_session(
        &rig,
        "application_name = 'toolspool' AND query = 'ROLLBACK'",
    );
    turn.commit();

    Ran::from(wait::for_output(upgrade)).ok();
    assert_is_current(&rig);
}

#[test]
#[ignore = "needs .ci/services"]
fn turns_go_on_while_an_upgrade_waits_for_a_long_transaction() {
    let rig = old_store();
    let long_turn = Turn::begin(&rig, "results");
    let upgrade = start_upgrade(&rig);

    for _ in 0..3 {
        wait_for_session(
            &rig,
            "application_name = 'toolspool' AND wait_event = 'relation'",
        );
        rig.services()
            .sql("SET lock_timeout = '5s'; UPDATE toolspool_default.results SET pinned = pinned");
    }
    assert_eq!(version(&rig, "default"), 1);
    long_turn.commit();

    Ran::from(wait::for_output(upgrade)).ok();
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
