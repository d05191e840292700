//! Turns a labelled log into what the model learns from.

use std::collections::BTreeMap;
use std::io;

use fastrand::Rng;
use toolspool_view::training::{Features, for_each_line};

use crate::corpus::{Case, matched_text};

/// Unlabelled lines of one log that are sampled: of those that the rules suspect, and of the others.
const SUSPECTS: f32 = 400.0;
const OTHERS: f32 = 120.0;

pub struct Row {
    pub features: Features,
    /// How many lines of the log this one stands for.
    pub weight: f32,
    /// Its share of the evidence.
    pub target: f32,
}

pub type Example = Vec<Row>;

/// The log as it is, and as a tool run on a desk would have printed it: with no colour and no CI runner.
pub fn of(case: &Case, random: &mut Rng) -> io::Result<Vec<Example>> {
    let mut lines: Vec<String> = case
        .log
        .split(|&byte| byte == b'\n')
        .map(toolspool_view::clean)
        .collect();
    for_each_line(&case.log, |line| {
        if line.is_runners {
            lines[line.number as usize - 1].clear();
        }
    })?;
    let bare = lines.join("\n");
    let examples = [
        sample(case, &case.log, random)?,
        sample(case, bare.as_bytes(), random)?,
    ];
    Ok(examples
        .into_iter()
        .filter(|rows| rows.iter().any(|row| row.target > 0.0))
        .collect())
}

/// `log` has the line numbers of the case's own.
fn sample(case: &Case, log: &[u8], random: &mut Rng) -> io::Result<Example> {
    let lines: Vec<&[u8]> = log.split(|&byte| byte == b'\n').collect();
    let mut counts = [0.0f32; 2];
    for_each_line(log, |line| counts[usize::from(line.is_suspect)] += 1.0)?;
    let mut rows = Vec::new();
    let mut labelled: BTreeMap<String, Vec<Features>> = BTreeMap::new();
    for_each_line(log, |line| {
        let number = line.number as usize;
        let text = || matched_text(lines[number - 1]);
        let weight = if line.is_suspect {
            counts[1] / SUSPECTS
        } else {
            counts[0] / OTHERS
        }
        .max(1.0);
        if case.is_labelled(number) {
            text().into_iter().for_each(|text| {
                labelled
                    .entry(text)
                    .or_default()
                    .push(line.features.clone())
            });
        } else if random.f32() * weight < 1.0
            && !text().is_some_and(|text| case.evidence.contains(&text))
        {
            rows.push(Row {
                features: line.features.clone(),
                weight,
                target: 0.0,
            });
        }
    })?;
    let texts = labelled.len();
    for copies in labelled.into_values() {
        let target = 1.0 / (texts * copies.len()) as f32;
        rows.extend(copies.into_iter().map(|features| Row {
            features,
            weight: 1.0,
            target,
        }));
    }
    Ok(rows)
}
