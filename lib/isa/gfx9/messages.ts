/**
 * The arguments of `sendmsg()` on the CDNA processors: a message, and for some an operation and a stream.
 *
 * @module
 */

import { integerIn, namedValue, reject, type Token } from "../syntax/tokens.ts";

// deno-fmt-ignore
const MESSAGES = [
  "", "INTERRUPT", "GS", "GS_DONE", "SAVEWAVE", "STALL_WAVE_GEN", "HALT_WAVES", "ORDERED_PS_DONE", "EARLY_PRIM_DEALLOC",
  "GS_ALLOC_REQ", "GET_DOORBELL", "", "", "", "", "SYSMSG",
].map((name) => name && `MSG_${name}`);

const GS_OPERATIONS = ["GS_OP_CUT", "GS_OP_EMIT", "GS_OP_EMIT_CUT"];
const OPERATIONS: Readonly<Record<string, readonly string[]>> = {
  MSG_GS: ["", ...GS_OPERATIONS],
  MSG_GS_DONE: ["GS_OP_NOP", ...GS_OPERATIONS],
  MSG_SYSMSG: ["", "SYSMSG_OP_ECC_ERR_INTERRUPT", "SYSMSG_OP_REG_RD", "", "SYSMSG_OP_TTRACE_PC"],
};

const FIELDS = 0x37f;

function symbolic(id: number, operation: number, stream: number): string | undefined {
  const message = MESSAGES[id];
  if (!(message in OPERATIONS)) return message && operation === 0 && stream === 0 ? message : undefined;
  const name = OPERATIONS[message][operation];
  if (GS_OPERATIONS.includes(name)) return `${message}, ${name}, ${stream}`;
  return name && stream === 0 ? `${message}, ${name}` : undefined;
}

export function printMessage(value: number): string | undefined {
  if (value & ~FIELDS) return undefined;
  const [id, operation, stream] = [value & 15, value >> 4 & 7, value >> 8];
  return symbolic(id, operation, stream) ?? `${id}, ${operation}, ${stream}`;
}

export function parseMessage(token: Token, call: readonly string[]): number {
  if (call.length > 3) reject(token, "sendmsg takes a message, an operation and a stream");
  const read = (text: string, what: string, names: readonly string[], max: number): number =>
    /^[A-Z]/.test(text) && names.length > 0
      ? namedValue(token, text, what, names)
      : integerIn(token, text, what, 0, max);
  const id = read(call[0], "sendmsg", MESSAGES, 15);
  const operation = read(call[1] ?? "0", "the operation", OPERATIONS[MESSAGES[id]] ?? [], 7);
  const stream = integerIn(token, call[2] ?? "0", "the stream", 0, 3);
  if (MESSAGES.includes(call[0]) && symbolic(id, operation, stream) === undefined) {
    reject(token, `${call[0]} cannot have operation ${operation} and stream ${stream}`);
  }
  return id | operation << 4 | stream << 8;
}
