/**
 * Chooses the launches of a kernel, and makes one outcome of their comparisons.
 *
 * @module
 */

import { DEFAULT_STEP_BUDGET } from "../../emulate/run.ts";
import { Trait } from "../../isa/types.ts";
import { InputError } from "../../support/errors.ts";
import { hex } from "../../support/text.ts";
import type { KernelPair } from "../program/kernels.ts";
import { type Comparison, KernelComparer, type Setting } from "./kernel_comparison.ts";
import { FIRST_INVENTIONS, FURTHER_INVENTIONS, givenLaunch, inventedLaunch, type Invention } from "./launches.ts";
import { type GivenLaunch, INVENTED_STEP_BUDGET, type Outcome } from "./types.ts";

/** The most telling first. */
const PRECEDENCE: readonly Comparison["kind"][] = ["different", "undecided", "excused", "same", "no-result"];

export class KernelRunner {
  readonly comparer: KernelComparer;

  constructor(
    private readonly setting: Setting,
    private readonly seed: number,
    private readonly stepBudget: number | undefined,
  ) {
    this.comparer = new KernelComparer(setting);
  }

  /**
   * The user asked for this comparison, so one that cannot be made is no pass.
   *
   * @throws {InputError} If the launch does not suit the kernel.
   */
  runGiven(pair: KernelPair, launch: GivenLaunch): Outcome {
    const budget = this.stepBudget ?? DEFAULT_STEP_BUDGET;
    const { kind, reason } = this.comparer.compare(pair, givenLaunch(launch), { budget });
    return kind === "same" ? { kind } : { kind: kind === "different" ? kind : "not-run", reason };
  }

  runInvented(pair: KernelPair): Outcome {
    const kernel = new InventedLaunches(this.comparer, this.setting, pair, this.seed, this.stepBudget);
    try {
      for (const invention of FIRST_INVENTIONS) kernel.run(invention);
      for (const invention of FURTHER_INVENTIONS) if (kernel.result().kind === "no-result") kernel.run(invention);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { kind: "not-compared", reason: error.message };
    }
    const { kind, reason } = kernel.result();
    if (kind === "same") return { kind };
    return { kind: kind === "different" ? kind : kind === "undecided" ? "not-run" : "not-compared", reason };
  }
}

/**
 * The invented launches of one kernel.
 *
 * Where the source reads its own code as data, the rewrite must read its own too. But an invented index can also run
 * past a variable and into the code. The lowest address that a load reads from the object, over all launches, tells the
 * two apart: it lies in the code only if the load was meant for the code.
 */
class InventedLaunches {
  readonly #comparisons: Comparison[] = [];
  /** The differences that show only when the rewrite reads its own code, and the loads that read the source's. */
  readonly #codeDifferences: { readonly reason: string; readonly loads: readonly number[] }[] = [];
  /** By the address of a load. */
  readonly #lowestRead = new Map<number, number>();
  /**
   * How tensor copies are made; the next way is tried if the source stops at one. A multicast copy needs a cluster,
   * which the metadata need not ask for, and a descriptor that comes from seeded memory is no descriptor.
   */
  #copies: "alone" | "in-cluster" | "skipped" = "alone";

  constructor(
    private readonly comparer: KernelComparer,
    private readonly setting: Setting,
    private readonly pair: KernelPair,
    private readonly seed: number,
    private readonly budget: number = INVENTED_STEP_BUDGET,
  ) {}

  run(invention: Invention): void {
    const { comparer, pair, budget } = this;
    const launch = inventedLaunch(pair.old, invention, this.seed, this.#copies === "in-cluster");
    const options = { budget, skipsCopies: this.#copies === "skipped" };
    const loads = new Set<number>();
    const onObjectLoad = (pc: number, address: number): void => {
      this.#lowestRead.set(pc, Math.min(address, this.#lowestRead.get(pc) ?? address));
      if (this.setting.listing.old.holds(address)) loads.add(pc);
    };
    const { source, ...comparison } = comparer.compare(pair, launch, {
      ...options,
      readsSourceImage: true,
      onObjectLoad,
    });
    if (source.fault !== undefined && this.#isTensorCopy(source.fault.address) && this.#copies !== "skipped") {
      this.#copies = this.#copies === "alone" ? "in-cluster" : "skipped";
      return this.run(invention);
    }
    const withOwnCode = loads.size === 0 ? comparison : comparer.compare(pair, launch, options);
    if (withOwnCode.kind === "different" && comparison.kind !== "different") {
      this.#codeDifferences.push({ reason: withOwnCode.reason, loads: [...loads] });
    } else this.#comparisons.push({ kind: withOwnCode.kind, reason: withOwnCode.reason });
  }

  #isTensorCopy(oldAddress: number): boolean {
    const { listing } = this.setting;
    const oldAt = listing.old.position(oldAddress);
    return oldAt !== 0 && (listing.isa.traits[listing.sourceId(oldAt)] & Trait.Tensor) !== 0;
  }

  result(): Comparison {
    const all = this.#comparisons.concat(this.#codeDifferences.map(({ reason, loads }): Comparison => {
      const meant = loads.find((pc) => this.setting.listing.old.holds(this.#lowestRead.get(pc)!));
      return meant !== undefined
        ? { kind: "different", reason: `the load at ${hex(meant)} of the source reads code as data, and ${reason}` }
        : { kind: "excused", reason: `the load at ${hex(loads[0])} of the source runs past its data into the code` };
    }));
    return PRECEDENCE.flatMap((kind) => all.filter((each) => each.kind === kind))[0];
  }
}
