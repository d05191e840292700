//! Reporting a response's verdict to the guard, and logging what the guard decided.

use std::mem;
use std::sync::Arc;

use toolspool_dialects::{Api, Call, Watch};
use toolspool_guard::{Decision, MAX_WITHHELD_BATCHES, Outcome, Plan, Reason, Refusal, Rejection};
use tracing::warn;

use crate::fault::Fault;
use crate::tenant::Tenant;

/// What the guard is told of one attempt.
pub(crate) struct Report {
    pub outcome: Outcome,
    /// The response's tool calls, if a later request may have their results without them.
    calls: Vec<Call>,
}

impl Report {
    /// The report of an attempt that ended in an ordinary error.
    pub const FAILURE: Self = Self {
        outcome: Outcome::Failed,
        calls: Vec::new(),
    };

    /// The report of what `watch` has seen, if the verdict has come.
    pub fn of(watch: &Watch, can_retry: bool, may_be_continued: bool) -> Option<Self> {
        let outcome = Outcome::of(watch.verdict()?.clone(), watch.usage(), can_retry);
        let calls = if may_be_continued {
            watch.calls().to_vec()
        } else {
            Vec::new()
        };
        Some(Self { outcome, calls })
    }
}

/// Records a report, and returns whether `plan` must be sent once more. The plan is empty afterwards
/// if the report could not be recorded.
pub(crate) async fn settle(
    tenant: &Arc<Tenant>,
    api: Api,
    plan: &mut Plan,
    report: Report,
) -> Result<bool, Fault> {
    let is_clean = report.outcome == Outcome::Clean;
    let is_refusal = matches!(report.outcome, Outcome::Refused(_));
    if !is_clean && !tenant.shared.settings.policy.withhold {
        return Ok(false);
    }

    // The job may outlive this request, so it owns the plan.
    let mut owned = mem::take(plan);
    let record = move |tenant: &Tenant| {
        let must_retry = record(tenant, api, &mut owned, &report)?;
        tenant.shared.metrics.count_steps(&mut owned);
        Ok((owned, must_retry))
    };
    match tenant.run_blocking(0, record).await {
        Ok((settled, must_retry)) => {
            *plan = settled;
            Ok(must_retry)
        }
        Err(fault) if is_refusal => Err(fault),
        // The client has paid for an answer, and may know what to do about an error.
        Err(fault) => {
            warn!("a response is passed on without a record of it: {fault}");
            Ok(false)
        }
    }
}

fn record(tenant: &Tenant, api: Api, plan: &mut Plan, report: &Report) -> Result<bool, Fault> {
    tenant.guard.remember_calls(&report.calls)?;
    let Some(decision) = tenant.guard.settle(plan, &report.outcome)? else {
        return Ok(false);
    };
    match &report.outcome {
        Outcome::Refused(refusal) => log_refusal(tenant, api.name(), plan, refusal, &decision),
        Outcome::Rejected(rejection) => log_rejection(tenant, api.name(), rejection, &decision),
        Outcome::Clean | Outcome::Failed => {}
    }
    Ok(matches!(decision, Decision::Retry(_)))
}

fn log_refusal(tenant: &Tenant, api: &str, plan: &Plan, refusal: &Refusal, decision: &Decision) {
    let cause = &refusal.cause;
    let metrics = &tenant.shared.metrics;
    metrics.refusals.add(api, 1);
    metrics.refused_tokens.add("input", cause.input_tokens);
    metrics.refused_tokens.add("output", cause.output_tokens);

    let category = cause.category.as_str();
    let (batches, consequence) = match decision {
        Decision::Retry(batches) => (batches, "retrying once"),
        Decision::Withheld(batches) => (
            batches,
            "the refusal is passed on, and the next request has its stub",
        ),
        Decision::Mended(_) => unreachable!("a refusal is never answered by reshaping a batch"),
        Decision::PassOn(reason) => {
            warn!(api, category, "passed a refusal on: {}", explain(*reason));
            return;
        }
    };
    for result in plan.withheld() {
        if batches.contains(&result.batch) {
            warn!(
                api,
                category,
                batch = %result.batch,
                call_id = result.call_id,
                tool = result.tool,
                id = %result.original,
                "withheld a result; {consequence}"
            );
            tenant.shared.tally.add(result);
        }
    }
}

fn log_rejection(tenant: &Tenant, api: &str, rejection: &Rejection, decision: &Decision) {
    let category = rejection.category();
    tenant.shared.metrics.rejections.add(category, 1);
    let (batches, consequence) = match decision {
        Decision::Retry(batches) => (batches, "retrying once"),
        Decision::Mended(batches) => (
            batches,
            "the error is passed on, and the next request is the retry",
        ),
        Decision::Withheld(_) => unreachable!("only a refusal withholds a batch"),
        Decision::PassOn(reason) => {
            warn!(api, category, "passed a rejection on: {}", explain(*reason));
            return;
        }
    };
    for batch in batches {
        warn!(api, category, %batch, "mended a batch; {consequence}");
    }
}

fn explain(reason: Reason) -> String {
    match reason {
        Reason::NoPendingBatch => "no batch was pending".into(),
        Reason::AlreadyWithheld => {
            "the newest batch is withheld already; see `toolspool guard unstick --help`".into()
        }
        Reason::TooManyWithheld => {
            format!("the request has {MAX_WITHHELD_BATCHES} withheld batches already")
        }
        Reason::NoRemedy => "the guard has no answer to this signal or this request".into(),
        Reason::CauseLiesElsewhere => "the new results cannot be its cause".into(),
        Reason::MendingFailed => "notes and smaller views did not help, and are undone".into(),
    }
}
