//! Telling the guard of a verdict, and the operator of what came of it.

use std::sync::Arc;

use toolspool_dialects::{self as dialects, Api, Usage, Verdict};
use toolspool_guard::{
    BatchId, Cause, Decision, MAX_WITHHELD_BATCHES, Plan, Reason, Refusal, Remedy,
};
use tracing::warn;

use crate::fault::Fault;
use crate::shared::Shared;

/// Records a verdict, and says whether the plan is to be sent once more. `can_retry` is false once the client has
/// heard part of the answer.
pub(crate) async fn settle(
    shared: &Arc<Shared>,
    api: Api,
    plan: &mut Plan,
    (verdict, usage): (Verdict, Usage),
    can_retry: bool,
) -> Result<bool, Fault> {
    let (clean, mut copy) = (verdict == Verdict::Clean, plan.clone());
    let record = move |shared: &Shared| {
        let retry = match verdict {
            Verdict::Clean => shared.guard.accept(&mut copy).map(|_| false)?,
            Verdict::Refused(refusal) => refuse(shared, api, &mut copy, refusal, usage, can_retry)?,
        };
        shared.count_steps(&mut copy);
        Ok((copy, retry))
    };
    match shared.work(0, record).await {
        Ok((settled, retry)) => {
            *plan = settled;
            Ok(retry)
        }
        // The answer is paid for, and the next turn accepts the batch anyway.
        Err(fault) if clean => {
            warn!("a batch stays pending after a clean response: {fault}");
            Ok(false)
        }
        Err(fault) => Err(fault),
    }
}

fn refuse(
    shared: &Shared,
    api: Api,
    plan: &mut Plan,
    dialects::Refusal { category, remedy }: dialects::Refusal,
    Usage {
        input_tokens,
        output_tokens,
    }: Usage,
    can_retry: bool,
) -> Result<bool, Fault> {
    shared.metrics.refusals.add(api.name(), 1);
    shared.metrics.refused_tokens.add("input", input_tokens);
    shared.metrics.refused_tokens.add("output", output_tokens);
    let remedy = match remedy {
        dialects::Remedy::PassOn => Remedy::None,
        dialects::Remedy::Withhold if can_retry => Remedy::Retry,
        dialects::Remedy::Withhold => Remedy::WithholdOnly,
    };
    let refusal = Refusal {
        cause: Cause {
            category,
            input_tokens,
            output_tokens,
        },
        remedy,
    };
    let decision = shared.guard.refuse(plan, &refusal)?;
    let (api, category) = (api.name(), &*refusal.cause.category);
    let withheld = |batches: &[BatchId], outcome: &str| {
        for result in plan
            .withheld()
            .filter(|result| batches.contains(&result.batch))
        {
            let (call_id, tool) = (&result.call_id, &result.tool);
            warn!(api, category, batch = %result.batch, call_id, tool, id = %result.original, "withheld a result; {outcome}");
            shared.tally.add(result);
        }
    };
    match &decision {
        Decision::Retry(batches) => withheld(batches, "retrying once"),
        Decision::Withheld(batches) => withheld(
            batches,
            "the refusal is passed on, and the next request has its stub",
        ),
        Decision::PassOn(reason) => {
            warn!(api, category, "passed a refusal on: {}", explain(*reason))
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
