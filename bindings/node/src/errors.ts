/** What failed. "internal" is a fault of toolspool's own, or a system that refused it a thread or a descriptor. */
export type ErrorKind = "argument" | "settings" | "store" | "read" | "command" | "workspace" | "guard" | "internal";

/** Why a call failed. The message names the cause, and can be shown to a person or a model as it is. */
export class ToolspoolError extends Error {
  override readonly name = "ToolspoolError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}
