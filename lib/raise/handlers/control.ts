/**
 * Instructions that act on the wave itself: waits, hints, modes, barriers, and reading the PC.
 *
 * @module
 */

import { pcResult } from "../../analysis/pc_flow.ts";
import { referenceAt } from "../../analysis/references.ts";
import { SCC } from "../../isa/registers.ts";
import { CLUSTER_POSITION, clusterShape, initialMode } from "../entry.ts";
import { Unraisable } from "../failure.ts";
import { GLOBAL_POINTER } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { HAS_SIGNALLED } from "../registers.ts";

/** They change no value, and LLVM adds its own waits. `s_set_vgpr_msb` has been applied to the operands. */
// deno-fmt-ignore
const DROPPED = [
  "s_nop", "v_nop", "ds_nop", "s_clause", "s_delay_alu", "s_wait_alu", "s_wait_xcnt", "s_wait_kmcnt", "s_wait_dscnt",
  "s_wait_loadcnt", "s_wait_loadcnt_dscnt", "s_set_vgpr_msb", "s_version", "s_setprio",
  "s_setprio_inc_wg", "s_incperflevel", "s_decperflevel", "s_wakeup", "s_icache_inv", "s_prefetch_inst",
  "s_prefetch_inst_pc_rel", "s_prefetch_data", "s_prefetch_data_pc_rel", "s_buffer_prefetch_data",
  "global_prefetch_b8", "flat_prefetch_b8", "s_atc_probe", "s_atc_probe_buffer", "v_pipeflush",
];

const HardwareRegister = { mode: 1, schedulingMode: 26, status2: 28 } as const;
/** The bits of MODE that change no result once banks are resolved: the banks, prefetch and replay. */
const HARMLESS_MODE_BITS = 0x030ff000;
const WORKGROUP_BARRIER = -1;
const CLUSTER_BARRIER = -3;
const DEALLOCATE_VGPRS = 3;
const SLEEP_FOREVER = 0x8000;
const TRAP = 2;

function hardwareField(operation: Operation): { id: number; first: number; width: number } {
  const bits = operation.field("simm16");
  return { id: bits & 0x3f, first: bits >> 6 & 31, width: (bits >> 11) + 1 };
}

/** Compilers set modes to what they already are. */
function keepMode({ context }: Operation, first: number, width: number, value: bigint | undefined): void {
  const checked = (2 ** width - 1) << first & ~HARMLESS_MODE_BITS;
  if (checked === 0) return;
  if (value === undefined || ((Number(value) << first ^ initialMode(context.kernel)) & checked) !== 0) {
    context.refuse("unsupported-floating-point-mode", "it changes MODE");
  }
}

function setRegister(operation: Operation): void {
  const { id, first, width } = hardwareField(operation);
  if (id === HardwareRegister.mode) keepMode(operation, first, width, operation.read(operation.operands[1]).constant);
  else if (id !== HardwareRegister.schedulingMode) operation.unsupported(`it writes hardware register ${id}`);
}

function getRegister(operation: Operation): void {
  const { b, context } = operation, { id, first, width } = hardwareField(operation);
  const shape = clusterShape(context.kernel) ?? [1, 1, 1];
  if (id === HardwareRegister.mode && first + width <= 8) {
    return operation.write(b.field(b.i32(initialMode(context.kernel)), first, width));
  }
  if (id === HardwareRegister.status2 && context.profile.isGfx1250) {
    return operation.write(b.call("amdgcn.s.getreg", "i32", [b.i32(operation.field("simm16"))]));
  }
  // Code only asks whether the cluster's id is zero, which means that there is no cluster.
  if (id === HardwareRegister.status2 && first === 6 && width === 4) {
    return operation.write(b.i32(shape.some((size) => size > 1) ? 1 : 0));
  }
  if (id === HardwareRegister.status2 && first === 21 && width === 4) {
    const [x, y, z] = [0, 4, 8].map((at) => b.field(context.registers.read(CLUSTER_POSITION), at, 4));
    return operation.write(b.add(x, b.mul(b.add(y, b.mul(z, shape[1])), shape[0])));
  }
  operation.write(context.unknown(`it uses bits ${first + width - 1}:${first} of hardware register ${id}`));
}

