/**
 * Follows copies backwards within a function, to the instructions that made a value. A call is taken to change nothing.
 *
 * @module
 */

import { ALL_LANES, lanesBefore } from "../../isa/data_flow.ts";
import { unseenLanes, type Values } from "./values.ts";

/** A place that the instruction at `at` reads. */
export interface Operand {
  readonly at: number;
  readonly place: number;
}

/** The positions of the instructions, other than copies, whose results may be in any of these operands. */
export function makersOf(values: Values, operands: readonly Operand[]): Set<number> {
  const { graph, listing } = values;
  const makers = new Set<number>();
  const seen = new Map<string, number>();
  const pending = operands.map(({ at, place }) => ({ block: graph.blockOf(at), at, place, lanes: ALL_LANES }));
  for (let point; (point = pending.pop()) !== undefined;) {
    const { block, place } = point;
    let lanes = unseenLanes(seen, `${block} ${point.at} ${place}`, point.lanes);
    for (let at = point.at; lanes !== 0 && at > graph.first(block);) {
      const flow = values.flowThrough(at = listing.previous(at), place);
      const write = flow?.writes.find((each) => each.place === place);
      if (write === undefined) continue;
      if (write.source !== "moved") makers.add(at);
      for (const move of write.source === "moved" ? flow!.moves : []) {
        if (move.to === place) pending.push({ block, at, place: move.from, lanes: lanesBefore(move, lanes) });
      }
      lanes &= ~write.kills;
    }
    if (lanes === 0) continue;
    for (const before of values.predecessors(block)) {
      pending.push({ block: before, at: values.end(before), place, lanes });
    }
  }
  return makers;
}
