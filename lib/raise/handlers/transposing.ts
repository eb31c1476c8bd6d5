/**
 * Loads that hand each lane's data to others. They take every lane to be on. Off gfx1250 the addresses change lanes
 * instead, and each lane loads its own elements one by one.
 *
 * @module
 */

import { pack } from "../float_formats.ts";
import { GLOBAL_POINTER, LDS_POINTER, type Type, type Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { inGlobal, ldsPlace } from "./addresses.ts";

interface Transposition {
  readonly type: Type;
  readonly bits: number;
  readonly count: number;
  /** The bits of a supplier's lane number that come from the element's index, lowest first. */
  readonly indexBits: readonly number[];
  /** Its other bits, by the bit of the receiving lane's number that they come from. */
  readonly laneBits: Readonly<Record<number, number>>;
}

const TRANSPOSITIONS: Readonly<Record<string, Transposition>> = {
  tr16_b128: { type: "<8 x i16>", bits: 16, count: 8, indexBits: [0, 1, 2], laneBits: { 3: 3, 4: 4 } },
  tr8_b64: { type: "<2 x i32>", bits: 8, count: 8, indexBits: [0, 1, 3], laneBits: { 3: 2, 4: 4 } },
  tr6_b96: { type: "<3 x i32>", bits: 6, count: 16, indexBits: [0, 1, 3, 4], laneBits: { 4: 2 } },
  tr4_b64: { type: "<2 x i32>", bits: 4, count: 16, indexBits: [0, 1, 2, 4], laneBits: { 4: 3 } },
};

function loadElements(operation: Operation, shape: Transposition, pointer: Value, guard?: Value): Value[] {
  const { b, context: { projection } } = operation, { lane } = projection, { bits, count } = shape;
  const addressType = pointer.type === LDS_POINTER ? "i32" : "i64";
  const address = b.split(b.cast("ptrtoint", pointer, addressType));
  const group = Object.entries(shape.laneBits)
    .reduce((all, [from, to]) => b.or(all, b.shift("shl", b.field(lane, +from, 1), to)), b.i32(0));
  // Six bits may lie in two bytes, but no load may go past the supplier's last.
  const size = 8 % bits === 0 ? 1 : 2, type = `i${8 * size}`, position = b.mul(b.and(lane, count - 1), bits);
  const byte = b.math("umin", b.shift("lshr", position, 3), bits * count / 8 - size);
  const pointers = Array.from({ length: count }, (_, n) => {
    const supplier = b.or(group, shape.indexBits.reduce((all, to, from) => all | (n >> from & 1) << to, 0));
    const start = b.join(address.map((word) => projection.permute(word, supplier)), addressType);
    return b.offset(b.cast("inttoptr", start, pointer.type), byte);
  });
  const loads = pointers.map((each) => b.emit("load", type, [each], `load ${type}, $0, align 1`, "read"));
  for (const load of loads) Object.assign(load, { guard, access: { writes: false, isCoherent: false } });
  const skipped = b.sub(position, b.mul(byte, 8));
  return pack(b, loads.map((load) => b.field(b.shift("lshr", b.resize(load, "i32"), skipped), 0, bits)), bits);
}

export function addTransposingLoads(handlers: Handlers): void {
  for (const [kind, shape] of Object.entries(TRANSPOSITIONS)) {
    const load = (operation: Operation, pointer: Value, guard?: Value): Value[] => {
      const { b, context } = operation;
      if (!context.profile.isGfx1250) return loadElements(operation, shape, pointer, guard);
      const name = pointer.type === GLOBAL_POINTER
        ? `global.load.${kind.replace(/^tr(8|16)/, "tr")}`
        : `ds.load.${kind}`;
      const value = b.call(`amdgcn.${name.replace("_", ".")}`, shape.type, [pointer], "read");
      return b.split(Object.assign(value, { guard, access: { writes: false, isCoherent: false } }));
    };
    handlers.set(`ds_load_${kind}`, (operation) => {
      const { context } = operation, first = operation.vgpr(operation.destination)!;
      context.readsIdleLanes = true;
      const { pointer } = ldsPlace(operation, operation.allLanes(operation.sources[0])[0], operation.field("offset"));
      load(operation, pointer).forEach((word, n) => context.write(first + n, word));
    });
    handlers.set(`global_load_${kind}`, (operation) => {
      const { pointer, on } = inGlobal(operation, shape.bits * shape.count / 8);
      operation.writeRegisters(load(operation, pointer, on));
    });
  }
}
