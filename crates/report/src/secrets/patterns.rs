//! Finding secrets in a text, by their format or by the name that they are given.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Match, Regex, RegexBuilder};

/// Each pattern has one group, which is the secret. What names the secret's kind stays readable.
const FORMATS: [&str; 14] = [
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
    // Passwords and signatures in URLs. JSON may escape the slashes.
    r#":\\?/\\?/[^\s:/"]*:([^\s/"]+)@"#,
    r#"[?&](?i:sig|signature|x-amz-signature)=([^\s&"'\\]+)"#,
    // Credentials in HTTP headers.
    r#"(?i:authorization)[\\"']*[:=] *[\\"'\[]*(?:[[:alpha:]]+ +)?([\w.~+/=-]{8,})"#,
    r"Bearer +([\w.~+/=-]{16,})",
    r#"(?i:cookie)[\\"']*:? *[\\"'\[]*[\w.-]+=((?:[^\r\n"'\\=]|=(?:"[^\s",]+")?)+)"#,
];

/// A name that ends like this holds a secret. `tokens` is a count, and `PWD` is a directory.
const NAME: &str = concat!(
    "(?i:password|passwd|passphrase|secret|token|[_;]pwd|_auth|\"auth",
    "|(?:api|secret|access|private|account|signing|encryption|master)[_-]?key(?:_base)?",
    "|[_-]pass)",
);

/// Each of these is followed by the value of a secret. `NAME` stands for [`NAME`].
const INTRODUCTIONS: [&str; 8] = [
    // A setting, a variable, a member or a header, in any of the usual languages.
    r#"NAME[\\"'\]]*[ \t]*(?:=>|:=|[:=])[ \t]*"#,
    // A variable in the settings of a container.
    r#"NAME["']?,?\s*["']?(?i:value)["']?: *"#,
    // An option, on a command line or in a list of arguments.
    r#"--[\w-]*NAME(?: +|["'], *)"#,
    // Programs whose options for a password do not say so.
    r"\b(?:mysql|mariadb)[\w-]*(?: [^\n|;]*?)? -p",
    r"\b(?:sshpass|(?:docker|podman|registry) login)(?: [^\n|;]*?)?? -p *",
    r"\bredis-cli(?: [^\n|;]*?)? -a +",
    r#"\bcurl [^\n]*?(?:-u|--user)[ =]["']?[^\s:]+:"#,
    // An entry of `.netrc`.
    r"\blogin +\S+\s+password +",
];

/// A value in escaped, double or single quotes, or else one word. A closing quote is not needed,
/// because the text may have been cut before it.
const VALUE: &str = concat!(
    r#"(?:\\+"([^\s"\\](?:[^\n"\\]|\\+[^\n"\\])*)"#,
    r#"|"((?:[^\s"\\]|\\.)(?:[^\n"\\]|\\.)*)"#,
    r"|'([^\s'][^\n']*)",
    r#"|([^\s"'\\:=](?:[^\s"'\\]|\\[^\snrt"'\\])*))"#,
);

/// These patterns have their own kind of value.
const OTHER_VALUES: [&str; 2] = [
    // In YAML and in a settings file, a value without quotes runs to the end of its line.
    r#"(?m:^)[\s\d>+-]*[\w.-]*NAME(?::| =) +([^\s"'][^\r\n]*)"#,
    // An element of XML.
    r"<[\w:.-]*NAME>([^<\n]+)</",
];

/// What follows a secret's name without being a secret: an empty value, a test's outcome, a
/// reference to a variable, a call, or another option.
const NO_SECRET: &str = concat!(
    r"^(?:(?i:null|nil|none|true|false|undefined|ok|passed|failed)",
    r"|\$\{?[A-Z_]+|\$(?:\(|\{\{).*|[a-z_.]+\(.*\)|--[a-z-]+|[|>\[{(])?[,;)\]}\[{]*$",
);

/// Text that ends like this starts the message of an error, which the report must not hide.
const ERROR_NAME: &str =
    r"(?i:expected token|(?:invalid|expired|missing|bad)_?(?:token|password|secret)): +$";

/// Each pattern searches by itself, because a match of one may span a secret of another.
struct Patterns {
    formats: Vec<Regex>,
    named: Vec<Regex>,
    no_secret: Regex,
    error_name: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let introduced = INTRODUCTIONS.map(|introduction| format!("{introduction}{VALUE}"));
    let mut named = Vec::new();
    for pattern in introduced.iter().map(String::as_str).chain(OTHER_VALUES) {
        named.push(compile(&pattern.replace("NAME", NAME)));
    }
    Patterns {
        formats: FORMATS.map(compile).into(),
        named,
        no_secret: compile(NO_SECRET),
        error_name: compile(ERROR_NAME),
    }
});

fn compile(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern).unicode(false).build();
    regex.expect("the patterns are valid")
}

/// Returns where the secrets of `text` are. They are in no order, and may overlap.
pub(super) fn secrets_in(text: &[u8]) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for format in &PATTERNS.formats {
        secrets.extend(format.captures_iter(text).filter_map(value_of));
    }
    for named in &PATTERNS.named {
        for value in named.captures_iter(text).filter_map(value_of) {
            let is_message = PATTERNS.error_name.is_match(&text[..value.start()]);
            if !is_message && !PATTERNS.no_secret.is_match(value.as_bytes()) {
                secrets.push(value);
            }
        }
    }
    secrets.iter().map(Match::range).collect()
}

/// Returns the one group that took part in a match.
fn value_of(groups: Captures<'_>) -> Option<Match<'_>> {
    groups.iter().skip(1).flatten().next()
}
