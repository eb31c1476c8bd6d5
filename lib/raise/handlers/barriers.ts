/**
 * Barrier instructions. A wave32 target keeps the signal and the wait apart; a wave64 gets one barrier, where the source
 * waits. Only gfx1250 has the cluster's barrier and named ones.
 *
 * @module
 */

import { SCC } from "../../isa/registers.ts";
import { Unraisable } from "../failure.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { HAS_SIGNALLED } from "../registers.ts";

const WORKGROUP_BARRIER = -1;
const CLUSTER_BARRIER = -3;
/** What must follow an instruction that answers in SCC, to give that as `$0`. */
const READ_SCC = "\ns_wait_kmcnt 0\ns_cselect_b32 $0, 1, 0";

/** Undefined if M0 has it. */
function barrierOf(operation: Operation): number | undefined {
  const bits = operation.constant(operation.sources[0]);
  return bits === undefined ? undefined : Number(BigInt.asIntN(32, bits));
}

function isNamed(id: number | undefined): boolean {
  return id === undefined || id >= 0;
}

function checkBarrier({ context }: Operation, id: number | undefined): void {
  if (id === CLUSTER_BARRIER) context.requireGfx1250("barriers across a cluster");
  else if (isNamed(id)) context.requireGfx1250("named barriers");
  else if (id !== WORKGROUP_BARRIER) context.refuse("unsupported-barrier", "it is the trap handler's barrier");
}

/** The instruction itself, as LLVM's intrinsics take no barrier from M0 with its count. `$0` is the `result`, if any. */
function verbatim(operation: Operation, start: string, result?: { readonly then: string }): Value {
  const { b } = operation, id = barrierOf(operation);
  const inputs = id === undefined ? [b.emit("readlane", "i32", [operation.source(0), b.i32(0)], "", "lanes")] : [];
  const constraints = [...result ? ["=s"] : [], ...inputs.map(() => "{m0}"), "~{scc}"];
  return b.assembly(`${start} ${id ?? "m0"}${result?.then ?? ""}`, constraints.join(), result ? "i32" : "void", inputs);
}

/**
 * The signal or the wait of a barrier that has no name. LLVM 22 moves a change of VGPR banks from after such an
 * instruction to before the one that precedes it, so on gfx1250 it must not see one.
 */
function unnamed({ b, context, opcode: { name } }: Operation, id: number): Value {
  const intrinsic = `amdgcn.${name.replaceAll("_", ".")}`, reportsFirst = name.endsWith("isfirst");
  if (!context.profile.isGfx1250) {
    const barrier = b.number(name.endsWith("wait") ? "i16" : "i32", id);
    return b.call(intrinsic, reportsFirst ? "i1" : "void", [barrier], "effect");
  }
  // A barrier that does nothing leaves SCC as it is.
  if (reportsFirst) {
    return b.compare(
      "ne",
      b.assembly(`s_cmp_eq_u32 0, 0\n${name} ${id}${READ_SCC}`, "=s,~{scc}", "i32", [], intrinsic),
      0,
    );
  }
  return b.assembly(`${name} ${id}`, "", "void", [], intrinsic);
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
  const { b, context } = operation, id = barrierOf(operation);
  checkBarrier(operation, id);
  if (!context.profile.hasSplitBarriers) {
    if (reportsFirst) context.refuse("unsupported-on-target", "a wave64 cannot tell which source wave came first");
    return alternate(operation, false);
  }
  b.fence("release", "workgroup");
  if (id === undefined || id >= 0) {
    const answer = verbatim(operation, operation.opcode.name, reportsFirst ? { then: READ_SCC } : undefined);
    if (reportsFirst) context.write(SCC, b.compare("ne", answer, 0));
  } else if (reportsFirst) context.write(SCC, unnamed(operation, id));
  else unnamed(operation, id);
}

function wait(operation: Operation): void {
  const { b, context } = operation, id = operation.signedField("simm16");
  checkBarrier(operation, id);
  if (!context.profile.hasSplitBarriers) {
    context.waitsForWorkgroup = true;
    return alternate(operation, true);
  }
  if (isNamed(id)) b.assembly(`s_barrier_wait ${id}`, "", "void");
  else unnamed(operation, id);
  b.fence("acquire", "workgroup");
}

export function addBarriers(handlers: Handlers): void {
  handlers.set("s_barrier_signal", (operation) => signal(operation, false));
  handlers.set("s_barrier_signal_isfirst", (operation) => signal(operation, true));
  handlers.set("s_barrier_wait", wait);
  for (const name of ["s_barrier_init", "s_barrier_join"]) {
    handlers.set(name, (operation) => {
      operation.context.requireGfx1250("named barriers");
      verbatim(operation, name);
    });
  }
  handlers.set("s_barrier_leave", ({ b, context }) => {
    context.requireGfx1250("named barriers");
    b.fence("release", "workgroup");
    context.write(SCC, b.compare("ne", b.assembly(`s_barrier_leave${READ_SCC}`, "=s,~{scc}", "i32"), 0));
  });
  handlers.set("s_get_barrier_state", (operation) => {
    operation.context.requireGfx1250("a barrier's state in this form");
    operation.write(verbatim(operation, "s_get_barrier_state $0,", { then: "\ns_wait_kmcnt 0" }));
  });
}
