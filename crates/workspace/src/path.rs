//! Paths inside a mount, and how they are spelled in text.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What every Unix file system takes.
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4095;

pub(crate) const LEAVES_MOUNT: &str = "it leads out of its mount";

/// Names joined by `/`. None is empty, `.` or `..`, so the path cannot leave its mount by spelling alone. The empty
/// path is the mount itself.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RelPath(Vec<u8>);

impl RelPath {
    /// Reads what [`fmt::Display`] wrote, or what a person typed.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let bytes = unescape(text.as_bytes());
        if bytes.len() > MAX_PATH_BYTES {
            return Err("a path has at most 4,095 bytes");
        }
        let mut path = Self::default();
        for name in bytes.split(|&byte| byte == b'/') {
            path = match name {
                b"" | b"." => path,
                b".." => path.parent().ok_or(LEAVES_MOUNT)?,
                _ if name.contains(&0) => return Err("a name cannot hold a NUL"),
                _ if name.len() > MAX_NAME_BYTES => return Err("a name has at most 255 bytes"),
                _ => path.join(name),
            };
        }
        Ok(path)
    }

    /// A path that was one before it became bytes.
    pub fn known(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.0.is_empty() {
            name.to_owned()
        } else {
            [&self.0[..], b"/", name].concat()
        })
    }

    pub fn parent(&self) -> Option<Self> {
        (!self.0.is_empty())
            .then(|| Self::known(&self.0[..memchr::memrchr(b'/', &self.0).unwrap_or(0)]))
    }

    /// From the parent up to the mount itself.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or(b".")
    }

    /// Whether `path` is this one or below it.
    pub fn holds(&self, path: &[u8]) -> bool {
        self.0.is_empty()
            || path
                .strip_prefix(&self.0[..])
                .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// Whether one of `paths` holds this one.
    pub fn is_within(&self, paths: &BTreeSet<&Self>) -> bool {
        !paths.is_empty()
            && (paths.contains(self) || self.ancestors().any(|above| paths.contains(&above)))
    }

    /// Some file systems ignore letter case.
    pub fn is_in_git(&self) -> bool {
        self.names().any(|name| name.eq_ignore_ascii_case(b".git"))
    }
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Deref for RelPath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// Bytes that are not UTF-8 and control characters are written `\xNN`, and so is a backslash that would read as the
/// start of one. So a name never makes a line of its own, and each name has one spelling that leads back to it.
impl fmt::Display for RelPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for (at, character) in chunk.valid().char_indices() {
                if character.is_ascii_control()
                    || escaped(&chunk.valid().as_bytes()[at..]).is_some()
                {
                    write!(out, "\\x{:02x}", u32::from(character))?;
                } else {
                    out.write_char(character)?;
                }
            }
            chunk
                .invalid()
                .iter()
                .try_for_each(|byte| write!(out, "\\x{byte:02x}"))?;
        }
        Ok(())
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The byte that an escape at the start of `text` stands for.
fn escaped(text: &[u8]) -> Option<u8> {
    let [b'\\', b'x', high, low, ..] = *text else {
        return None;
    };
    let byte = (char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8;
    (byte == b'\\' || !(b' '..=b'~').contains(&byte)).then_some(byte)
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, length) = escaped(text).map_or((first, 1), |byte| (byte, r"\xNN".len()));
        bytes.push(byte);
        text = &text[length..];
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spelling_cannot_leave_the_mount() {
        assert_eq!(RelPath::parse("./a//b/../c/").unwrap().to_string(), "a/c");
        assert_eq!(RelPath::parse("a/../..").unwrap_err(), LEAVES_MOUNT);
        assert_eq!(&*RelPath::parse(r"\x2e\x2e").unwrap(), br"\x2e\x2e");
        assert!(RelPath::parse(r"a\x00").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]
        #[test]
        fn every_name_leads_back_to_itself(name in prop::collection::vec(prop::sample::select(&b"\\\\xx5cf0\n\xff\xc3\xa9"[..]), 1..12)) {
            let path = RelPath::known(name);
            prop_assert!(!path.to_string().contains('\n'));
            prop_assert_eq!(RelPath::parse(&path.to_string()), Ok(path));
        }
    }
}
