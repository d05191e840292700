/** A JSON-RPC message, whose payload the fixture and the front read as they please. */
export interface Message {
  id?: string | number | null;
  method?: string;
  params?: any;
  result?: any;
  error?: { code: number; message: string; data?: unknown };
}

export const STATELESS = "2026-07-28";

/** One of the protocol's own keys in a request's `_meta`. */
export function meta(params: Message["params"], key: string) {
  return params?._meta?.[`io.modelcontextprotocol/${key}`];
}
