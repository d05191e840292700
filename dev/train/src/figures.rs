//! The figures of docs/evidence.md: recall by cross-validation over projects, and speed.

use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use toolspool_view::training::render_with;
use toolspool_view::{Budget, Input, Route, render};

use crate::corpus::Case;
use crate::examples::Example;
use crate::fit::fit;

const BUDGETS: [usize; 3] = [4096, 8192, 24576];
/// What the receipt line of `toolspool view` takes from the budget.
const RECEIPT: usize = 130;
const FOLDS: usize = 8;

/// The size of a typical long log, to which the times of logs of about that size are scaled.
const TYPICAL: usize = 230_000;
const LARGE: usize = 500_000_000;
const REPEATS: usize = 5;

fn route() -> Route {
    Route::Cli {
        id: "0123456789abcdefghijklmnop".into(),
        store: None,
    }
}

struct Outcome<'a> {
    id: &'a str,
    recall: f64,
    bytes: usize,
}

/// Views every log with weights that were trained without its project. `examples` has one list for each case.
pub fn evaluate(cases: &[Case], examples: &[Vec<Example>], worst: usize) -> Result<()> {
    let projects: BTreeSet<&str> = cases.iter().map(|case| case.project.as_str()).collect();
    ensure!(
        projects.len() > 1,
        "cross-validation needs the logs of two projects at least"
    );
    let fold_of = |case: &Case| projects.range(..case.project.as_str()).count() % FOLDS;
    let mut outcomes: BTreeMap<_, Vec<Outcome>> = BTreeMap::new();
    for fold in 0..FOLDS.min(projects.len()) {
        let others = cases
            .iter()
            .zip(examples)
            .filter(|(case, _)| fold_of(case) != fold);
        let model = fit(&others
            .flat_map(|(_, examples)| examples)
            .collect::<Vec<_>>());
        for case in cases.iter().filter(|case| fold_of(case) == fold) {
            let log = &case.log;
            for budget in BUDGETS.into_iter().filter(|&budget| log.len() > budget) {
                let mut record = |method, view: &[u8], extra| {
                    let outcome = Outcome {
                        id: &case.id,
                        recall: case.recall(view),
                        bytes: view.len() + extra,
                    };
                    outcomes
                        .entry((&case.set, budget, method))
                        .or_default()
                        .push(outcome);
                };
                record(
                    "start and end",
                    &[&log[..budget * 2 / 3], &log[log.len() - budget / 3..]].concat(),
                    0,
                );
                record("tail", &log[log.len() - budget..], 0);
                let view =
                    render_with(log, Budget::new(budget)?.less(RECEIPT, 1), &route(), &model)?;
                record("view", view.text.as_bytes(), RECEIPT);
            }
        }
    }
    println!("set         budget  method         logs  recall  blind  mean bytes");
    for ((set, budget, method), mut outcomes) in outcomes {
        let logs = outcomes.len();
        let mean = |of: fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>() / logs as f64;
        let (recall, blind) = (
            mean(|one| one.recall),
            mean(|one| f64::from(one.recall == 0.0)),
        );
        let bytes = mean(|one| one.bytes as f64);
        println!(
            "{set:11} {budget:6}  {method:13} {logs:5}  {recall:6.3}  {blind:5.3}  {bytes:10.0}"
        );
        outcomes.sort_by(|one, other| one.recall.total_cmp(&other.recall));
        for Outcome { id, recall, .. } in
            outcomes
                .iter()
                .take(if method == "view" { worst } else { 0 })
        {
            println!("    {recall:.2} {id}");
        }
    }
    Ok(())
}

/// Times views in this process, beside the floor of copying the same bytes and counting their lines.
pub fn time(cases: &[Case]) -> Result<()> {
    let mut times = Vec::new();
    for case in cases
        .iter()
        .filter(|case| (TYPICAL / 2..TYPICAL * 2).contains(&case.log.len()))
    {
        let scale = TYPICAL as f64 / case.log.len() as f64;
        times.push((
            view_time(&case.log)?.mul_f64(scale),
            floor_time(&case.log)?.mul_f64(scale),
        ));
    }
    times.sort();
    if let Some(&slowest) = times.last() {
        report(
            &format!("230 KB, the median of {} logs", times.len()),
            times[times.len() / 2],
        );
        report("230 KB, the slowest", slowest);
    }
    let mut large = Vec::with_capacity(LARGE);
    for case in cases.iter().cycle() {
        if large.len() + case.log.len() > LARGE {
            break;
        }
        large.extend_from_slice(&case.log);
    }
    report(
        "500 MB of these logs",
        (view_time(&large)?, floor_time(&large)?),
    );
    for (name, words) in [
        ("500 MB of one message", "INFO served"),
        ("500 MB of one error", "ERROR refused"),
    ] {
        let line = |nth: usize| {
            format!(
                "2026-01-01T10:00:00Z {words} request {nth} from worker {} in {} ms\n",
                nth % 8,
                nth % 300
            )
        };
        large.clear();
        for nth in (0..).take(LARGE / line(1_000_000).len()) {
            large.extend_from_slice(line(nth).as_bytes());
        }
        report(name, (view_time(&large)?, floor_time(&large)?));
    }
    Ok(())
}

fn report(name: &str, (view, floor): (Duration, Duration)) {
    println!(
        "{name:32} {view:9.2?}  {:5.1} times the floor of {floor:.2?}",
        view.div_duration_f64(floor)
    );
}

fn view_time(log: &[u8]) -> Result<Duration> {
    best_time(|| {
        Ok(render(&Input::whole(&log), Budget::default(), &route())?
            .text
            .len())
    })
}

fn floor_time(log: &[u8]) -> Result<Duration> {
    let mut buf = vec![0; 128 * 1024];
    best_time(|| {
        let lines = log.chunks(buf.len()).map(|block| {
            buf[..block.len()].copy_from_slice(block);
            memchr::memchr_iter(b'\n', &buf[..block.len()]).count()
        });
        Ok(lines.sum())
    })
}

fn best_time(mut work: impl FnMut() -> Result<usize>) -> Result<Duration> {
    (0..REPEATS).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        black_box(work()?);
        Ok(best.min(start.elapsed()))
    })
}
