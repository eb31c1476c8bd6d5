/**
 * Instructions that name lanes or move data between them.
 *
 * @module
 */

import { fetchFromLanes } from "../dpp.ts";
import type { Builder } from "../ir/builder.ts";
import type { Value } from "../ir/graph.ts";
import type { Handler, Handlers, Operation } from "../operands.ts";
import { LANES } from "../projection.ts";

const ROW = 16;

function laneNumber(operation: Operation): Value {
  const { b } = operation, number = operation.source(1);
  return number.constant === undefined ? b.and(number, LANES - 1) : b.i32(Number(number.constant) % LANES);
}

function readLane(operation: Operation, lane: Value): void {
  operation.write(
    operation.b.emit("readlane", "i32", [operation.allLanes(operation.sources[0])[0], lane], "", "lanes"),
  );
}

/** Each lane takes the word of the lane that it names, or 0 if that one is off. */
function gather(operation: Operation, word: Value, from: Value, fetchesInactive: boolean = false): void {
  const shuffle = { route: from, fetchesInactive, readsZero: true, enabled: -1 };
  operation.writeRegisters(fetchFromLanes(operation.context, [word], shuffle).words);
}

function permuteRows(crosses: boolean, isVariable: boolean): Handler {
  return (operation) => {
    const { b, context } = operation, { lane } = context.projection;
    const selectors = operation.sources.slice(1).map((operand) => operation.read(operand));
    const move = (word: Value): Value => {
      const args = [b.i32(0), word, ...selectors, b.i1(false), b.i1(true)];
      return b.call(crosses ? "amdgcn.permlanex16" : "amdgcn.permlane16", "i32", args, "lanes");
    };
    const chosen = isVariable
      ? selectors[0]
      : b.resize(b.shift("lshr", b.pair(selectors[0], selectors[1]), b.shift("shl", lane, 2)), "i32");
    const from = b.or(b.and(crosses ? b.not(lane) : lane, ROW), b.and(chosen, ROW - 1));
    const route = context.profile.waveSize === LANES && !isVariable ? move : from;
    // Here `op_sel` holds DPP's `fi` and `bound_ctrl`.
    const [fetchesInactive, readsZero] = [0, 1].map((bit) => (operation.field("op_sel") >> bit & 1) === 1);
    const shuffle = { route, fetchesInactive, readsZero, enabled: -1 };
    const { words, mask } = fetchFromLanes(context, operation.allLanes(operation.sources[0]), shuffle);
    operation.mask = mask;
    operation.writeRegisters(words);
  };
}

/** The lane that this one reads under a `ds_swizzle_b32` pattern. */
function swizzleSource({ b, context: { projection: { lane } } }: Operation, pattern: number): Value {
  const low = pattern & 31, middle = pattern >> 5 & 31;
  if (pattern >= 0xe000) {
    const kept = [...low.toString(2)].filter((digit) => digit === "1").length;
    return b.or(b.shift("lshr", b.shift("lshr", b.math("bitreverse", lane), 27), kept), b.and(lane, low));
  }
  if (pattern >= 0xc000) return b.or(b.and(lane, low), b.and(b.add(lane, pattern >> 10 & 1 ? -middle : middle), ~low));
  if (pattern < 0x8000) return b.xor(b.or(b.and(lane, low), middle), pattern >> 10);
  return b.or(b.and(lane, ~3), b.and(b.shift("lshr", b.i32(pattern), b.shift("shl", b.and(lane, 3), 1)), 3));
}

/** For each way of permuting within groups of `width` lanes, the lane that `lane` reads. */
const IN_GROUPS: Readonly<Record<string, (b: Builder, lane: Value, amount: Value, width: Value) => Value>> = {
  bcast: memberOfGroup,
  up: (b, lane, amount, width) =>
    b.select(b.compare("ult", b.and(lane, b.sub(width, 1)), amount), lane, b.sub(lane, amount)),
  down: (b, lane, amount, width) => {
    const above = b.and(b.not(lane), b.sub(width, 1));
    return b.select(b.compare("ule", amount, above), b.add(lane, amount), lane);
  },
  xor: (b, lane, amount, width) => {
    const other = b.xor(lane, amount), last = b.and(b.or(lane, b.sub(width, 1)), LANES - 1);
    return b.select(b.compare("ule", other, last), other, lane);
  },
};

