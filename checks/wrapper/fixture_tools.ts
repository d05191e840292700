// The tools, prompts and resources that the conformance suite's scenarios ask for by name.

import { setTimeout as sleep } from "node:timers/promises";
import { meta, type Message } from "./message.ts";

export interface Call {
  params: Message["params"];
  notify(method: string, params: object): void;
  ask(method: string, params: object): Promise<unknown>;
}

export type Handler = (call: Call) => object | Promise<object>;

export function refuse(code: number, message: string, data?: object): never {
  throw { code, message, data };
}

const text = (text: string) => ({ type: "text", text });
export const says = (words: string) => ({ content: [text(words)] });
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const image = { type: "image", mimeType: "image/png", data: pixel };
const embedded = (uri: string) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
const messages = (...blocks: object[]) => ({ messages: blocks.map((content) => ({ role: "user", content })) });

const form = (properties: object) => ({ message: "Fill this in", requestedSchema: { type: "object", properties } });
export const elicitation = { method: "elicitation/create", params: form({ name: { type: "string" } }) };
const sampling = { method: "sampling/createMessage", params: { ...messages(text("Say something")), maxTokens: 9 } };
const roots = { method: "roots/list", params: {} };

function asks({ method, params }: { method: string; params: object }): Handler {
  return async ({ ask }) =>
    says(`Elicitation completed, or LLM response: ${JSON.stringify(await ask(method, params))}`);
}

/** Asks for each round of inputs in turn, and keeps its place in `requestState`. */
function needs(rounds: Record<string, object>[], result: object = says("Hello, state-ok!")): Handler {
  return ({ params: { requestState = "0", inputResponses } }) => {
    if (!/^\d$/.test(requestState)) refuse(-32602, "The state was changed");
    const answered = Object.keys(rounds[+requestState]).every((key) => typeof inputResponses?.[key] === "object");
    const round = +requestState + +answered;
    return rounds[round]
      ? { resultType: "input_required", inputRequests: rounds[round], requestState: `${round}` }
      : result;
  };
}

function inSteps(step: (call: Call, done: number) => void): Handler {
  return async (call) => {
    for (const done of [0, 50, 100]) await sleep(20, step(call, done));
    return says("Done.");
  };
}

const titled = [{ const: "a", title: "A" }];
const choice = { type: "string", enum: ["active", "inactive"] };

export const tools: Record<string, Handler> = {
  test_simple_text: () => says("Simple."),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }] }),
  test_embedded_resource: () => ({ content: [embedded("test://embedded-resource")] }),
  test_multiple_content_types: () => ({ content: [text("Mixed."), image, embedded("test://mixed")] }),
  test_error_handling: () => ({ ...says("It failed."), isError: true }),
  test_logging_tool: () => says("Quiet."),
  test_tool_with_logging: inSteps(({ notify }, done) =>
    notify("notifications/message", { level: "info", data: `${done}` }),
  ),
  test_tool_with_progress: inSteps(({ notify, params }, progress) =>
    notify("notifications/progress", { progressToken: params._meta?.progressToken, progress, total: 100 }),
  ),
  test_sampling: asks(sampling),
  test_elicitation: asks(elicitation),
  test_elicitation_sep1034_defaults: asks({
    ...elicitation,
    params: form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...choice, default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asks({
    ...elicitation,
    params: form({
      untitledSingle: choice,
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { ...choice, enumNames: ["On", "Off"] },
      untitledMulti: { type: "array", items: choice },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  }),
  test_missing_capability: () => refuse(-32021, "It needs sampling", { requiredCapabilities: { sampling: {} } }),
  test_streaming_elicitation: needs([{ user_name: elicitation }]),
  test_input_required_result_elicitation: needs([{ user_name: elicitation }]),
  test_input_required_result_sampling: needs([{ capital_question: sampling }]),
  test_input_required_result_list_roots: needs([{ client_roots: roots }]),
  test_input_required_result_request_state: needs([{ confirm: elicitation }]),
  test_input_required_result_tampered_state: needs([{ confirm: elicitation }]),
  test_input_required_result_multiple_inputs: needs([
    { user_name: elicitation, greeting: sampling, client_roots: roots },
  ]),
  test_input_required_result_multi_round: needs([{ step1: elicitation }, { step2: elicitation }]),
  test_input_required_result_capabilities: (call) =>
    needs([{ input: meta(call.params, "clientCapabilities").sampling ? sampling : elicitation }])(call),
  greet: ({ params }) => says(`Hello, ${params.arguments.name}!`),
};

export const prompts: Record<string, Handler> = {
  test_simple_prompt: () => messages(text("Simple.")),
  test_prompt_with_arguments: ({ params }) => messages(text(JSON.stringify(params.arguments))),
  test_prompt_with_embedded_resource: ({ params }) => messages(embedded(params.arguments.resourceUri)),
  test_prompt_with_image: () => messages(image),
  test_input_required_result_prompt: needs([{ user_context: elicitation }], messages(text("In context."))),
};

export const resources: Record<string, object> = {
  "test://static-text": { mimeType: "text/plain", text: "Static." },
  "test://static-binary": { mimeType: "image/png", blob: image.data },
  "test://template/123/data": { mimeType: "application/json", text: '{"id":"123"}' },
};
