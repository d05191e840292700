//! The values that statements take as parameters and return as columns.

use crate::error::{Error, Result};

/// A value of one of the types that both databases have.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

/// Converts each argument to a [`Value`], and makes a slice of them.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::ledger::value::Value::from($value)),*] };
}
pub(crate) use params;

/// A type that can be read from a column.
pub(crate) trait FromValue: Sized {
    /// Returns `None` if the column does not hold this type.
    fn from_value(value: Value) -> Option<Self>;
}

/// The columns of one row, which are taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(columns: Vec<Value>) -> Self {
        Self(columns.into_iter())
    }

    /// The columns that have not been taken yet.
    #[cfg(feature = "shared-store")]
    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }

    /// Takes the next column.
    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_value).ok_or_else(|| {
            let expected = std::any::type_name::<T>();
            Error::Ledger(format!("a column holds no {expected}"))
        })
    }
}

/// Lets a type be a parameter and a column, stored as one variant of [`Value`]. `$store` converts
/// the type to the variant's content, and `$load` tries to convert that back.
macro_rules! stored_as {
    ($type:ty, $variant:ident, $store:expr, $load:expr) => {
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant($store(value))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    Value::$variant(stored) => $load(stored),
                    _ => None,
                }
            }
        }
    };
}

stored_as!(i64, Integer, i64::from, Some);
stored_as!(i32, Integer, i64::from, |stored| i32::try_from(stored).ok());
stored_as!(u32, Integer, i64::from, |stored| u32::try_from(stored).ok());
stored_as!(u64, Integer, u64::cast_signed, |stored| Some(stored as u64));
stored_as!(bool, Integer, i64::from, |stored| Some(stored != 0));
stored_as!(String, Text, String::from, Some);
stored_as!(Vec<u8>, Blob, Vec::from, Some);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Blob(bytes.to_owned())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        match value {
            Some(value) => value.into(),
            None => Self::Null,
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}
