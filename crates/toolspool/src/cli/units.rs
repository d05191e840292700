//! Sizes and durations, spelled the same in flags, variables and the settings file.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use toolspool::view::Budget;

/// A number of bytes: `8192`, `8KiB`, `8k` (the same), or `8kB` (8,000).
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

/// A duration: `90s`, `1h30m`, `14 days`, or a bare number of seconds.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // As in `head -c` and `dd`, a lone letter is a power of two. So `1k` is the least budget, not just under it.
        let trimmed = text.trim().replace('_', "");
        let binary = trimmed.to_ascii_lowercase().ends_with(['k', 'm', 'g', 't']);
        let size = if binary { trimmed + "iB" } else { trimmed }.parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.as_u64()))
            .map_err(|_| format!("{text:?} is not a size: write it as 8192, 8k or 8KiB"))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds = text
            .trim()
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let span = seconds.or_else(|| humantime::parse_duration(&text.to_ascii_lowercase()).ok());
        span.map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration: write it as 500ms, 90s, 5m or 14d"))
    }
}

impl Size {
    pub fn budget(self) -> Result<Budget, String> {
        Budget::new(usize::try_from(self.0).unwrap_or(usize::MAX))
            .map_err(|error| error.to_string())
    }
}

pub fn budget(text: &str) -> Result<Budget, String> {
    text.parse::<Size>()?.budget()
}

/// One tool's budget, or nothing for `off`.
#[derive(Clone, Copy)]
pub struct ToolBudget(pub Option<Budget>);

impl FromStr for ToolBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (!text.trim().eq_ignore_ascii_case("off"))
            .then(|| budget(text))
            .transpose()
            .map(Self)
    }
}

/// `TOOL=SIZE` or `TOOL=off`.
pub fn tool_budget(text: &str) -> Result<(String, ToolBudget), String> {
    let named = text.rsplit_once('=').filter(|(tool, _)| !tool.is_empty());
    let (tool, budget) = named.ok_or("write it as TOOL=SIZE or TOOL=off")?;
    Ok((tool.trim().to_owned(), budget.parse()?))
}

/// For `#[serde(default, deserialize_with)]`.
pub fn optional_budget<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Budget>, D::Error> {
    Size::deserialize(deserializer)?
        .budget()
        .map(Some)
        .map_err(de::Error::custom)
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Parsed::deserialize(deserializer).map(|parsed| parsed.0)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Parsed::deserialize(deserializer).map(|parsed| parsed.0)
    }
}

/// A value of the settings file that is spelled as on the command line. A bare number needs no quotes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        value
            .as_str()
            .map_or_else(|| value.to_string().parse(), str::parse)
            .map(Self)
            .map_err(de::Error::custom)
    }
}
