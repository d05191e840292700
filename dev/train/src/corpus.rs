//! Labelled logs, and the measure of a view against the labels.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;

/// A labelled line is matched by this many characters at most, and does not count with fewer than the least.
const LONGEST_MATCH: usize = 160;
const SHORTEST_MATCH: usize = 4;

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[()][0-9A-B]|\x1b[=>78]"));
static TIMESTAMP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// One row of `labels.jsonl`.
#[derive(Deserialize)]
struct Label {
    id: String,
    project: String,
    lines: Vec<(usize, usize)>,
}

pub struct Case {
    pub set: String,
    pub id: String,
    pub project: String,
    pub log: Vec<u8>,
    /// The distinct texts of the lines that explain the failure.
    pub evidence: BTreeSet<String>,
    ranges: Vec<(usize, usize)>,
}

impl Case {
    pub fn is_labelled(&self, line: usize) -> bool {
        self.ranges
            .iter()
            .any(|&(first, last)| (first..=last).contains(&line))
    }

    /// The share of the evidence that appears in `view`.
    pub fn recall(&self, view: &[u8]) -> f64 {
        let shown: String =
            visible(&ESCAPE.replace_all(&String::from_utf8_lossy(view), "")).collect();
        self.evidence
            .iter()
            .filter(|text| shown.contains(*text))
            .count() as f64
            / self.evidence.len() as f64
    }
}

/// Reads every set under `folder`: a folder with `labels.jsonl` and one `<id>.log` for each of its rows.
pub fn load(folder: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for set in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let set = set?;
        let labels = set.path().join("labels.jsonl");
        if !labels.exists() {
            continue;
        }
        for label in serde_json::Deserializer::from_slice(&fs::read(&labels)?).into_iter() {
            let Label { id, project, lines } =
                label.with_context(|| format!("cannot read {}", labels.display()))?;
            let path = set.path().join(format!("{id}.log"));
            let log = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let set = set.file_name().to_string_lossy().into_owned();
            let mut case = Case {
                set,
                id,
                project,
                log,
                evidence: BTreeSet::new(),
                ranges: lines,
            };
            let labelled = (1..)
                .zip(case.log.split(|&byte| byte == b'\n'))
                .filter(|(line, _)| case.is_labelled(*line));
            case.evidence = labelled
                .filter_map(|(_, line)| matched_text(line))
                .collect();
            cases.extend(Some(case).filter(|case| !case.evidence.is_empty()));
        }
    }
    ensure!(
        !cases.is_empty(),
        "no folder in {} has a labels.jsonl with labelled logs",
        folder.display()
    );
    cases.sort_by(|one, other| (&one.set, &one.id).cmp(&(&other.set, &other.id)));
    Ok(cases)
}

/// A line as it is looked for in a view: its last frame, without colour, a leading timestamp or white space.
pub fn matched_text(line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let plain = ESCAPE.replace_all(&line, "");
    let frame = plain.rsplit('\r').find(|frame| !frame.trim().is_empty())?;
    let text: String = visible(&TIMESTAMP.replace(frame, ""))
        .take(LONGEST_MATCH)
        .collect();
    let has_word = text.contains(|character: char| character.is_alphanumeric() || character == '_');
    (has_word && text.chars().count() >= SHORTEST_MATCH).then_some(text)
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|&character| {
        !(character.is_whitespace() || character.is_ascii_control() || character == '\u{fffd}')
    })
}
