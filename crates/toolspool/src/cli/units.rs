//! Sizes and durations, spelled the same in flags, variables and the settings file.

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
        let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let span = seconds.or_else(|| humantime::parse_duration(&text.to_ascii_lowercase()).ok());
        span.map(Self).ok_or_else(|| format!("{text:?} is not a duration: write it as 500ms, 90s, 5m or 14d"))
    }
}

impl Size {
    pub fn budget(self) -> Result<Budget, String> {
        Budget::new(usize::try_from(self.0).unwrap_or(usize::MAX)).map_err(|error| error.to_string())
    }
}

pub fn budget(text: &str) -> Result<Budget, String> {
    text.parse::<Size>()?.budget()
}

/// For `#[serde(default, deserialize_with)]`.
pub fn optional_budget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Budget>, D::Error> {
    Size::deserialize(deserializer)?.budget().map(Some).map_err(de::Error::custom)
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        spelled(deserializer)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        spelled(deserializer)
    }
}

/// A settings file may give a bare number with quotes or without.
fn spelled<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(deserializer: D) -> Result<T, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
    .map_err(de::Error::custom)
}
