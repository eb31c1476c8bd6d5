/**
 * Makes the watchers of a launch's waves.
 *
 * @module
 */

import { timingsFor } from "../../isa/rules/tables.ts";
import type { Xnack } from "../../isa/rules/types.ts";
import type { Isa } from "../../isa/types.ts";
import type { BlockMemory } from "../memory.ts";
import type { Stepping, Watcher, Wave } from "../wave.ts";
import { CopyWatcher, LdsCopies } from "./copies.ts";
import { HazardLog } from "./log.ts";
import { RuleWatcher } from "./rules.ts";
import { Steps } from "./steps.ts";

export class Watchers {
  readonly log: HazardLog = new HazardLog();
  readonly #steps: Steps;

  constructor(isa: Isa, stepping: Stepping, xnack: Xnack) {
    this.#steps = new Steps(timingsFor(isa, stepping, xnack));
  }

  forWorkgroup(lds: BlockMemory): (wave: Wave) => Watcher {
    const { log } = this, copies = new LdsCopies(lds, lds.size);
    return (wave) => ({ rules: new RuleWatcher(wave, this.#steps, log), copies: new CopyWatcher(wave, copies, log) });
  }
}
