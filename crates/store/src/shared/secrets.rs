//! Keeping credentials out of messages, which reach logs, clients and models.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

/// A variable whose name has one of these holds a credential.
const SECRET_NAMES: [&str; 3] = ["SECRET", "TOKEN", "KEY"];

/// A shorter one turns up in ordinary words, and the holes that it left would spell it out.
const LEAST_SECRET_BYTES: usize = 4;

/// Those of the object store. PostgreSQL never repeats a password.
#[derive(Clone, Default)]
pub(super) struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        let ours = variables
            .iter()
            .filter(|(name, _)| name.starts_with("AWS_"));
        let secrets = ours.filter_map(|(name, value)| match url::Url::parse(value) {
            _ if SECRET_NAMES.iter().any(|word| name.contains(word)) => Some(value.clone()),
            url => Some(url.ok()?.password()?.to_owned()),
        });
        Self(
            secrets
                .filter(|secret| secret.len() >= LEAST_SECRET_BYTES)
                .collect(),
        )
    }

    /// An error with its causes, on one line.
    pub fn describe(&self, error: &(dyn Error + 'static)) -> String {
        let mut text = String::new();
        for cause in
            std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string)
        {
            if !text.contains(&cause) {
                text.extend([if text.is_empty() { "" } else { ": " }, &cause]);
            }
        }
        // S3 quotes a request that it rejects, session token and all. Its code says enough.
        if let Some((before, body)) = text.split_once('<') {
            let code = body
                .split_once("<Code>")
                .and_then(|(_, rest)| rest.split('<').next());
            text = [before, code.unwrap_or_default()].concat();
        }
        // PostgreSQL quotes rows in the lines after the first.
        let line = text.lines().next().unwrap_or_default().trim_end();
        self.0
            .iter()
            .fold(line.to_owned(), |text, secret| text.replace(secret, "***"))
    }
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
        let secrets = Secrets::of(
            &variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        );
        let said = "hunter2 swordfish 403: <?xml?>\n<Error><Code>Denied</Code><Request>token:abc</Request>";
        assert_eq!(
            secrets.describe(&std::io::Error::other(said)),
            "*** *** 403: Denied"
        );
    }
}
