//! Parameters and columns.

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::ledger::Value::from($value)),*] };
}
pub(crate) use params;

pub(crate) trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

/// The columns of one row, taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(columns: Vec<Value>) -> Self {
        Self(columns.into_iter())
    }

    #[cfg(feature = "shared-store")]
    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let malformed =
            || Error::Ledger(format!("a column holds no {}", std::any::type_name::<T>()));
        self.0.next().and_then(T::from_value).ok_or_else(malformed)
    }
}

/// Lets a type be a parameter and a column, stored as one variant of [`Value`].
macro_rules! stored_as {
    ($type:ty, $variant:ident, $store:expr, $load:expr) => {
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant($store(value))
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(stored) = value {
                    $load(stored)
                } else {
                    None
                }
            }
        }
    };
}

stored_as!(i64, Integer, i64::from, Some);
stored_as!(i32, Integer, i64::from, |stored| i32::try_from(stored).ok());
stored_as!(u32, Integer, i64::from, |stored| u32::try_from(stored).ok());
stored_as!(u64, Integer, u64::cast_signed, |stored: i64| Some(
    stored.cast_unsigned()
));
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
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null {
            Some(None)
        } else {
            T::from_value(value).map(Some)
        }
    }
}
