//! Masking tokens of well-known formats, and passwords, in all that a page quotes.
//!
//! Each byte of a secret becomes a star, so offsets into the original stay valid.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use toolspool_records::MAX_LABEL_BYTES;
use toolspool_view::{Source, bytes_of, stored_parts};

const MASK: u8 = b'*';

/// Each pattern has one group, which is the secret. What names the secret's kind stays readable.
const PATTERNS: [&str; 15] = [
    // Tokens that their issuers mark with a prefix.
    r"(?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt)-|xox[abeoprs]-|xapp-|AIza|ya29\.)([\w-]{16,})",
    r"(?:[sr]k_live_|[sr]k_test_|whsec_|dckr_pat_|do[opr]_v1_|pypi-AgE|GOCSPX-)([\w-]{16,})",
    r"(?:npm_|hf_|gsk_|xai-|shp(?:at|ca|ss)_|AGE-SECRET-KEY-)([[:alnum:]]{24,})",
    r"(?:\b|\\[nt])(?:sk-|hvs\.|SG\.)([\w-]{20,}(?:\.[\w-]{20,})?)",
    r"(?:AKIA|ASIA)([A-Z0-9]{16})",
    r"hooks\.slack\.com/services/([\w/]{16,})",
    // A JSON Web Token.
    r"eyJ([\w-]{8,}\.eyJ[\w-]{8,}(?:\.[\w-]+)?)",
    // A private key up to its last line, and one whose end is missing.
    r"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:\s|\\[nr])(?:[^-]|-[^-])*?)-{5,6}END",
    r"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:\s|\\[nr])[[:alnum:]+/=\s\\]*)",
    // Passwords and tokens in URLs. JSON may escape the slashes.
    r#":\\?/\\?/[^\s:/"]*:([^\s/"]+)@"#,
    r#"[?&](?i:password|(?:access_|private_)?token|api_?key|sig|x-amz-signature)=([^\s&"'\\]+)"#,
    // Values that a header, a variable or an option calls secret.
    r#"(?i:authorization["']?: *["']?(?:bearer|basic|token)|x-api-key:) +([\w.~+/=-]{8,})"#,
    r#"(?:SECRET|TOKEN|PASSWORD|(?:API|SECRET|ACCESS)_KEY)=["']?([^\s"'$\\][^\s"'\\]*)"#,
    r#"(?i:secret_?access_?key|session_?token)["']? *[=:] *["']?([\w+/=]{32,})"#,
    r#"(?:--(?:password|token|api-key)=|curl [^\n]*?(?:-u|--user) ["']?[^\s:]+:)["']?([^\s"']+)"#,
];

/// Each pattern searches by itself, because a match of one may span a secret of another.
static SECRETS: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| {
    PATTERNS.map(|pattern| {
        let regex = RegexBuilder::new(pattern).unicode(false).build();
        regex.expect("the patterns are valid")
    })
});

/// This much is read on each side of a range, so that a secret which crosses its edge is recognised.
/// The longest secret is a private key.
const MARGIN_BYTES: u64 = 8 << 10;

/// A view may hold a part of a secret without the start by which it is recognised. So this many
/// bytes in a row from a secret of the original are masked in its views too.
const FRAGMENT_BYTES: usize = 12;

/// Masks the secrets of one result.
pub(crate) struct Masker {
    is_on: bool,
    /// The fragments of the secrets that have been read so far.
    fragments: HashSet<[u8; FRAGMENT_BYTES]>,
}

