//! Direct access to an embedded ledger, which does not upgrade it.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use toolspool_testkit::Sandbox;

type Rows = Vec<Vec<Value>>;

/// Everything that a ledger holds.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub version: u32,
    /// The statements that define its tables and indexes, without comments or spacing.
    pub schema: Vec<String>,
    /// The rows of each table.
    pub tables: BTreeMap<String, Rows>,
}

pub fn open(sandbox: &Sandbox) -> Connection {
    let ledger = Connection::open(sandbox.store().join("ledger.db")).unwrap();
    // toolspool must find the write-ahead log that the old version left, so closing must not empty it.
    ledger
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    ledger
}

pub fn snapshot(sandbox: &Sandbox) -> Snapshot {
    let ledger = open(sandbox);
    let version = ledger
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .unwrap();
    let sql = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
    let schema = texts(&ledger, sql)
        .iter()
        .map(|statement| without_comments_or_spacing(statement))
        .collect();

    let mut tables = BTreeMap::new();
    for name in texts(
        &ledger,
        "SELECT name FROM sqlite_schema WHERE type = 'table'",
    ) {
        let rows = rows_of(&ledger, &name);
        tables.insert(name, rows);
    }

    Snapshot {
        version,
        schema,
        tables,
    }
}

/// SQLite stores a statement as it was written, and a later release may reword the comments in it.
fn without_comments_or_spacing(statement: &str) -> String {
    let mut code = String::new();
    for line in statement.lines() {
        let before_comment = line.split("--").next().unwrap();
        code.extend(before_comment.split_whitespace());
    }
    code
}

/// Runs a query that has one column of text.
fn texts(ledger: &Connection, sql: &str) -> Vec<String> {
    let mut statement = ledger.prepare(sql).unwrap();
    let texts = statement.query_map([], |row| row.get(0)).unwrap();
    texts.map(Result::unwrap).collect()
}

fn rows_of(ledger: &Connection, table: &str) -> Rows {
    let mut statement = ledger.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let width = statement.column_count();
    let rows = statement
        .query_map([], |row| (0..width).map(|column| row.get(column)).collect())
        .unwrap();
    rows.map(Result::unwrap).collect()
}
