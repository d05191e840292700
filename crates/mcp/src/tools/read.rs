//! `read_result`.

use serde_json::Value;
use toolspool_facade::read_tool;

use crate::toolbox::{Call, Failure, Reply, Toolbox};

/// The tool that reads or searches an original.
pub(crate) struct ReadTool;

impl Toolbox for ReadTool {
    fn tools(&self) -> Vec<Value> {
        vec![read_tool::definition()]
    }

    fn instructions(&self) -> &str {
        "When a tool result says that something was cut or withheld and gives an id, \
         read_result reads or searches the original. Do that instead of running the tool again."
    }

    fn call(&self, call: Call) -> Result<Reply, Failure> {
        let answer = read_tool::call(&call.toolspool, &call.arguments.parse()?)?;
        Ok(answer.into())
    }
}
