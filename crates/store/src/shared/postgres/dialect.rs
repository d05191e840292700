//! The ledger's SQL and values, as PostgreSQL wants them.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::ledger::{Row, Value};

/// A word in lower case after one of these is a table. The catalog's tables are written in upper case.
const BEFORE_A_TABLE: [&str; 4] = ["FROM", "JOIN", "INTO", "UPDATE"];

/// PostgreSQL's text cannot hold NUL, and a tool's can. The escapes survive `||`.
const ESCAPES: [(&str, &str); 2] = [("\u{1}", "\u{1}1"), ("\0", "\u{1}0")];

type Failure = Box<dyn Error + Send + Sync>;

/// Names the schema at each table, so that a connection has no tenant to remember. A list follows the `params` others.
pub(super) fn statement(sql: &str, schema: &str, params: usize) -> String {
    let sql = sql
        .replace("IN ({list})", &format!("= ANY(?{})", params + 1))
        .replace('?', "$");
    let (mut qualified, mut before) = (String::with_capacity(2 * sql.len()), "");
    for word in sql.split_whitespace() {
        if BEFORE_A_TABLE.contains(&before)
            && word.starts_with(|letter: char| letter.is_ascii_lowercase())
        {
            qualified.extend([schema, "."]);
        }
        qualified.extend([word, " "]);
        before = word;
    }
    qualified
}

/// A script that creates tables, for use in a transaction. Ids sort by their bytes, whatever the database's locale.
pub(super) fn tables(sql: &str, schema: &str) -> String {
    let sql = sql
        .replace(
            " INTEGER PRIMARY KEY",
            " BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        )
        .replace(" TEXT", " TEXT COLLATE \"C\"")
        .replace(" BLOB", " BYTEA")
        .replace(" WITHOUT ROWID", "");
    format!("SET LOCAL search_path = {schema}; {sql}")
}

pub(super) fn row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    (0..row.len())
        .map(|column| row.try_get(column))
        .collect::<Result<_, _>>()
        .map(Row::new)
}

#[derive(Debug)]
pub(super) enum Parameter {
    One(Value),
    List(Vec<Value>),
}

impl ToSql for Parameter {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::One(value) => value.to_sql(kind, out),
            Self::List(values) => values.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => replaced(text, ESCAPES.into_iter()).to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::INT4 => i32::from_sql(kind, raw)?.into(),
            Type::BYTEA => raw.into(),
            _ => {
                let unescapes = ESCAPES
                    .into_iter()
                    .rev()
                    .map(|(plain, escaped)| (escaped, plain));
                replaced(str::from_utf8(raw)?, unescapes)
                    .into_owned()
                    .into()
            }
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::INT4 | Type::BYTEA | Type::TEXT)
    }
}

fn replaced(text: &str, pairs: impl Iterator<Item = (&'static str, &'static str)>) -> Cow<'_, str> {
    if memchr::memchr2(0, 1, text.as_bytes()).is_none() {
        return text.into();
    }
    pairs
        .fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
        .into()
}