/** gfx1250 keeps its split barriers. Other targets get one barrier, where the source waits. */
function checkBarrier(operation: Operation, id: number | undefined): asserts id is number {
  const { context } = operation;
  if (id === WORKGROUP_BARRIER) return;
  if (id !== CLUSTER_BARRIER) context.refuse("unsupported-barrier", "it is neither the workgroup's nor the cluster's");
  context.requireGfx1250("barriers across a cluster");
}

/** Claims that the wave has signalled since it last waited, or that it has not, and then makes it the opposite. */
function alternate({ b, context }: Operation, hasSignalled: boolean): void {
  const detail = "the workgroup's signals and waits do not alternate on every path";
  const state = context.registers.read(HAS_SIGNALLED);
  context.obligations.push([state, hasSignalled, new Unraisable("unsupported-barrier", detail, b.site)]);
  context.write(HAS_SIGNALLED, b.i1(!hasSignalled));
  if (hasSignalled) context.signallingBlocks.delete(b.block);
  else context.signallingBlocks.add(b.block);
}

function signal(operation: Operation, reportsFirst: boolean): void {
  const { b, context } = operation, bits = operation.constant(operation.sources[0]);
  const id = bits === undefined ? undefined : Number(BigInt.asIntN(32, bits));
  checkBarrier(operation, id);
  if (!context.profile.isGfx1250) {
    if (reportsFirst) context.requireGfx1250("a barrier that tells which wave came first");
    return alternate(operation, false);
  }
  b.fence("release", "workgroup");
  if (reportsFirst) context.write(SCC, b.call("amdgcn.s.barrier.signal.isfirst", "i1", [b.i32(id)], "effect"));
  else b.call("amdgcn.s.barrier.signal", "void", [b.i32(id)], "effect");
}

function wait(operation: Operation): void {
  const { b, context } = operation, id = operation.signedField("simm16");
  checkBarrier(operation, id);
  if (!context.profile.isGfx1250) {
    context.waitsForWorkgroup = true;
    return alternate(operation, true);
  }
  b.call("amdgcn.s.barrier.wait", "void", [b.number("i16", id)], "effect");
  b.fence("acquire", "workgroup");
}

/** An address of code stays the number that it was. One of data is rebased on the span that its uses reach. */
function getPc(operation: Operation): void {
  const { b, context, at } = operation, { decoded, program, data } = context.source;
  const { kind, uses } = referenceAt(decoded.references, at)!, pc = pcResult(program, at);
  if (kind === "opaque") context.refuse("unsupported-data-reference", "what becomes of the address is not known");
  if (kind !== "data") return operation.write(b.number("i64", pc));
  const spans = new Set(uses.filter((use) => use.kind !== "prefetch").map(({ delta }) => data.spanAt(pc + delta)));
  const [span] = spans;
  if (span < 0 || spans.size > 1) {
    context.refuse("unsupported-data-reference", "the address is in no one part of the data");
  }
  context.data.add(span);
  operation.write(b.cast("ptrtoint", b.literal(GLOBAL_POINTER, data.pointer(span, pc)), "i64"));
}

export function addControl(handlers: Handlers): void {
  for (const name of DROPPED) handlers.set(name, () => {});
  handlers.set("s_setreg_b32", setRegister).set("s_setreg_imm32_b32", setRegister).set("s_getreg_b32", getRegister);
  handlers.set("s_round_mode", (operation) => keepMode(operation, 0, 4, BigInt(operation.field("simm16"))));
  handlers.set("s_denorm_mode", (operation) => keepMode(operation, 4, 4, BigInt(operation.field("simm16"))));
  handlers.set("s_barrier_signal", (operation) => signal(operation, false));
  handlers.set("s_barrier_signal_isfirst", (operation) => signal(operation, true));
  handlers.set("s_barrier_wait", wait);
  handlers.set("s_get_pc_i64", getPc);
  handlers.set("s_sendmsg", (operation) => {
    if (operation.field("simm16") !== DEALLOCATE_VGPRS) operation.unsupported("it sends a message");
  });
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
