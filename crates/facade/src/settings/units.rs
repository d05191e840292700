//! How values are spelled. The spelling is the same in flags, variables and the settings file.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use toolspool_view::Budget;

/// A number of bytes: `8192`, `8KiB`, `8k` (the same), or `8kB` (8,000).
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

/// A [`Size`] that is large enough for a budget.
#[derive(Clone, Copy, Debug)]
pub struct BudgetSize(pub Budget);

/// One tool's budget. It is `None` for `off`, which exempts the tool from every bound.
#[derive(Clone, Copy, Debug)]
pub struct ToolBudget(pub Option<Budget>);

/// A tool's name and its budget: `TOOL=SIZE` or `TOOL=off`.
#[derive(Clone, Debug)]
pub struct NamedBudget {
    /// The tool's name.
    pub tool: String,
    /// The tool's budget.
    pub budget: ToolBudget,
}

/// A duration: `90s`, `1h30m`, `14 days`, or a bare number of seconds.
#[derive(Clone, Copy, Debug)]
pub struct TimeSpan(pub Duration);

/// Yes or no: `true`, `yes`, `on` or `1`, or their opposites.
#[derive(Clone, Copy, Debug)]
pub struct Switch(pub bool);

/// A program and its arguments: a list, or one string that is split as a shell would split it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ShellWords(pub Vec<String>);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut size = text.trim().replace('_', "");
        // As in `head -c` and `dd`, a lone letter means a power of two. So `1k` is 1,024 bytes,
        // which is the minimum budget; 1,000 bytes would be refused.
        if size.to_ascii_lowercase().ends_with(['k', 'm', 'g', 't']) {
            size.push_str("iB");
        }
        match size.parse::<bytesize::ByteSize>() {
            Ok(size) => Ok(Self(size.as_u64())),
            Err(_) => Err(format!(
                "{text:?} is not a size: write it as 8192, 8k or 8KiB"
            )),
        }
    }
}

impl FromStr for BudgetSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Size(bytes) = text.parse()?;
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        Budget::new(bytes)
            .map(Self)
            .map_err(|error| error.to_string())
    }
}

impl FromStr for ToolBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        let BudgetSize(budget) = text.parse()?;
        Ok(Self(Some(budget)))
    }
}

impl FromStr for NamedBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.rsplit_once('=') {
            Some((tool, budget)) if !tool.is_empty() => Ok(Self {
                tool: tool.trim().to_owned(),
                budget: budget.parse()?,
            }),
            _ => Err("write it as TOOL=SIZE or TOOL=off".into()),
        }
    }
}

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(seconds) = text.trim().parse()
            && let Ok(duration) = Duration::try_from_secs_f64(seconds)
        {
            return Ok(Self(duration));
        }
        humantime::parse_duration(&text.to_ascii_lowercase())
            .map(Self)
            .map_err(|_| format!("{text:?} is not a duration: write it as 500ms, 90s, 5m or 14d"))
    }
}

impl FromStr for Switch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "y" | "yes" | "t" | "true" | "on" | "1" => Ok(Self(true)),
            "n" | "no" | "f" | "false" | "off" | "0" => Ok(Self(false)),
            _ => Err(format!("{text:?} is neither true nor false")),
        }
    }
}

impl TryFrom<toml::Value> for ShellWords {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let words = match value.as_str() {
            Some(line) => shlex::split(line),
            None => value.clone().try_into().ok(),
        };
        match words {
            Some(words) if !words.is_empty() => Ok(Self(words)),
            _ => Err(format!("{value} is not a program with its arguments")),
        }
    }
}

impl FromStr for ShellWords {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::try_from(toml::Value::from(text))
    }
}

/// Parses a value of the settings file as if it were a flag's. A bare number needs no quotes there.
pub(super) fn parse_toml<T: FromStr>(value: &toml::Value) -> Result<T, T::Err> {
    match value.as_str() {
        Some(text) => text.parse(),
        None => value.to_string().parse(),
    }
}

fn deserialize_parsed<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: FromStr<Err: Display>,
    D: Deserializer<'de>,
{
    parse_toml(&toml::Value::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// Lets a spelling be read from the settings file, and be turned into the value that it spells.
macro_rules! spelling_of {
    ($spelling:ty => $value:ty) => {
        impl<'de> Deserialize<'de> for $spelling {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserialize_parsed(deserializer)
            }
        }

        impl From<$spelling> for $value {
            fn from(spelling: $spelling) -> Self {
                spelling.0
            }
        }
    };
}

spelling_of!(Size => u64);
spelling_of!(BudgetSize => Budget);
spelling_of!(ToolBudget => Option<Budget>);
spelling_of!(TimeSpan => Duration);

impl From<ShellWords> for Vec<String> {
    fn from(words: ShellWords) -> Self {
        words.0
    }
}
