//! The guard's policy, from the variables and the `[gateway]` table.

use std::collections::BTreeMap;

use toolspool_guard::Policy;
use toolspool_view::Budget;

use super::options::variable;
use super::{BudgetSize, Settings, Switch};
use crate::Result;

impl Settings {
    /// The policy of a guard or a gateway. The gateway's own flags are applied on top of it.
    pub fn policy(&self) -> Result<Policy> {
        if let Some(policy) = &self.options.policy {
            return Ok(policy.clone());
        }
        let table = &self.file.gateway;
        let default = Policy::default();

        let from_options = self.options.budget.map(BudgetSize);
        let budget = from_options.or(table.budget).or(self.file.budget);
        let batch_budget = variable("TOOLSPOOL_BATCH_BUDGET")?.or(table.batch_budget);
        let readback = match variable("TOOLSPOOL_READBACK")? {
            Some(Switch(readback)) => readback,
            None => table.readback.unwrap_or(default.readback),
        };
        let withhold = match variable("TOOLSPOOL_NO_GUARD")? {
            Some(Switch(true)) => false,
            Some(Switch(false)) | None => table.guard.unwrap_or(default.withhold),
        };
        let mut tool_budgets = BTreeMap::new();
        for (tool, budget) in &table.tool_budgets {
            tool_budgets.insert(tool.clone(), budget.0.map(Budget::bytes));
        }

        Ok(Policy {
            budget: bytes_or(budget, default.budget),
            batch_budget: bytes_or(batch_budget, default.batch_budget),
            tool_budgets,
            file_tools: self.file_tools(),
            file_budget: bytes_or(table.file_budget, default.file_budget),
            cuts_own_reads: table.file_budget.is_some(),
            keep_when_withheld: table.keep_when_withheld.clone(),
            readback,
            withhold,
        })
    }

    /// The tools that read files, for the guard and the wrapper alike.
    pub fn file_tools(&self) -> Vec<String> {
        let from_file = self.file.gateway.file_tools.clone();
        from_file.unwrap_or_else(|| Policy::default().file_tools)
    }

    /// The refusal signals that withhold a batch only because a setting names them.
    pub fn opted_in(&self) -> Result<Vec<String>> {
        let Some(names) = variable::<String>("TOOLSPOOL_OPT_IN")? else {
            return Ok(self.file.gateway.opt_in.clone());
        };
        Ok(names.split(',').map(String::from).collect())
    }
}

fn bytes_or(budget: Option<BudgetSize>, default: usize) -> usize {
    budget.map_or(default, |budget| budget.0.bytes())
}
