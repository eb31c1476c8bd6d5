/**
 * Counts what a run of an unprofiled object executes, as the judge of a profile.
 *
 * @module
 */

import type { Instruction } from "../../../lib/emulate/instruction.ts";
import type { Launch } from "../../../lib/emulate/launch.ts";
import type { Wave } from "../../../lib/emulate/wave.ts";
import { Flow } from "../../../lib/isa/types.ts";
import { buffersOf } from "../../../lib/object/buffers.ts";
import { contentsOf } from "../../../lib/profile/contents.ts";
import { type Profile, profileFrom } from "../../../lib/profile/format.ts";
import { entryOf } from "../../../lib/support/cached.ts";
import { hex } from "../../../lib/support/text.ts";

export class Visits {
  readonly #byAddress = new Map<number, { count: number; lanes: number; isLeader: boolean }>();

  /** For `RunOptions.trace`. */
  readonly trace = (wave: Wave, { address }: Instruction): void => {
    const visit = entryOf(this.#byAddress, address, () => ({ count: 0, lanes: 0, isLeader: false }));
    visit.count++;
    for (let lane = 0; lane < wave.size; lane++) visit.lanes += Number(wave.isActive(lane));
    visit.isLeader ||= wave.previous?.opcode.flow !== Flow.Next;
  };

  /** How often the instruction at an address ran. */
  countAt(address: number): number {
    return this.#byAddress.get(address)?.count ?? 0;
  }

  /** The first thing that the profile has wrong. It must have a block wherever a wave started, or went after a branch. */
  mismatch({ blocks }: Profile): string | undefined {
    for (const { address, count, lanes } of blocks) {
      const seen = this.#byAddress.get(address) ?? { count: 0, lanes: 0 };
      if (count !== seen.count) return `the block at ${hex(address)} has the count ${count}, not ${seen.count}`;
      if ((lanes ?? seen.lanes) !== seen.lanes) {
        return `the block at ${hex(address)} has ${lanes} lanes, not ${seen.lanes}`;
      }
    }
    const starts = new Set(blocks.map(({ address }) => address));
    const [missed] = [...this.#byAddress].find(([address, { isLeader }]) => isLeader && !starts.has(address)) ?? [];
    return missed === undefined ? undefined : `no block starts at ${hex(missed)}`;
  }
}

/** For `RunOptions.onEnd`. */
export function profileAfter(launch: Launch): Profile {
  const buffers = buffersOf(launch.program.object);
  return profileFrom(buffers.map((each) => contentsOf(each, launch.readObject(each.address, each.size))))!;
}
