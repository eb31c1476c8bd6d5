/**
 * Fixed patterns of lanes reading each other: DPP, and the instructions that follow its rules. Every lane of the
 * target runs the move, so which source lanes are off is passed along as data.
 *
 * @module
 */

import type { Opcode } from "../isa/types.ts";
import type { RaiseContext } from "./context.ts";
import type { Value } from "./ir/graph.ts";

export interface Shuffle {
  /** Each lane's source lane; or an instruction that gives what that lane holds, and 0 if there is none. */
  readonly route: Value | ((word: Value) => Value);
  /** Lanes that are off supply their value too. */
  readonly fetchesInactive: boolean;
  /** A lane whose source is off or missing reads 0. Otherwise it is switched off. */
  readonly readsZero: boolean;
  /** The lanes that may be written. */
  readonly enabled: number;
}

/** An instruction with a DPP word. */
interface DppInstruction {
  readonly context: RaiseContext;
  readonly opcode: Opcode;
  field(name: string): number;
  unsupported(detail: string): never;
}

const ROW_SHARE = 0x150;
const ROW_XMASK = 0x160;

/** The moved words, and the lanes that the instruction then writes. */
export function fetchFromLanes(
  context: RaiseContext,
  words: readonly Value[],
  { route, fetchesInactive, readsZero, enabled }: Shuffle,
): { words: Value[]; mask: Value } {
  const { b, exec } = context;
  context.readsIdleLanes ||= fetchesInactive;
  const fetch = (word: Value): Value => {
    if (typeof route === "function") return route(fetchesInactive ? word : b.merge(context.on(exec), word, b.i32(0)));
    // LLVM takes a permute of a uniform value to be that value, even from a lane that does not run.
    const moved = word.constant === undefined ? context.projection.permute(word, route) : word;
    return fetchesInactive ? moved : b.select(b.compare("ne", b.and(b.shift("lshr", exec, route), 1), 0), moved, 0);
  };
  const moved = words.map(fetch);
  const mask = enabled === -1 ? exec : b.and(exec, enabled);
  return { words: moved, mask: readsZero ? mask : b.ballot(b.compare("ne", fetch(b.i32(1)), 0), mask) };
}

function isCommonControl(control: number): boolean {
  const isRowShift = control > 0x100 && control < 0x130 && (control & 0xf) !== 0;
  return control < 0x100 || isRowShift || control === 0x140 || control === 0x141;
}

export function dppShuffle(operation: DppInstruction): Shuffle {
  const { b, projection, profile } = operation.context, { lane } = projection;
  if (operation.opcode.dpp === "dpp8") {
    const selectors = b.i32(operation.field("dpp8"));
    const from = b.or(b.and(lane, 24), b.and(b.shift("lshr", selectors, b.mul(b.and(lane, 7), 3)), 7));
    return { route: from, fetchesInactive: operation.field("fi") !== 0, readsZero: true, enabled: -1 };
  }

  const control = operation.field("dpp_ctrl"), kind = control & ~0xf;
  if (!isCommonControl(control) && kind !== ROW_SHARE && kind !== ROW_XMASK) {
    operation.unsupported("its DPP control is reserved");
  }
  const move = (word: Value): Value =>
    b.call("amdgcn.update.dpp", "i32", [b.i32(0), word, b.i32(control), b.i32(0xf), b.i32(0xf), b.i1(true)], "lanes");
  const from = kind === ROW_SHARE ? b.or(b.and(lane, 16), control & 0xf) : b.xor(lane, control & 0xf);
  const rows = operation.field("row_mask"), banks = operation.field("bank_mask");
  let enabled = 0;
  for (let n = 0; n < 32; n++) enabled |= (rows >> (n >> 4) & banks >> (n >> 2 & 3) & 1) << n;
  return {
    route: isCommonControl(control) || profile.isGfx12 ? move : from,
    fetchesInactive: operation.field("fi") !== 0,
    readsZero: operation.field("bound_ctrl") !== 0,
    enabled,
  };
}
