/**
 * MODE and the other hardware registers. A write to MODE only changes a value here; `modes.ts` gives it its effect.
 *
 * @module
 */

import { CLUSTER_POSITION, clusterShape } from "../entry.ts";
import type { Value } from "../ir/graph.ts";
import { RESULT_BITS } from "../modes.ts";
import type { Handlers, Operation } from "../operands.ts";
import { MODE } from "../registers.ts";

const HardwareRegister = { mode: 1, schedulingMode: 26, status2: 28, cyclesLow: 29, cyclesHigh: 30 } as const;

function hardwareField(operation: Operation): { id: number; first: number; width: number } {
  const bits = operation.field("simm16");
  return { id: bits & 0x3f, first: bits >> 6 & 31, width: (bits >> 11) + 1 };
}

function setMode({ b, context }: Operation, first: number, width: number, value: Value): void {
  const written = (2 ** width - 1) << first & RESULT_BITS;
  if (written === 0) return;
  context.write(
    MODE,
    b.or(b.and(context.registers.read(MODE), ~written), b.and(b.shift("shl", value, first), written)),
  );
}

function setRegister(operation: Operation): void {
  const { id, first, width } = hardwareField(operation);
  if (id === HardwareRegister.mode) setMode(operation, first, width, operation.read(operation.operands[1]));
  else if (id !== HardwareRegister.schedulingMode) operation.unsupported(`it writes hardware register ${id}`);
}

function getRegister(operation: Operation): void {
  const { b, context } = operation, { id, first, width } = hardwareField(operation);
  const shape = clusterShape(context.kernel) ?? [1, 1, 1];
  if (id === HardwareRegister.mode) {
    const known = context.registers.read(MODE), others = (2 ** width - 1) << first & ~RESULT_BITS;
    const rest = others && b.and(context.unknown("it uses bits of MODE that the target sets for itself"), others);
    return operation.write(b.field(b.or(known, rest), first, width));
  }
  if (id === HardwareRegister.cyclesLow || id === HardwareRegister.cyclesHigh) {
    const words = b.split(b.call("readcyclecounter", "i64", [], "read"));
    return operation.write(b.field(words[id - HardwareRegister.cyclesLow], first, width));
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

export function addHardwareRegisters(handlers: Handlers): void {
  handlers.set("s_setreg_b32", setRegister).set("s_setreg_imm32_b32", setRegister).set("s_getreg_b32", getRegister);
  for (const [name, first] of [["s_round_mode", 0], ["s_denorm_mode", 4]] as const) {
    handlers.set(name, (operation) => setMode(operation, first, 4, operation.b.i32(operation.field("simm16"))));
  }
}
