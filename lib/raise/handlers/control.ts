/**
 * Instructions that act on the wave itself: waits, hints, messages, clocks, and reading the PC.
 *
 * @module
 */

import { pcResult } from "../../analysis/pc_flow.ts";
import { referenceAt } from "../../analysis/references.ts";
import { M0 } from "../../isa/registers.ts";
import { codeAddress } from "../code_pointers.ts";
import { GLOBAL_POINTER } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { LANES } from "../projection.ts";

/** They change no value, and LLVM adds its own waits. `s_set_vgpr_msb` has been applied to the operands. */
// deno-fmt-ignore
const DROPPED = [
  "s_nop", "v_nop", "ds_nop", "s_clause", "s_delay_alu", "s_wait_alu", "s_wait_xcnt", "s_wait_kmcnt", "s_wait_dscnt",
  "s_wait_loadcnt", "s_wait_loadcnt_dscnt", "s_set_vgpr_msb", "s_version", "s_setprio",
  "s_setprio_inc_wg", "s_incperflevel", "s_decperflevel", "s_wakeup", "s_icache_inv", "s_prefetch_inst",
  "s_prefetch_inst_pc_rel", "s_prefetch_data", "s_prefetch_data_pc_rel", "s_buffer_prefetch_data",
  "global_prefetch_b8", "flat_prefetch_b8", "s_atc_probe", "s_atc_probe_buffer", "v_pipeflush",
  "s_wakeup_barrier", "s_monitor_sleep", "s_ttracedata", "s_ttracedata_imm",
];

const Message = { interrupt: 1, deallocateVgprs: 3, doorbell: 0x80, realTime: 0x83 } as const;
const SLEEP_FOREVER = 0x8000;
const TRAP = 2;

/** An address of data is rebased on the span that its uses reach. */
function getPc(operation: Operation): void {
  const { b, context, at } = operation, { decoded, program, data } = context.source;
  const { kind, uses } = referenceAt(decoded.references, at)!, pc = pcResult(program, at);
  if (kind === "opaque") context.refuse("unsupported-data-reference", "what becomes of the address is not known");
  if (kind !== "data") return operation.write(codeAddress(b, pc));
  const spans = new Set(uses.filter((use) => use.kind !== "prefetch").map(({ delta }) => data.spanAt(pc + delta)));
  const [span] = spans;
  if (span < 0 || spans.size > 1) {
    context.refuse("unsupported-data-reference", "the address is in no one part of the data");
  }
  context.data.add(span);
  operation.write(b.cast("ptrtoint", b.literal(GLOBAL_POINTER, data.pointer(span, pc)), "i64"));
}

/** Each source wave in the target's sends its own. */
function sendMessage(operation: Operation): void {
  const { b, context: { profile, projection, registers } } = operation, message = operation.field("simm16");
  if (message === Message.deallocateVgprs) return;
  if (message !== Message.interrupt) operation.unsupported("it sends a message other than an interrupt");
  for (let first = 0; first < profile.waveSize; first += LANES) {
    const isOwn = b.compare("eq", projection.firstLane, first);
    const send = b.call("amdgcn.s.sendmsg", "void", [b.i32(message), registers.read(M0)], "effect");
    send.form += " convergent nomerge";
    if (profile.waveSize > LANES) send.guard = isOwn;
  }
}

function ask(operation: Operation, type: "i32" | "i64"): void {
  const { b, context } = operation, message = operation.field("src0");
  if (message === Message.realTime) {
    return operation.write(b.resize(b.call("readsteadycounter", "i64", [], "read"), type));
  }
  if (message !== Message.doorbell) operation.unsupported("it asks for something other than the time or its doorbell");
  if (!context.profile.isGfx12) {
    context.refuse("unsupported-on-target", "only gfx12 answers a request for the doorbell");
  }
  operation.write(b.call("amdgcn.s.sendmsg.rtn", type, [b.i32(message)], "effect"));
}

export function addControl(handlers: Handlers): void {
  for (const name of DROPPED) handlers.set(name, () => {});
  handlers.set("s_get_pc_i64", getPc);
  handlers.set("s_sendmsg", sendMessage);
  for (const size of [32, 64] as const) handlers.set(`s_sendmsg_rtn_b${size}`, (each) => ask(each, `i${size}`));
  handlers.set("s_get_shader_cycles_u64", (each) => each.write(each.b.call("readcyclecounter", "i64", [], "read")));
  // How long a wave sleeps changes no value, and only gfx12 takes the time from a register.
  handlers.set("s_sleep_var", ({ b }) => void b.call("amdgcn.s.sleep", "void", [b.i32(1)], "effect"));
  handlers.set("s_sleep", (operation) => {
    const { b } = operation, time = operation.field("simm16");
    if (time & SLEEP_FOREVER) operation.unsupported("it sleeps until another wave wakes it");
    b.call("amdgcn.s.sleep", "void", [b.i32(time & 0x7f)], "effect");
  });
  handlers.set("s_trap", (operation) => {
    if (operation.field("simm16") !== TRAP) operation.unsupported("only the trap that ends a kernel is supported");
    operation.b.call("trap", "void", [], "effect");
  });
}
