//! Measures how much of the labelled evidence a view shows, by cross-validation over projects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use toolspool_view::Budget;
use toolspool_view::training::{Model, render_with};

use crate::corpus::Case;
use crate::examples::{self, Example};
use crate::fit::fit;
use crate::route;

const BUDGETS: [usize; 3] = [4096, 8192, 24576];

/// The receipt line of `toolspool view` takes this much of the budget.
pub const RECEIPT_BYTES: usize = 130;

const FOLDS: usize = 8;

/// A way to cut a log down to a budget. The first two are the baselines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    StartAndEnd,
    Tail,
    View,
}

impl Method {
    const ALL: [Self; 3] = [Self::StartAndEnd, Self::Tail, Self::View];

    fn name(self) -> &'static str {
        match self {
            Self::StartAndEnd => "start and end",
            Self::Tail => "tail",
            Self::View => "view",
        }
    }

    /// Cuts a log that is longer than the budget, and scores the result.
    fn score<'a>(self, case: &'a Case, budget: usize, model: &Model) -> Result<Score<'a>> {
        let log = &case.log;
        let shown = match self {
            Self::StartAndEnd => {
                let start = &log[..budget * 2 / 3];
                let end = &log[log.len() - budget / 3..];
                [start, end].concat()
            }
            Self::Tail => log[log.len() - budget..].to_vec(),
            Self::View => {
                let budget = Budget::new(budget)?.less(RECEIPT_BYTES, 1);
                render_with(log, budget, &route(), model)?.text.into_bytes()
            }
        };

        let mut bytes = shown.len();
        if self == Self::View {
            bytes += RECEIPT_BYTES;
        }
        Ok(Score {
            id: &case.id,
            recall: case.recall(&shown),
            bytes,
        })
    }
}

/// Identifies one row of the printed table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    set: &'a str,
    budget: usize,
    method: Method,
}

/// How one method did on one log.
struct Score<'a> {
    id: &'a str,
    recall: f64,
    bytes: usize,
}

type Table<'a> = BTreeMap<Group<'a>, Vec<Score<'a>>>;

/// Views every log with weights that were trained without its project, and prints a table of the results. Under each
/// row for views it names the `worst` logs with the lowest recall.
pub fn evaluate(cases: &[Case], worst: usize) -> Result<()> {
    let table = cross_validate(cases)?;

    println!("set         budget  method         logs  recall  blind  mean bytes");
    for (group, mut scores) in table {
        print_row(&group, &scores);
        if group.method == Method::View {
            scores.sort_by(|one, other| one.recall.total_cmp(&other.recall));
            for score in scores.iter().take(worst) {
                println!("    {:.2} {}", score.recall, score.id);
            }
        }
    }
    Ok(())
}

fn cross_validate(cases: &[Case]) -> Result<Table<'_>> {
    let projects: BTreeSet<&str> = cases.iter().map(|case| case.project.as_str()).collect();
    ensure!(
        projects.len() > 1,
        "cross-validation needs the logs of two projects at least"
    );
    let fold_by_project: BTreeMap<&str, usize> = projects
        .into_iter()
        .enumerate()
        .map(|(index, project)| (project, index % FOLDS))
        .collect();
    let examples_by_case = examples::by_case(cases)?;

    let mut table = Table::new();
    for fold in 0..FOLDS.min(fold_by_project.len()) {
        let mut held_out: Vec<&Case> = Vec::new();
        let mut training: Vec<&Example> = Vec::new();
        for (case, examples) in cases.iter().zip(&examples_by_case) {
            if fold_by_project[case.project.as_str()] == fold {
                held_out.push(case);
            } else {
                training.extend(examples);
            }
        }

        let model = fit(&training);
        for case in held_out {
            add_scores(&mut table, case, &model)?;
        }
    }
    Ok(table)
}

/// Scores every method at every budget that the log exceeds.
fn add_scores<'a>(table: &mut Table<'a>, case: &'a Case, model: &Model) -> Result<()> {
    for budget in BUDGETS {
        if case.log.len() <= budget {
            continue;
        }
        for method in Method::ALL {
            let group = Group {
                set: &case.set,
                budget,
                method,
            };
            let score = method.score(case, budget, model)?;
            table.entry(group).or_default().push(score);
        }
    }
    Ok(())
}

fn print_row(group: &Group, scores: &[Score]) {
    let logs = scores.len();
    let total_recall: f64 = scores.iter().map(|score| score.recall).sum();
    let total_bytes: usize = scores.iter().map(|score| score.bytes).sum();
    // A method is blind on a log if it shows none of the evidence.
    let blind_logs = scores.iter().filter(|score| score.recall == 0.0).count();

    let recall = total_recall / logs as f64;
    let blind = blind_logs as f64 / logs as f64;
    let bytes = total_bytes as f64 / logs as f64;
    let Group { set, budget, .. } = group;
    let method = group.method.name();
    println!("{set:11} {budget:6}  {method:13} {logs:5}  {recall:6.3}  {blind:5.3}  {bytes:10.0}");
}