function memberOfGroup(b: Builder, lane: Value, member: Value, width: Value): Value {
  const within = b.sub(width, 1);
  return b.add(b.and(lane, b.not(within)), b.and(b.and(member, 63), within));
}

/** Only the lanes that are on may send, so this one permute runs under EXEC. */
function scatter(operation: Operation): void {
  const { b, context } = operation, lane = b.field(b.add(operation.source(0), operation.field("offset")), 2, 5);
  const address = b.shift("shl", b.or(lane, context.projection.firstLane), 2);
  const received = b.call("amdgcn.ds.permute", "i32", [address, operation.source(1)], "read");
  received.guard = context.on(operation.mask);
  operation.write(received);
}

export function addLaneOperations(handlers: Handlers): void {
  for (const [name, choose] of Object.entries(IN_GROUPS)) {
    handlers.set(`v_permlane_${name}_b32`, (operation) => {
      const from = choose(operation.b, operation.context.projection.lane, operation.source(1), operation.source(2));
      gather(operation, operation.allLanes(operation.sources[0])[0], from, true);
    });
  }
  handlers.set("v_permlane_idx_gen_b32", (operation) => {
    const { b, context } = operation;
    operation.write(
      b.shift("shl", memberOfGroup(b, context.projection.lane, operation.source(0), operation.source(1)), 2),
    );
  });
  // A wave32 has no other half to swap with.
  handlers.set("v_permlane64_b32", () => {});
  handlers.set("ds_permute_b32", scatter);
  handlers.set("v_readlane_b32", (operation) => readLane(operation, laneNumber(operation)));
  handlers.set("v_readfirstlane_b32", (operation) => {
    const { b, context } = operation;
    // With no lane on, the count is 32, and so the lane is 0.
    readLane(operation, b.and(b.call("cttz", "i32", [context.exec, b.i1(false)]), LANES - 1));
  });
  handlers.set("v_writelane_b32", (operation) => {
    const { b, context } = operation, register = operation.vgpr(operation.destination)!;
    const args = [operation.source(0), laneNumber(operation), context.registers.read(register)];
    context.write(register, b.emit("writelane", "i32", args, "", "lanes"));
  });
  handlers.set("v_mbcnt_lo_u32_b32", (operation) => {
    operation.write(operation.context.projection.countBelow(operation.source(0), operation.source(1)));
  });
  handlers.set("v_mbcnt_hi_u32_b32", (operation) => operation.write(operation.source(1)));

  for (const [name, fetchesInactive] of [["ds_bpermute_b32", false], ["ds_bpermute_fi_b32", true]] as const) {
    handlers.set(name, (operation) => {
      const { b } = operation, from = b.shift("lshr", b.add(operation.source(0), operation.field("offset")), 2);
      gather(operation, operation.allLanes(operation.sources[1])[0], from, fetchesInactive);
    });
  }
  handlers.set("ds_swizzle_b32", (operation) => {
    gather(operation, operation.allLanes(operation.sources[0])[0], swizzleSource(operation, operation.field("offset")));
  });
  for (const [name, crosses] of [["v_permlane16", false], ["v_permlanex16", true]] as const) {
    handlers.set(`${name}_b32`, permuteRows(crosses, false)).set(`${name}_var_b32`, permuteRows(crosses, true));
  }
  handlers.set("v_permlane16_swap_b32", (operation) => {
    const { b, context } = operation, { projection } = context, [first, second] = operation.operands;
    const [x, y] = [first, second].map((operand) => operation.allLanes(operand)[0]);

    const isUpper = b.compare("uge", projection.lane, ROW);
    const received = projection.permute(b.select(isUpper, x, y), b.xor(projection.lane, ROW));
    context.readsIdleLanes = true;
    if (operation.vgpr(first) === operation.vgpr(second)) return operation.write(received);
    operation.write(b.select(isUpper, received, x), first);
    operation.write(b.select(isUpper, y, received), second);
  });
}
