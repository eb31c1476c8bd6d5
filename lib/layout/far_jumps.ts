/**
 * Chooses a window and register pairs for a trampoline that jumps through them.
 *
 * The window comes first, and the pairs are chosen for its final edges. In a crowded kernel a pair is usually dead
 * because it is about to be written; widen the window afterwards, and that write moves into the body, where the return
 * jump destroys it. Widening backwards fails in the mirror way. So the pair for the way in must be dead before the
 * window's first instruction, and the pair for each way out before the instruction that it leads to. They may differ.
 * Whatever else the target's far jump destroys must be dead at the same points.
 *
 * @module
 */

import { type Liveness, scalarLiveness } from "../analysis/liveness.ts";
import { OUTSTANDING_WORDS, outstandingUses, waitsFor } from "../analysis/outstanding.ts";
import type { Program } from "../analysis/program.ts";
import { emptySet, hasRegister } from "../analysis/scalar_set.ts";
import { Wait } from "../target/target.ts";
import type { SgprPolicy } from "./choices.ts";
import type { Stretch } from "./patches.ts";
import type { LentSgprs, SgprLender } from "./sgpr_policy.ts";
import type { Windows } from "./windows.ts";

/** How many neighbours on each side may be tried. */
const MAX_WIDENING = 12;

export interface FarWindow {
  readonly window: Stretch;
  readonly entryPair: LentSgprs;
  /** In the order of `Windows.exits`. */
  readonly exitPairs: readonly LentSgprs[];
  /** False if the jump is too long for the window, and needs a gateway. */
  readonly fits: boolean;
}

export class FarJumps {
  readonly #live = emptySet();
  readonly #liveness: Liveness;
  readonly #outstanding: ReturnType<typeof outstandingUses>;

  constructor(readonly program: Program, readonly windows: Windows, readonly lender: SgprLender) {
    this.#liveness = scalarLiveness(program);
    this.#outstanding = outstandingUses(program);
  }

  /** The smallest widening of `site` that holds a far jump; failing that, one that at least has the pairs. */
  find(site: Stretch, policy: SgprPolicy): FarWindow | undefined {
    const { windows } = this;
    const ends: { end: number; pairs: LentSgprs[] | undefined }[] = [];
    let widest: Stretch | undefined = site;
    let viaGateway: FarWindow | undefined;
    let start: Stretch | undefined = site;
    for (let back = 0; back <= MAX_WIDENING && start !== undefined; back++, start = windows.widenedBackwards(start)) {
      const entryPair = this.#entryPair(start, policy);
      for (let n = 0; entryPair !== undefined && n <= MAX_WIDENING; n++) {
        if (n === ends.length) {
          if (n > 0) widest &&= windows.widenedForwards(widest);
          if (widest === undefined) break;
          ends.push({ end: widest.end, pairs: this.#exitPairs(widest, policy) });
        }
        const { end, pairs: exitPairs } = ends[n];
        if (exitPairs === undefined) continue;
        const window = { first: start.first, end, block: site.block };
        if (windows.bytes(window) >= this.program.target.emit.farJump.bytes(entryPair.waits, true)) {
          return { window, entryPair, exitPairs, fits: true };
        }
        // The branch to a gateway drains replays itself.
        viaGateway ??= {
          window,
          entryPair: { ...entryPair, waits: entryPair.waits & ~Wait.Replay },
          exitPairs,
          fits: false,
        };
      }
    }
    return viaGateway;
  }

  #entryPair({ first, block }: Stretch, policy: SgprPolicy): LentSgprs | undefined {
    return this.#lend(block, policy, first, () => this.#outstanding.before(first));
  }

  #exitPairs(window: Stretch, policy: SgprPolicy): LentSgprs[] | undefined {
    const pairs: LentSgprs[] = [];
    for (const { to, branches } of this.windows.exits(window)) {
      const outstanding = (): Int32Array =>
        this.#outstandingAfter(to === window.end ? [window.end - 1, ...branches] : branches);
      const pair = this.#lend(window.block, policy, to, outstanding);
      if (pair === undefined) return undefined;
      pairs.push(pair);
    }
    return pairs;
  }

  #outstandingAfter(indexes: readonly number[]): Int32Array {
    if (indexes.length === 1) return this.#outstanding.after(indexes[0]);
    const all = new Int32Array(OUTSTANDING_WORDS);
    for (const index of indexes) this.#outstanding.after(index).forEach((bits, word) => all[word] |= bits);
    return all;
  }

  /** A pair that is dead before the instruction at `index`. */
  #lend(block: number, policy: SgprPolicy, index: number, outstanding: () => Int32Array): LentSgprs | undefined {
    const { program } = this;
    const { clobbers, acceptsVcc } = program.target.emit.farJump;
    const live = (): Int32Array => this.#liveness.before(index, this.#live);
    for (const register of clobbers) if (hasRegister(live(), register)) return undefined;
    const owner = program.sourceFunctionOf(block);
    const origin = program.graph.firstWords[block];
    const pair = this.lender.lend({ owner, origin, count: 2, policy, acceptsVcc, live, outstanding });
    if (pair === undefined) return undefined;
    // A caller may have left a load on its way to any register, named here or not.
    let waits = pair.waits | (owner.isSelfContained ? 0 : waitsFor(outstanding(), pair.first, 2) & Wait.ScalarMemory);
    // A dead register may still have a write on its way, which would land in the middle of the jump.
    for (const register of clobbers) waits |= waitsFor(outstanding(), register, 1);
    return waits === pair.waits ? pair : { ...pair, waits };
  }
}
