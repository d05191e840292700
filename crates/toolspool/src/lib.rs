//! Bounded views of an LLM agent's tool results, with the originals kept whole.

pub use {
    toolspool_dialects as dialects, toolspool_exec as exec, toolspool_gateway as gateway, toolspool_guard as guard,
    toolspool_results as results, toolspool_store as store, toolspool_view as view, toolspool_workspace as workspace,
};
