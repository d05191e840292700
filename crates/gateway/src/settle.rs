//! Reporting a response's verdict to the guard, and logging what the guard decided.

use std::sync::Arc;

use toolspool_dialects::{self as dialects, Api, Usage, Verdict, Watch};
use toolspool_guard::{Cause, Decision, MAX_WITHHELD_BATCHES, Plan, Reason, Refusal, Remedy};
use tracing::warn;

use crate::fault::Fault;
use crate::tenant::Tenant;

/// A response's verdict, and the tokens that the response has reported.
pub(crate) struct Outcome {
    verdict: Verdict,
    usage: Usage,
}

impl Outcome {
    /// The outcome that `watch` has seen, if the verdict has come.
    pub fn of(watch: &Watch) -> Option<Self> {
        Some(Self {
            verdict: watch.verdict()?.clone(),
            usage: watch.usage(),
        })
    }
}

/// Records a verdict, and returns whether `plan` must be sent once more. That happens only after a
/// refusal, and only if `can_retry`.
pub(crate) async fn settle(
    tenant: &Arc<Tenant>,
    api: Api,
    plan: &mut Plan,
    outcome: Outcome,
    can_retry: bool,
) -> Result<bool, Fault> {
    let is_clean = outcome.verdict == Verdict::Clean;

    // The job may outlive this request, so it works on a copy of the plan.
    let mut copy = plan.clone();
    let record = move |tenant: &Tenant| {
        let must_retry = match outcome.verdict {
            Verdict::Clean => {
                tenant.guard.accept(&mut copy)?;
                false
            }
            Verdict::Refused(signal) => {
                let refusal = refusal_of(signal, outcome.usage, can_retry);
                refuse(tenant, api, &mut copy, &refusal)?
            }
        };
        tenant.shared.metrics.count_steps(&mut copy);
        Ok((copy, must_retry))
    };

    match tenant.run_blocking(0, record).await {
        Ok((settled, must_retry)) => {
            *plan = settled;
            Ok(must_retry)
        }
        // The client has paid for this answer and gets it. The next turn accepts the batch anyway.
        Err(fault) if is_clean => {
            warn!("a batch stays pending after a clean response: {fault}");
            Ok(false)
        }
        Err(fault) => Err(fault),
    }
}

fn refusal_of(signal: dialects::Refusal, usage: Usage, can_retry: bool) -> Refusal {
    let remedy = match signal.remedy {
        dialects::Remedy::PassOn => Remedy::None,
        dialects::Remedy::Withhold if can_retry => Remedy::Retry,
        dialects::Remedy::Withhold => Remedy::WithholdOnly,
    };
    let cause = Cause {
        category: signal.category,
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
    };
    Refusal { cause, remedy }
}

/// Counts, records and logs a refusal. Returns whether `plan` must be sent once more.
fn refuse(tenant: &Tenant, api: Api, plan: &mut Plan, refusal: &Refusal) -> Result<bool, Fault> {
    let api = api.name();
    let cause = &refusal.cause;
    let metrics = &tenant.shared.metrics;
    metrics.refusals.add(api, 1);
    metrics.refused_tokens.add("input", cause.input_tokens);
    metrics.refused_tokens.add("output", cause.output_tokens);

    let decision = tenant.guard.refuse(plan, refusal)?;

    let category = cause.category.as_str();
    let (batches, consequence) = match &decision {
        Decision::Retry(batches) => (batches, "retrying once"),
        Decision::Withheld(batches) => (
            batches,
            "the refusal is passed on, and the next request has its stub",
        ),
        Decision::PassOn(reason) => {
            warn!(api, category, "passed a refusal on: {}", explain(*reason));
            return Ok(false);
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
    Ok(matches!(decision, Decision::Retry(_)))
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
        Reason::NoRemedy => "withholding is no answer to this signal or this request".into(),
    }
}
