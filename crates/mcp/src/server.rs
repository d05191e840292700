//! The protocol around the tools: listing, dispatch, progress and cancellation.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, MetaObject, PaginatedRequestParams, ProgressNotificationParam,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use toolspool_exec::Cancel;
use toolspool_facade::Toolspool;
use toolspool_results::bounded_message;
use toolspool_view::Budget;

use crate::tools::{Call, Failure, Reply, Toolbox};

/// Where a result carries its receipt as JSON.
const RECEIPT_KEY: &str = "toolspool/receipt";

/// Claude Code otherwise hides a tool behind a search, which costs a turn each time that it is first needed.
const ALWAYS_LOAD_KEY: &str = "anthropic/alwaysLoad";

/// Often enough for a client that shows it, and well within any timeout that it resets.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Serves the tools of some toolboxes.
#[derive(Clone)]
pub struct Server {
    toolspool: Toolspool,
    tools: Arc<[(Tool, Arc<dyn Toolbox>)]>,
    instructions: String,
}

impl Server {
    pub fn new(toolspool: Toolspool, toolboxes: Vec<Arc<dyn Toolbox>>) -> Self {
        let tools = toolboxes.iter().flat_map(|toolbox| {
            let parse = |mut tool: serde_json::Value| {
                tool["_meta"][ALWAYS_LOAD_KEY] = true.into();
                serde_json::from_value(tool).expect("a toolbox describes its tools correctly")
            };
            toolbox
                .tools()
                .into_iter()
                .map(move |tool| (parse(tool), toolbox.clone()))
        });
        let instructions = toolboxes
            .iter()
            .map(|toolbox| toolbox.instructions())
            .collect::<Vec<_>>()
            .join(" ");
        Self {
            toolspool,
            tools: tools.collect(),
            instructions,
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("toolspool", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(|(tool, _)| tool.clone()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, toolbox)) = self
            .tools
            .iter()
            .find(|(tool, _)| tool.name == request.name)
        else {
            let message = bounded_message(
                &format_args!("there is no tool named {:?}", request.name),
                Budget::LEAST,
            );
            return Err(ErrorData::invalid_params(message, None));
        };
        let internal =
            |error: &dyn std::error::Error| ErrorData::internal_error(error.to_string(), None);
        // Returning drops the canceller, which ends the call's wait.
        let (cancel, _canceller) = Cancel::pair().map_err(|error| internal(&error))?;
        let (toolbox, toolspool) = (toolbox.clone(), self.toolspool.clone());
        let work = tokio::task::spawn_blocking(move || {
            call_tool(
                &*toolbox,
                &toolspool,
                &request.name,
                request.arguments.unwrap_or_default(),
                Some(cancel),
            )
        });
        tokio::select! {
            result = work => Ok(result.map_err(|error| internal(&error))?.into()),
            () = context.ct.cancelled() => Err(internal(&toolspool_exec::Error::Cancelled)),
            never = report_progress(&context) => match never {},
        }
    }
}

/// Calls a tool for a relay that has no server of its own.
pub fn tool_result(
    toolbox: &dyn Toolbox,
    results: &toolspool_results::Results,
    name: &str,
    arguments: serde_json::Map<String, serde_json::Value>,
    cancel: Option<Cancel>,
) -> CallToolResult {
    call_tool(
        toolbox,
        &Toolspool::over(results.clone()),
        name,
        arguments,
        cancel,
    )
}

/// Calls a tool. Whatever comes of it is one text block within the budget, then any image.
fn call_tool(
    toolbox: &dyn Toolbox,
    toolspool: &Toolspool,
    name: &str,
    arguments: serde_json::Map<String, serde_json::Value>,
    cancel: Option<Cancel>,
) -> CallToolResult {
    let error = |failure: Failure, budget| {
        CallToolResult::error(vec![ContentBlock::text(bounded_message(&failure, budget))])
    };
    let call = match Call::new(name, arguments, toolspool, cancel) {
        Ok(call) => call,
        Err(failure) => return error(failure, Budget::LEAST),
    };
    let budget = call.toolspool.budget();
    toolbox.call(call).map_or_else(
        |failure| error(failure, budget),
        |Reply {
             answer,
             failed,
             image,
         }| {
            let image = image.map(|image| {
                ContentBlock::image(data_encoding::BASE64.encode(&image.bytes), image.mime_type)
            });
            let mut result = CallToolResult::success(
                [ContentBlock::text(answer.text)]
                    .into_iter()
                    .chain(image)
                    .collect(),
            );
            result.is_error = Some(failed);
            result.meta = Some(MetaObject(
                [(RECEIPT_KEY.into(), answer.receipt.fields().into())]
                    .into_iter()
                    .collect(),
            ));
            result
        },
    )
}

/// Tells a client that asked for progress how many seconds have passed.
async fn report_progress(context: &RequestContext<RoleServer>) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut elapsed = Duration::ZERO;
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        elapsed += PROGRESS_EVERY;
        let _ = context
            .peer
            .notify_progress(ProgressNotificationParam::new(
                token.clone(),
                elapsed.as_secs_f64(),
            ))
            .await;
    }
}
