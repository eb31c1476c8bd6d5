/**
 * Finds the releases that have no write-back. On gfx1250 a wave may release to the whole device by waiting for its
 * stores and then writing a flag at device scope. gfx942 and gfx950 have several L2 caches, and must write one back in
 * between. So a coherent write gets a device-wide fence if writes may have been waited for, by this wave or by one that
 * it has met, since the last such fence.
 *
 * @module
 */

import type { Builder } from "./builder.ts";
import { type Block, LDS_POINTER, type Value } from "./graph.ts";

/** Where paths meet, the highest holds. */
const Writes = { published: 0, issued: 1, awaited: 2 } as const;

function writesMemory({ access, args }: Value): boolean {
  return access?.writes === true && args[0].type !== LDS_POINTER;
}

function needsFence(value: Value, state: number): boolean {
  return state === Writes.awaited && writesMemory(value) && value.access!.isDeviceWide === true;
}

/** With `othersRelease`, an acquire may take over writes that another wave of the workgroup has waited for. */
function stateAfter(value: Value, state: number, othersRelease: boolean): number {
  if (writesMemory(value)) return needsFence(value, state) ? Writes.issued : Math.max(state, Writes.issued);
  if (value.fence === undefined) return state;
  const { ordering, scope } = value.fence;
  if (scope !== "workgroup") return ordering === "acquire" ? state : Writes.published;
  return (ordering === "acquire" ? othersRelease : state === Writes.issued) ? Writes.awaited : state;
}

/** The state at the start of each block, and whether any write is ever waited for. */
function solve(blocks: readonly Block[], othersRelease: boolean): { states: number[]; awaits: boolean } {
  const states: number[] = blocks.map(() => Writes.published), pending = new Set(blocks);
  let awaits = false;
  for (const block of pending) {
    pending.delete(block);
    let state = states[block.order];
    for (const value of block.values) {
      state = stateAfter(value, state, othersRelease);
      awaits ||= state === Writes.awaited;
    }
    for (const next of block.successors.filter(({ order }) => states[order] < state)) {
      states[next.order] = state;
      pending.add(next);
    }
  }
  return { states, awaits };
}

export function addWriteBacks(blocks: readonly Block[], b: Builder): void {
  if (!solve(blocks, false).awaits) return;
  const { states } = solve(blocks, true);
  for (const block of blocks) {
    const { values } = b.block = block;
    let state = states[block.order];
    block.values = [];
    for (const value of values) {
      if (needsFence(value, state)) b.fence("release", "agent");
      block.values.push(value);
      state = stateAfter(value, state, true);
    }
  }
}
