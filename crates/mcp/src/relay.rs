//! `read_result` for a relay that adds it to the tools of another server.

use serde_json::{Map, Value};
use toolspool_facade::Toolspool;
use toolspool_results::{READ_RESULT, Results};

use crate::toolbox::call_tool;
use crate::tools::ReadTool;

/// The entry of `read_result` in `tools/list`.
pub fn read_result_definition() -> Value {
    toolspool_facade::read_tool::definition()
}

/// Calls `read_result`, and returns the `result` of the response as JSON. A call that fails gives
/// a result with `isError` set. A search of a large original can block for a while.
pub fn call_read_result(results: &Results, arguments: Map<String, Value>) -> Vec<u8> {
    let toolspool = Toolspool::over(results.clone());
    let result = call_tool(&ReadTool, &toolspool, READ_RESULT, arguments, None);
    serde_json::to_vec(&result).expect("a tool result is JSON")
}
