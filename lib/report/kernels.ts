/**
 * The report's record of each kernel: what the plan chose for it, and how many SGPRs are live along its code.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { emptySet } from "../analysis/scalar_set.ts";
import type { Choices } from "../layout/choices.ts";
import { functionPlans, type Plan, planForObject } from "../rewrite/plan.ts";
import type { SiteRecord } from "../rewrite/result.ts";
import type { KernelRecord, Pressure } from "./format.ts";

const MOST_SAMPLES = 256;
/** s96 to s105. The special registers above them are not counted. */
const LAST_WORD_SGPRS = (1 << 10) - 1;

/** In address order. Empty if some code cannot be followed, since nothing is then known of liveness or functions. */
export function describeKernels(
  decoded: DecodedObject,
  plan: Plan,
  sites: readonly SiteRecord[],
  withPressure: boolean,
): KernelRecord[] {
  if (decoded.stops.length > 0) return [];
  const { program } = decoded;
  const { object } = program;
  const planFor = functionPlans(plan, decoded);
  const ownPasses = planForObject(plan, object).passes;
  const kernels = new Map(object.kernels.map((kernel) => [kernel.name, kernel]));
  // A rule for a range of addresses may turn a pass on away from the entry.
  const firstSites = new Map(sites.toReversed().map(({ pass, kernel, address }) => [`${pass} ${kernel}`, address]));
  return Array.from(blocksByOwner(program), ([name, blocks]): KernelRecord => {
    const address = program.addressOf(program.blockStarts[blocks[0]]);
    const last = program.blockStarts[blocks.at(-1)! + 1] - 1;
    const size = program.addressOf(last) + 4 * program.wordCount(last) - address;
    const functionPlan = planFor(program.functionOf(blocks[0]));
    const choices = plainChoices(functionPlan.choices);
    const passes = ownPasses.flatMap((pass) => {
      const chosen = functionPlan.choicesAt(pass, firstSites.get(`${pass.name} ${name}`) ?? address);
      return chosen === undefined ? [] : [[pass.name, plainChoices(chosen)] as const];
    });
    const differing = passes.filter(([, chosen]) => JSON.stringify(chosen) !== JSON.stringify(choices));
    const kernel = kernels.get(name);
    return {
      name,
      kind: kernel === undefined ? "function" : "kernel",
      address,
      size,
      sgprCount: kernel?.sgprCount,
      vgprCount: kernel?.vgprCount,
      ...choices,
      passes: passes.map(([pass]) => pass),
      passChoices: differing.length > 0 ? Object.fromEntries(differing) : undefined,
      pressure: withPressure ? pressureAlong(program, blocks, address, size) : undefined,
    };
  });
}

function plainChoices({ placement, farJump, sgprPolicy }: Choices): Choices {
  return { placement, farJump, sgprPolicy };
}

function blocksByOwner(program: Program): Map<string, number[]> {
  const owners = new Map<string, number[]>();
  for (let block = 0; block < program.graph.blockCount; block++) {
    const name = ownerName(program, program.graph.firstWords[block]);
    const blocks = owners.get(name);
    if (blocks === undefined) owners.set(name, [block]);
    else blocks.push(block);
  }
  return owners;
}

function pressureAlong(program: Program, blocks: readonly number[], start: number, size: number): Pressure {
  const step = 4 * Math.ceil(size / 4 / MOST_SAMPLES);
  const live: number[] = Array(Math.ceil(size / step)).fill(0);
  const liveness = scalarLiveness(program);
  const set = emptySet();
  for (const block of blocks) {
    let offset = program.addressOf(program.blockStarts[block]) - start;
    for (let index = program.blockStarts[block]; index < program.blockStarts[block + 1]; index++) {
      liveness.before(index, set);
      const count = bitCount(set[0]) + bitCount(set[1]) + bitCount(set[2]) + bitCount(set[3] & LAST_WORD_SGPRS);
      const end = offset + 4 * program.wordCount(index);
      for (let n = Math.floor(offset / step); n * step < end; n++) live[n] = Math.max(live[n], count);
      offset = end;
    }
  }
  return { step, live };
}

function bitCount(word: number): number {
  const pairs = word - (word >>> 1 & 0x55555555);
  const nibbles = (pairs & 0x33333333) + (pairs >>> 2 & 0x33333333);
  return Math.imul(nibbles + (nibbles >>> 4) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
