//! Reads the errors of every API. Hosts copy one another's shapes and pass one another's errors on,
//! so one reader serves them all.

use toolspool_json::{Document, Json};

use super::{Findings, rejections};
use crate::{Remedy, Verdict};

/// Only this much of a message is read. The cause comes first, and what follows may quote the
/// request.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The error codes of OpenAI, Azure and Qwen for content that a filter objected to. The finish
/// reasons that are refusals count as codes too.
const FILTER_CODES: &[&str] = &[
    "content_policy_violation",
    "image_content_policy_violation",
    "ResponsibleAIPolicyViolation",
    "ContentFiltered",
    "data_inspection_failed",
    "DataInspectionFailed",
];

/// The domains of OpenAI and Azure.
const OPENAI_DOMAINS: &[&str] = &[
    "openai.com",
    "chatgpt.com",
    "azure.com",
    "azure.us",
    "azure.cn",
    "azure-api.net",
];

/// OpenAI's own words for `invalid_prompt`, by which its refusal is known behind a proxy.
const OPENAI_FLAG_WORDINGS: &[&str] = &["your prompt was flagged", "for safety reasons"];

/// What an error says, in whichever shape it came.
#[derive(Default)]
pub(super) struct Report {
    /// The status of the response, or the one that an error inside a stream gives itself.
    pub status: Option<u16>,
    pub codes: Vec<String>,
    /// The start of the message, in lower case.
    pub message: String,
    /// The part of the request that the error is about, if a member names it.
    pub param: String,
    /// Whether OpenRouter's moderation has given reasons.
    is_moderated: bool,
}

impl Report {
    fn of_json(error: Json) -> Self {
        let inner_error = error.get("innererror").or(error.get("inner_error"));
        let codes = [
            error.get("code"),
            inner_error.get("code"),
            error.get("type"),
        ];
        let metadata = error.get("metadata");
        // OpenRouter passes the provider's own error on as text.
        let passed_on = metadata.get("raw").text();
        let message = error.get("message").or(error.get("detail")).or(error);

        let mut report = Self::of_prose(&passed_on);
        if passed_on.is_empty() {
            report.message = start_in_lower_case(&message.text());
        }
        for code in codes.into_iter().filter(|code| code.has_text()) {
            report.codes.push(code.text().into_owned());
        }
        let own_status = u16::try_from(error.get("code").count()).ok();
        report.status = own_status.filter(|status| (400..600).contains(status));
        report.param = error.get("param").text().into_owned();
        report.is_moderated = metadata.get("reasons").items().next().is_some();
        report
    }

    /// Reads text that may quote an error, as JSON or as Python prints a dictionary.
    fn of_prose(text: &str) -> Self {
        let text = text.replace('\'', "\"").replace("\": ", "\":");
        Self {
            status: None,
            codes: quoted_values(&text, "code").collect(),
            param: quoted_values(&text, "param").next().unwrap_or_default(),
            is_moderated: text.contains("\"reasons\":[\""),
            message: start_in_lower_case(&text),
        }
    }
}

impl Findings {
    /// Records the refusal or the rejection in an error object, if it is either.
    pub fn record_error(&mut self, error: Json) {
        if error.is_set() {
            self.record_report(Report::of_json(error));
        }
    }

    /// Records the refusal or the rejection in the body of an error, or in a message that quotes it.
    pub(super) fn record_error_text(&mut self, text: &str) {
        let object = match (text.find('{'), text.rfind('}')) {
            (Some(start), Some(end)) if start < end => &text[start..=end],
            _ => "",
        };
        match Document::strict(object) {
            Some(document) => self.record_error(document.root().get("error").or(document.root())),
            None => self.record_report(Report::of_prose(text)),
        }
    }

    fn record_report(&mut self, mut report: Report) {
        for code in &report.codes {
            if let Some(remedy) = self.remedy_for_code(code, &report.message) {
                self.record_refusal(code, remedy);
            }
        }
        if report.is_moderated {
            self.record_refusal("moderation", Remedy::Withhold);
        }

        report.status = self.error_status.or(report.status);
        if self.verdict.is_none() {
            self.verdict = rejections::find(&report).map(Verdict::Rejected);
        }
    }

    fn remedy_for_code(&self, code: &str, message: &str) -> Option<Remedy> {
        match code {
            "bio_policy" | "cyber_policy" => Some(self.remedy_for(code)),
            "misalignment_policy_violation" => Some(Remedy::PassOn),
            // Other hosts give this code to faults of every kind.
            "invalid_prompt" if self.is_from_openai(message) => Some(Remedy::Withhold),
            _ if FILTER_CODES.contains(&code) => Some(Remedy::Withhold),
            _ => self.remedy_for_reason(code),
        }
    }

    fn is_from_openai(&self, message: &str) -> bool {
        let is_its_domain = |domain: &&str| match self.host.strip_suffix(*domain) {
            Some(subdomain) => subdomain.is_empty() || subdomain.ends_with('.'),
            None => false,
        };
        let is_its_wording = |wording: &&str| message.contains(wording);
        OPENAI_DOMAINS.iter().any(is_its_domain) || OPENAI_FLAG_WORDINGS.iter().any(is_its_wording)
    }
}

fn start_in_lower_case(message: &str) -> String {
    let message = message.trim();
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_lowercase()
}

/// The string after each `"name":` in `text`.
fn quoted_values(text: &str, name: &str) -> impl Iterator<Item = String> {
    let pieces: Vec<&str> = text.split(&format!("\"{name}\":\"")).skip(1).collect();
    let values = pieces.into_iter().filter_map(|rest| rest.split('"').next());
    values.map(String::from)
}