impl Masker {
    /// A masker that is not on leaves all text as it is.
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            fragments: HashSet::new(),
        }
    }

    /// Reads a range of an original, which must be clear of the gap.
    pub fn read(&mut self, source: &dyn Source, range: Range<u64>) -> io::Result<Vec<u8>> {
        let wide_start = range.start.saturating_sub(MARGIN_BYTES);
        let wide_end = source.len().min(range.end + MARGIN_BYTES);
        let [before_gap, after_gap] = stored_parts(source, wide_start..wide_end);
        let wide = if range.end <= before_gap.end {
            before_gap
        } else {
            after_gap
        };

        let mut bytes = bytes_of(source, wide.clone())?;
        self.mask(&mut bytes);
        bytes.truncate((range.end - wide.start) as usize);
        Ok(bytes.split_off((range.start - wide.start) as usize))
    }

    /// Masks a view of the original. Call this after the ranges that it shows have been read.
    pub fn view(&mut self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        for (start, fragment) in text.as_bytes().windows(FRAGMENT_BYTES).enumerate() {
            if self.fragments.contains(fragment) {
                hide(&mut bytes, start..start + FRAGMENT_BYTES);
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Masks a command line.
    pub fn label(&mut self, label: &str) -> String {
        let mut bytes = label.as_bytes().to_vec();
        // A label that was shortened may end inside the password of a URL.
        if label.len() + char::MAX.len_utf8() > MAX_LABEL_BYTES {
            bytes.push(b'@');
        }
        self.mask(&mut bytes);
        String::from_utf8_lossy(&bytes[..label.len()]).into_owned()
    }

    fn mask(&mut self, bytes: &mut [u8]) {
        if !self.is_on {
            return;
        }
        let positions = printed_positions(bytes);
        let printed: Vec<u8> = positions.iter().map(|&position| bytes[position]).collect();

        let matches = SECRETS
            .iter()
            .flat_map(|regex| regex.captures_iter(&printed));
        for secret in matches.filter_map(|groups| groups.get(1)) {
            hide(bytes, positions[secret.range()].iter().copied());
            let fragments = secret.as_bytes().windows(FRAGMENT_BYTES);
            self.fragments
                .extend(fragments.filter_map(<[u8]>::first_chunk));
        }
    }
}

/// Masks the bytes at `positions`. Line ends stay, so that lines keep their numbers.
fn hide(bytes: &mut [u8], positions: impl Iterator<Item = usize>) {
    for position in positions {
        if !bytes[position].is_ascii_whitespace() {
            bytes[position] = MASK;
        }
    }
}

/// Returns the positions of all bytes but those that can stand inside a secret without being part
/// of it: the colour codes of `grep`, and the zeros of UTF-16.
fn printed_positions(bytes: &[u8]) -> Vec<usize> {
    let mut positions = Vec::with_capacity(bytes.len());
    let mut position = 0;
    while position < bytes.len() {
        match &bytes[position..] {
            [0, ..] => position += 1,
            [0x1b, b'[', rest @ ..] => {
                let parameters = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'?'));
                position += "\x1b[m".len() + parameters.count();
            }
            _ => {
                positions.push(position);
                position += 1;
            }
        }
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "Q7R2M9X4K1B8Z5N3W6T0J2H4V8C1D9F3";

    #[test]
    fn each_kind_of_secret_is_masked_and_its_surroundings_stay() {
        let templates = [
            "token ghp_{} ok",
            "key: sk-{}",
            r#"{"log":"key\nsk-{}"}"#,
            "\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{}",
            "hf_{}",
            "postgres://app:{}@db:5432/shop",
            "redis://:{}@cache",
            r#""https:\/\/ci:{}@host""#,
            "https://host/file?sig={}&page=2",
            "-H 'Authorization: Bearer {}'",
            "PGPASSWORD={} psql",
            "aws_secret_access_key = {}",
            "curl -s -u admin:{} host",
            "curl -H 'Key: ghp_{}' https://ci:{}@host -u admin:{}",
            "-----BEGIN RSA PRIVATE KEY-----\n{}\n{}\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\n{}\n",
        ];
        for template in templates {
            let masked = Masker::new(true).view(&template.replace("{}", VALUE));
            assert_eq!(masked, template.replace("{}", &"*".repeat(VALUE.len())));
        }
    }

    #[test]
    fn ordinary_text_stays() {
        let text = "task-runner-for-the-nightly-build http://host:8080/a@b git@host:a/b.git \
            npm_config_user_agent_of_this_run TOKEN=$TOKEN let token = next(); \
            {\"url\":\"http://host:80\",\"mail\":\"a@b\"} \"-----BEGIN PRIVATE KEY-----\" found";
        assert_eq!(Masker::new(true).view(text), text);
    }

    #[test]
    fn any_part_of_a_secret_is_masked_in_the_original_and_in_its_view() {
        let original = format!("ghp_{VALUE}").into_bytes();
        let mut masker = Masker::new(true);
        assert_eq!(masker.read(&original, 10..14).unwrap(), b"****");
        assert_eq!(masker.view(&VALUE[12..]), "*".repeat(20));
    }

    #[test]
    fn a_password_is_masked_where_a_label_was_shortened() {
        let label = format!("{:>MAX_LABEL_BYTES$}", "https://me:hunter");
        assert!(Masker::new(true).label(&label).ends_with("me:******"));
    }
}
