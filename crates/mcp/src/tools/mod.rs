//! The tools, in groups that a server offers or not. Their descriptions are paid for in every request, so they are
//! written out here word by word.

mod commands;
mod read;
mod workspace;

pub use commands::CommandTools;
pub use read::ReadTool;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolspool_exec::Cancel;
use toolspool_facade::Toolspool;
pub use workspace::WorkspaceTools;

use toolspool_results::Answer;
use toolspool_view::Budget;

/// Why a call failed. Its message is what the model reads.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub trait Toolbox: Send + Sync {
    /// Each as `tools/list` gives it.
    fn tools(&self) -> Vec<Value>;

    /// When to use these tools. Clients that defer tools show the model only this.
    fn instructions(&self) -> &str;

    /// May block.
    fn call(&self, call: Call) -> Result<Reply, Failure>;
}

pub struct Call<'a> {
    pub name: &'a str,
    arguments: Map<String, Value>,
    /// With this call's budget.
    pub toolspool: Toolspool,
    pub cancel: Option<Cancel>,
}

pub struct Reply {
    pub answer: Answer,
    /// The tool could not do what was asked, and the answer says why.
    pub failed: bool,
    pub image: Option<Image>,
}

pub struct Image {
    pub bytes: Vec<u8>,
    pub mime_type: &'static str,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        name: &'a str,
        mut arguments: Map<String, Value>,
        toolspool: &Toolspool,
        cancel: Option<Cancel>,
    ) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Common {
            budget: Option<usize>,
        }
        // Models that must fill in every argument give null for those they do not want.
        arguments.retain(|_, value| !value.is_null());
        let Common { budget } = parse(arguments.remove_entry("budget").into_iter().collect())?;
        let budget = budget
            .map_or(Ok(toolspool.budget()), Budget::new)?
            .min(toolspool.budget());
        Ok(Self {
            name,
            arguments,
            toolspool: toolspool.with_budget(budget),
            cancel,
        })
    }

    /// The arguments other than `budget`, which every tool takes.
    pub fn arguments<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        parse(std::mem::take(&mut self.arguments))
    }
}

fn parse<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, Failure> {
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| format!("bad arguments: {error}").into())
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
