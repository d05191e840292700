//! Loads labelled logs, and scores a view against the labels.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;

/// Only this many characters of a labelled line are looked for in a view.
const MAX_MATCH_CHARS: usize = 160;

/// A labelled line with fewer characters than this is ignored, because it would match by chance.
const MIN_MATCH_CHARS: usize = 4;

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[()][0-9A-B]|\x1b[=>78]"));

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| regex(r"^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// One row of `labels.jsonl`.
#[derive(Deserialize)]
struct Label {
    id: String,
    project: String,
    lines: Vec<(usize, usize)>,
}

/// One log and its labels.
pub struct Case {
    /// The name of the folder that holds the log.
    pub set: String,
    pub id: String,
    pub project: String,
    pub log: Vec<u8>,
    /// The distinct texts of the lines that explain the failure, as [`match_text`] gives them.
    pub evidence: BTreeSet<String>,
    /// The first and the last line of each labelled range, counted from 1.
    ranges: Vec<(usize, usize)>,
}

impl Case {
    fn new(set: &str, label: Label, log: Vec<u8>) -> Self {
        let mut case = Self {
            set: set.to_owned(),
            id: label.id,
            project: label.project,
            log,
            evidence: BTreeSet::new(),
            ranges: label.lines,
        };
        for (number, line) in (1..).zip(lines(&case.log)) {
            if case.is_labelled(number)
                && let Some(text) = match_text(line)
            {
                case.evidence.insert(text);
            }
        }
        case
    }

    pub fn is_labelled(&self, line_number: usize) -> bool {
        self.ranges
            .iter()
            .any(|&(first, last)| (first..=last).contains(&line_number))
    }

    /// Returns the share of the evidence that appears in `view`.
    pub fn recall(&self, view: &[u8]) -> f64 {
        let view = String::from_utf8_lossy(view);
        let without_escapes = ESCAPE.replace_all(&view, "");
        let shown: String = visible_chars(&without_escapes).collect();

        let found = self.evidence.iter().filter(|text| shown.contains(*text));
        found.count() as f64 / self.evidence.len() as f64
    }
}

/// Reads every set under `corpus`. A set is a folder with a `labels.jsonl`, and an `<id>.log` for each of its rows.
pub fn load(corpus: &Path) -> Result<Vec<Case>> {
    let entries =
        fs::read_dir(corpus).with_context(|| format!("cannot list {}", corpus.display()))?;

    let mut cases = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        cases.extend(load_set(&name.to_string_lossy(), &entry.path())?);
    }
    ensure!(
        !cases.is_empty(),
        "no folder in {} has a labels.jsonl with labelled logs",
        corpus.display()
    );

    // The order of a directory's entries varies, and training must be repeatable.
    cases.sort_by(|one, other| (&one.set, &one.id).cmp(&(&other.set, &other.id)));
    Ok(cases)
}

/// Returns the logs in one folder that have evidence. A folder without labels has none.
fn load_set(name: &str, folder: &Path) -> Result<Vec<Case>> {
    let labels_path = folder.join("labels.jsonl");
    if !labels_path.exists() {
        return Ok(Vec::new());
    }
    let labels = fs::read(&labels_path)?;

    let mut cases = Vec::new();
    for label in serde_json::Deserializer::from_slice(&labels).into_iter::<Label>() {
        let label = label.with_context(|| format!("cannot read {}", labels_path.display()))?;
        let path = folder.join(format!("{}.log", label.id));
        let log = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;

        let case = Case::new(name, label, log);
        if !case.evidence.is_empty() {
            cases.push(case);
        }
    }
    Ok(cases)
}

pub fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split(|&byte| byte == b'\n')
}

/// Returns the text by which a line is looked for in a view, or `None` if the line is too short or has no word.
///
/// If carriage returns redraw the line, only its last frame counts. Colour, a leading timestamp and white space are
/// removed.
pub fn match_text(line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let without_escapes = ESCAPE.replace_all(&line, "");
    let last_frame = without_escapes
        .rsplit('\r')
        .find(|frame| !frame.trim().is_empty())?;
    let without_timestamp = TIMESTAMP.replace(last_frame, "");
    let text: String = visible_chars(&without_timestamp)
        .take(MAX_MATCH_CHARS)
        .collect();

    let has_word = text.contains(|character: char| character.is_alphanumeric() || character == '_');
    if !has_word || text.chars().count() < MIN_MATCH_CHARS {
        return None;
    }
    Some(text)
}

fn visible_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|&character| {
        !character.is_whitespace()
            && !character.is_ascii_control()
            && character != char::REPLACEMENT_CHARACTER
    })
}
