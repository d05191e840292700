//! Translating the ledger's SQL and values for PostgreSQL.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::ledger::value::{Row, Value};

/// A lower-case word after one of these keywords is one of the ledger's tables. The tables of
/// PostgreSQL's catalog are written in upper case, so that they are left alone.
const KEYWORDS_BEFORE_TABLE: [&str; 4] = ["FROM", "JOIN", "INTO", "UPDATE"];

type ConversionError = Box<dyn Error + Send + Sync>;

/// Translates a statement that has `param_count` parameters. Its list, if it has one, becomes one
/// more parameter.
///
/// Every table is qualified with `schema`, so that any connection can serve any tenant.
pub(super) fn statement(sql: &str, schema: &str, param_count: usize) -> String {
    let any_of_list = format!("= ANY(?{})", param_count + 1);
    let sql = sql.replace("IN ({list})", &any_of_list).replace('?', "$");

    let mut qualified = String::with_capacity(2 * sql.len());
    let mut previous_word = "";
    for word in sql.split_whitespace() {
        let is_lower_case = word.starts_with(|letter: char| letter.is_ascii_lowercase());
        if is_lower_case && KEYWORDS_BEFORE_TABLE.contains(&previous_word) {
            qualified.push_str(schema);
            qualified.push('.');
        }
        qualified.push_str(word);
        qualified.push(' ');
        previous_word = word;
    }
    qualified
}

/// Translates a script that creates or alters tables. The result must run inside a transaction.
///
/// Text gets the collation "C", so that ids sort by their bytes whatever the database's locale.
pub(super) fn script(sql: &str, schema: &str) -> String {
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

pub(super) fn read_row(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let mut values = Vec::with_capacity(row.len());
    for column in 0..row.len() {
        values.push(row.try_get(column)?);
    }
    Ok(Row::new(values))
}

/// A parameter of a statement. A list is sent as an array.
#[derive(Debug)]
pub(super) enum Parameter {
    One(Value),
    List(Vec<Value>),
}

impl Parameter {
    /// The type that the server is told. It works out the type of a null by itself.
    pub fn kind(&self) -> Type {
        match self {
            Self::One(Value::Null) => Type::UNKNOWN,
            Self::One(Value::Integer(_)) => Type::INT8,
            Self::One(Value::Text(_)) => Type::TEXT,
            Self::One(Value::Blob(_)) => Type::BYTEA,
            Self::List(values) => match values.first() {
                Some(Value::Integer(_)) => Type::INT8_ARRAY,
                Some(Value::Blob(_)) => Type::BYTEA_ARRAY,
                Some(Value::Text(_) | Value::Null) | None => Type::TEXT_ARRAY,
            },
        }
    }
}

impl ToSql for Parameter {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, ConversionError> {
        match self {
            Self::One(value) => value.to_sql(kind, out),
            Self::List(values) => values.to_sql_checked(kind, out),
        }
    }

    /// The type depends on the variant, so `to_sql` checks it.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, ConversionError> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => escape(text).to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    /// The type depends on the variant, so `to_sql` checks it.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, ConversionError> {
        Ok(match *kind {
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::INT4 => i32::from_sql(kind, raw)?.into(),
            Type::BYTEA => raw.into(),
            _ => unescape(str::from_utf8(raw)?).into(),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, ConversionError> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::INT4 | Type::BYTEA | Type::TEXT)
    }
}

/// PostgreSQL's text cannot hold NUL, but a tool's output can. So NUL is stored as U+0001 and "0",
/// and U+0001 itself as U+0001 and "1". Two escaped texts can still be joined with `||`.
fn escape(text: &str) -> Cow<'_, str> {
    if memchr::memchr2(0, 1, text.as_bytes()).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0"))
}

/// Reverses [`escape`].
fn unescape(text: &str) -> String {
    if memchr::memchr(1, text.as_bytes()).is_none() {
        return text.to_owned();
    }
    text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")
}
