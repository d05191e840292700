//! What all tools share: how a call reaches a tool, and how the tool's reply becomes a result.

use data_encoding::BASE64;
use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolspool_exec::Cancel;
use toolspool_facade::Toolspool;
use toolspool_results::{Answer, bounded_message};
use toolspool_view::Budget;
use toolspool_workspace::Image;

/// The key in a result's `_meta` that holds the receipt as JSON.
const RECEIPT_KEY: &str = "toolspool/receipt";

/// Why a call failed. The model reads its message.
pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A group of tools that a server offers together.
pub(crate) trait Toolbox: Send + Sync {
    /// The entry of each tool in `tools/list`.
    fn tools(&self) -> Vec<Value>;

    /// When to use these tools. A client that defers tools shows the model only this text.
    fn instructions(&self) -> &str;

    /// Carries out a call of one of these tools. This may block.
    fn call(&self, call: Call) -> Result<Reply, Failure>;
}

/// One call of a tool.
pub(crate) struct Call<'a> {
    /// The name of the tool.
    pub name: &'a str,
    pub arguments: Arguments,
    /// A handle that answers within this call's budget.
    pub toolspool: Toolspool,
    /// Ends the call's wait if the client cancels the request.
    pub cancel: Option<Cancel>,
}

/// The arguments of a call, apart from `budget`, which every tool takes.
pub(crate) struct Arguments(Map<String, Value>);

impl Arguments {
    /// Parses the arguments. An error names the argument that is wrong.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Failure> {
        serde_path_to_error::deserialize(Value::Object(self.0))
            .map_err(|error| format!("bad arguments: {error}").into())
    }
}

/// What a tool returns.
pub(crate) struct Reply {
    pub answer: Answer,
    /// Whether the tool could not do what was asked. The answer then says why.
    pub failed: bool,
    pub image: Option<Image>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self {
            answer,
            failed: false,
            image: None,
        }
    }
}

/// Calls a tool. The result is always one text block within the budget, followed by any image.
pub(crate) fn call_tool(
    toolbox: &dyn Toolbox,
    toolspool: &Toolspool,
    name: &str,
    mut arguments: Map<String, Value>,
    cancel: Option<Cancel>,
) -> CallToolResult {
    // A model that must fill in every argument gives null for the ones that it does not want.
    arguments.retain(|_, value| !value.is_null());
    arguments.values_mut().for_each(make_integer_if_whole);
    let budget = match take_budget(&mut arguments, toolspool.budget()) {
        Ok(budget) => budget,
        Err(failure) => return result_of_failure(&failure, Budget::LEAST),
    };

    let call = Call {
        name,
        arguments: Arguments(arguments),
        toolspool: toolspool.with_budget(budget),
        cancel,
    };
    match toolbox.call(call) {
        Ok(reply) => result_of_reply(reply),
        Err(failure) => result_of_failure(&failure, budget),
    }
}

/// JSON Schema counts `1000.0` as an integer, and a client whose numbers are all floats sends that.
fn make_integer_if_whole(value: &mut Value) {
    if value.is_f64()
        && let Some(float) = value.as_f64()
        && float as u64 as f64 == float
    {
        *value = Value::from(float as u64);
    }
}

/// Removes the argument `budget`, and returns the budget of the call. A call can lower the server's
/// budget, but cannot raise it.
fn take_budget(arguments: &mut Map<String, Value>, max_budget: Budget) -> Result<Budget, Failure> {
    #[derive(Deserialize)]
    struct BudgetArgument {
        budget: usize,
    }

    let Some((name, value)) = arguments.remove_entry("budget") else {
        return Ok(max_budget);
    };

    // The value is parsed under its name, so that an error names the argument.
    let mut only_budget = Map::new();
    only_budget.insert(name, value);
    let argument: BudgetArgument = Arguments(only_budget).parse()?;
    Ok(Budget::new(argument.budget)?.min(max_budget))
}

fn result_of_reply(reply: Reply) -> CallToolResult {
    let mut content = vec![ContentBlock::text(reply.answer.text)];
    if let Some(image) = reply.image {
        let data = BASE64.encode(&image.bytes);
        content.push(ContentBlock::image(data, image.media_type));
    }

    let mut meta = Map::new();
    meta.insert(RECEIPT_KEY.into(), reply.answer.receipt.fields().into());

    let mut result = CallToolResult::success(content);
    result.is_error = Some(reply.failed);
    result.meta = Some(MetaObject(meta));
    result
}

fn result_of_failure(failure: &Failure, budget: Budget) -> CallToolResult {
    let message = bounded_message(failure, budget);
    CallToolResult::error(vec![ContentBlock::text(message)])
}
