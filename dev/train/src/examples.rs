//! Turns labelled logs into training examples.

use std::collections::BTreeMap;
use std::io;

use fastrand::Rng;
use toolspool_view::training::{Features, for_each_line};

use crate::corpus::{Case, lines, match_text};

/// About this many unlabelled lines are sampled from those of a log that the rules suspect.
const SUSPECT_SAMPLES: f32 = 400.0;

/// About this many unlabelled lines are sampled from the rest of a log.
const OTHER_SAMPLES: f32 = 120.0;

/// One line of a training example.
pub struct Row {
    pub features: Features,
    /// The number of the log's lines that this sampled line represents.
    pub weight: f32,
    /// The line's share of the evidence, which the model should predict.
    pub target: f32,
}

/// All labelled lines of one log, and a sample of its other lines.
pub type Example = Vec<Row>;

/// Returns one list of examples for each case. The sampling is seeded, so the result is repeatable.
pub fn by_case(cases: &[Case]) -> io::Result<Vec<Vec<Example>>> {
    let mut random = Rng::with_seed(0);
    cases
        .iter()
        .map(|case| examples_of(case, &mut random))
        .collect()
}

/// Samples the log as it is, and as a local run would have printed it. An example with no evidence is left out.
fn examples_of(case: &Case, random: &mut Rng) -> io::Result<Vec<Example>> {
    let local_log = as_local_run(&case.log)?;

    let mut examples = Vec::new();
    for log in [&case.log, local_log.as_bytes()] {
        let example = sample(case, log, random)?;
        if example.iter().any(|row| row.target > 0.0) {
            examples.push(example);
        }
    }
    Ok(examples)
}

/// Removes colour, and blanks the lines that the CI runner printed. Every line keeps its number.
fn as_local_run(log: &[u8]) -> io::Result<String> {
    let mut cleaned: Vec<String> = lines(log).map(toolspool_view::clean).collect();
    for_each_line(log, |line| {
        if line.is_runners {
            cleaned[line.number as usize - 1].clear();
        }
    })?;
    Ok(cleaned.join("\n"))
}

/// Makes one example from `log`, whose lines must have the same numbers as those of the case's own log.
fn sample(case: &Case, log: &[u8], random: &mut Rng) -> io::Result<Example> {
    let raw_lines: Vec<&[u8]> = lines(log).collect();
    let weights = SampleWeights::of(log)?;

    let mut rows = Vec::new();
    let mut labelled: BTreeMap<String, Vec<Features>> = BTreeMap::new();
    for_each_line(log, |line| {
        let number = line.number as usize;
        let raw_line = raw_lines[number - 1];

        if case.is_labelled(number) {
            if let Some(text) = match_text(raw_line) {
                let copies = labelled.entry(text).or_default();
                copies.push(line.features.clone());
            }
            return;
        }

        let weight = if line.is_suspect {
            weights.suspect
        } else {
            weights.other
        };
        let is_sampled = random.f32() * weight < 1.0;
        if is_sampled && !repeats_evidence(case, raw_line) {
            rows.push(Row {
                features: line.features.clone(),
                weight,
                target: 0.0,
            });
        }
    })?;

    // Each distinct text gets an equal share of the evidence, which its copies divide among themselves.
    let distinct_texts = labelled.len();
    for copies in labelled.into_values() {
        let target = 1.0 / (distinct_texts * copies.len()) as f32;
        for features in copies {
            rows.push(Row {
                features,
                weight: 1.0,
                target,
            });
        }
    }
    Ok(rows)
}

/// An unlabelled copy of a labelled line explains the failure just as well, so it must not be a negative example.
fn repeats_evidence(case: &Case, line: &[u8]) -> bool {
    match_text(line).is_some_and(|text| case.evidence.contains(&text))
}

/// The number of lines that each sampled line represents. A line is sampled with a probability of one in its weight.
struct SampleWeights {
    suspect: f32,
    other: f32,
}

impl SampleWeights {
    fn of(log: &[u8]) -> io::Result<Self> {
        let mut suspect_lines = 0.0;
        let mut other_lines = 0.0;
        for_each_line(log, |line| {
            if line.is_suspect {
                suspect_lines += 1.0;
            } else {
                other_lines += 1.0;
            }
        })?;
        Ok(Self {
            suspect: f32::max(suspect_lines / SUSPECT_SAMPLES, 1.0),
            other: f32::max(other_lines / OTHER_SAMPLES, 1.0),
        })
    }
}
