//! Keeping credentials out of error messages, which reach logs, clients and models.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use url::Url;

/// A variable whose name contains one of these words holds a credential.
const SECRET_WORDS: [&str; 3] = ["SECRET", "TOKEN", "KEY"];

/// A shorter secret is not masked. It would occur inside ordinary words, and a reader could work
/// it out from the letters that were missing.
const MIN_SECRET_BYTES: usize = 4;

/// The credentials of the object store. PostgreSQL's are not here, since its errors never repeat
/// a password.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<[String]>);

impl Secrets {
    /// Finds the credentials in the `AWS_*` variables.
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        let secrets = variables
            .iter()
            .filter_map(|(name, value)| secret_in(name, value))
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        Self(secrets.collect())
    }

    /// Describes an error and its causes on one line, with every credential masked.
    pub fn describe(&self, error: &(dyn Error + 'static)) -> String {
        let text = without_xml_body(join_causes(error));
        // PostgreSQL quotes the contents of rows in the lines after the first.
        let first_line = text.lines().next().unwrap_or_default();

        let mut masked = first_line.trim_end().to_owned();
        for secret in self.0.iter() {
            masked = masked.replace(secret, "***");
        }
        masked
    }
}

/// The credential in a variable: its whole value, or the password in its URL.
fn secret_in(name: &str, value: &str) -> Option<String> {
    if !name.starts_with("AWS_") {
        return None;
    }
    if SECRET_WORDS.iter().any(|word| name.contains(word)) {
        return Some(value.to_owned());
    }
    let url = Url::parse(value).ok()?;
    url.password().map(str::to_owned)
}

/// The messages of an error and its causes. A cause that is already quoted is not repeated.
fn join_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let message = cause.to_string();
        if !text.contains(&message) {
            if !text.is_empty() {
                text.push_str(": ");
            }
            text.push_str(&message);
        }
        next = cause.source();
    }
    text
}

/// Replaces the XML body of an S3 error with its error code. The body quotes the rejected request,
/// including its session token.
fn without_xml_body(text: String) -> String {
    let Some((before, body)) = text.split_once('<') else {
        return text;
    };
    let code = match body.split_once("<Code>") {
        Some((_, rest)) => rest.split('<').next().unwrap_or_default(),
        None => "",
    };
    format!("{before}{code}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_its_cause_and_no_credential() {
        let variables = [
            ("AWS_SECRET_ACCESS_KEY", "hunter2"),
            ("AWS_ENDPOINT", "http://me:swordfish@s3.test"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let secrets = Secrets::of(&BTreeMap::from(variables));

        let message = "hunter2 swordfish 403: <?xml?>\n\
            <Error><Code>Denied</Code><Request>token:abc</Request>";
        let error = std::io::Error::other(message);
        assert_eq!(secrets.describe(&error), "*** *** 403: Denied");
    }
}
