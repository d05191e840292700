//! Masking secrets in all that a page quotes.
//!
//! Each byte of a secret becomes a star, so offsets into the original stay valid.

mod patterns;

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use patterns::secrets_in;
use toolspool_records::MAX_LABEL_BYTES;
use toolspool_view::{Source, bytes_of, stored_parts};

const MASK: u8 = b'*';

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

    /// Masks a command line. One that the store has shortened ends in `…`.
    pub fn label(&mut self, label: &str) -> String {
        let was_shortened = label.len() + char::MAX.len_utf8() > MAX_LABEL_BYTES;
        let mut bytes = label.as_bytes().to_vec();
        // The label may end inside the password of a URL.
        if was_shortened {
            bytes.push(b'@');
        }
        self.mask(&mut bytes);

        let mut masked = String::from_utf8_lossy(&bytes[..label.len()]).into_owned();
        if was_shortened {
            masked.push('…');
        }
        masked
    }

    fn mask(&mut self, bytes: &mut [u8]) {
        if !self.is_on {
            return;
        }
        let positions = printed_positions(bytes);
        let printed: Vec<u8> = positions.iter().map(|&position| bytes[position]).collect();

        for secret in secrets_in(&printed) {
            hide(bytes, positions[secret.clone()].iter().copied());
            let fragments = printed[secret].windows(FRAGMENT_BYTES);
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
    fn a_value_whose_name_calls_it_secret_is_masked_in_any_notation() {
        let templates = [
            r#"{"user": "me", "password": "{}", "port": 5432}"#,
            r#"{"accessToken":"{} {}","tokens":12}"#,
            r#"{"body":"{\"client_secret\":\"{}\",\"id\":7}"}"#,
            r#"{"auths":{"host":{"auth":"{}"}}}"#,
            r#"{"name": "DB_PASSWORD", "value": "{}"}"#,
            "- name: API_KEY\n  value: {}\n- name: PORT",
            "db:\n  password: {} {}\n  port: 5432",
            "config.yml:12:  password: {}",
            "connecting host=db password={} sslmode=require",
            "connect(user='me', passwd='{}', port=1)",
            "{:api_key=>\"{}\"}",
            "os.environ['SECRET_KEY'] = '{}'",
            "export DB_PASS=\"{} {}\" && make",
            "Server=db;Uid=me;Pwd={}",
            "//host/:_authToken={}",
            "<password>{}</password>",
            "tool --password {} --verbose",
            "tool --db-password '{} {}' up",
            r#"["tool", "--token", "{}"]"#,
            "mysql -u root -p{} shop",
            "sshpass -p {} ssh -p 22 host",
            "docker login -u me -p {} host",
            "redis-cli -h cache -a {} ping",
            "machine host login me password {}",
            "> Cookie: session={} {}\r\n> Accept: text/html",
            "curl -H 'cookie: session={}' host",
            r#"{"set-cookie": ["id={}"], "age": "3"}"#,
            "X-Auth-Token: {}",
        ];
        for value in ["x7", "p4$s(w0;r&d", VALUE] {
            for template in templates {
                let masked = Masker::new(true).view(&template.replace("{}", value));
                assert_eq!(masked, template.replace("{}", &"*".repeat(value.len())));
            }
        }
    }

    #[test]
    fn what_only_mentions_a_secret_stays() {
        for text in [
            "SyntaxError: Unexpected token: punc",
            "jwt.ExpiredToken: The token has expired",
            "--- PASS: TestLogin (0.01s)",
            "test auth::password::reset ... FAILED",
            "test_reset_password: FAILED",
            "password authentication failed for user me",
            r#"{"input_tokens":12,"password":null},{"token":""}"#,
            "if password == other {",
            "PWD=/home/me",
            "token: ${{ secrets.DEPLOY }}",
            "docker login --password-stdin host",
            "psql --password --host db",
            "mysql -u root -p shop",
        ] {
            assert_eq!(Masker::new(true).view(text), text);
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
        assert!(Masker::new(true).label(&label).ends_with("me:******…"));
    }
}
