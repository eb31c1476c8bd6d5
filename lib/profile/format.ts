/**
 * A profile: how it is made from the counters, and read from a file. `docs/formats.md` has the format.
 *
 * @module
 */

import { entryOf } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { printableJson } from "../support/text.ts";
import type { BufferContents } from "./contents.ts";
import { BLOCKS_BUFFER, COUNTER_BYTES, LOOPS_BUFFER } from "./pass.ts";

export interface ProfilePlace {
  /** The kernel or device function. */
  readonly kernel: string;
  /** In the object as it was before it got its counters. */
  readonly address: number;
  /** Which of the profile's `sources` that is, if there are several. */
  readonly source?: number;
}

export interface BlockProfile extends ProfilePlace {
  /** How often a wave entered it. */
  readonly count: number;
  /** The active lanes of those waves, added up. */
  readonly lanes?: number;
}

/** Its place is its header. */
export interface LoopProfile extends ProfilePlace {
  /** The time that waves spent in it, added up, with what it calls and the loops inside it. */
  readonly ticks: number;
}

export interface Profile {
  readonly blocks: readonly BlockProfile[];
  readonly loops?: readonly LoopProfile[];
  /** SHA-256 of each object whose addresses it has. */
  readonly sources?: readonly string[];
}

/** The counters of one place, over all copies of its object. */
interface Sum {
  readonly place: ProfilePlace;
  readonly counters: bigint[];
}

function sumsOf(buffers: readonly BufferContents[], name: string, sources: readonly string[]): Sum[] {
  const sums = new Map<string, Sum>();
  for (const { sourceHash, sites } of buffers.filter((buffer) => buffer.name === name)) {
    const source = sources.indexOf(sourceHash);
    for (const { kernel, address, bytes } of sites) {
      const values = new BigInt64Array(bytes.slice(0, bytes.length - bytes.length % COUNTER_BYTES).buffer);
      const place = { kernel, address, ...sources.length > 1 && { source } };
      const { counters } = entryOf(
        sums,
        `${source} ${address}`,
        () => ({ place, counters: Array.from(values, () => 0n) }),
      );
      // Lanes that only some copies have counted would be too few.
      counters.length = Math.min(counters.length, values.length);
      counters.forEach((sum, n) => counters[n] = BigInt.asIntN(64, sum + values[n]));
    }
  }
  return [...sums.values()].filter(({ counters }) => counters.length > 0)
    .sort(({ place: a }, { place: b }) => (a.source ?? 0) - (b.source ?? 0) || a.address - b.address);
}

/**
 * Adds up the counters among the buffers of any number of runs and objects. Undefined if there are none.
 *
 * A loop that some wave entered and never left has no ticks, and is left out.
 */
export function profileFrom(buffers: readonly BufferContents[]): Profile | undefined {
  const sources = [...new Set(buffers.filter(({ name }) => name === BLOCKS_BUFFER).map((each) => each.sourceHash))]
    .sort();
  if (sources.length === 0) return undefined;
  const blocks = sumsOf(buffers, BLOCKS_BUFFER, sources).map(({ place, counters: [count, lanes] }) => (
    { ...place, count: Number(count), ...lanes !== undefined && { lanes: Number(lanes) } }
  ));
  const loops = sumsOf(buffers, LOOPS_BUFFER, sources)
    .filter(({ counters: [ticks, entered, left] }) => ticks >= 0n && entered === left)
    .map(({ place, counters: [ticks] }) => ({ ...place, ticks: Number(ticks) }));
  return { blocks, ...loops.length > 0 && { loops }, sources };
}

/** JSON, with a line for each block and loop. */
export function formatProfile(profile: Profile): string {
  const lists = Object.entries(profile).filter(([, list]) => list !== undefined).map((
    [key, list]: [string, unknown[]],
  ) => `  "${key}": [${list.map((item) => `\n    ${printableJson(JSON.stringify(item))}`).join(",")}\n  ]`);
  return `{\n${lists.join(",\n")}\n}\n`;
}

const isCount = (value: unknown): boolean => Number.isInteger(value) && value as number >= 0;

/** @throws {InputError} If it is no profile. */
export function checkProfile(value: unknown): Profile {
  const { blocks, loops = [], sources = [] } = (value ?? {}) as Partial<Record<keyof Profile, unknown>>;
  const fail = (cause: string): never => {
    throw new InputError(`Cannot read the profile: ${cause}`);
  };
  if (!Array.isArray(sources) || !sources.every((hash) => typeof hash === "string")) {
    fail("sources is no list of hashes");
  }
  const sourceCount = (sources as string[]).length;
  for (const [name, list, key] of [["blocks", blocks, "count"], ["loops", loops, "ticks"]] as const) {
    if (!Array.isArray(list)) return fail(`it has no list of ${name}`);
    const bad = list.findIndex((item) =>
      typeof item?.kernel !== "string" || ![item.address, item[key], item.lanes ?? 0].every(isCount) ||
      (sourceCount > 1 && !(isCount(item.source) && item.source < sourceCount))
    );
    if (bad >= 0) fail(`${name}[${bad}] needs a kernel, and whole numbers for address and ${key}`);
  }
  return value as Profile;
}

/** The part of a profile that is about one object. Undefined if it names other objects only. */
export function profileOfSource(profile: Profile, hash: string): Profile | undefined {
  const { blocks, loops, sources = [] } = profile;
  if (sources.length <= 1) return (sources[0] ?? hash) === hash ? profile : undefined;
  const isOurs = ({ source }: ProfilePlace): boolean => sources[source!] === hash;
  return sources.includes(hash)
    ? { blocks: blocks.filter(isOurs), loops: loops?.filter(isOurs), sources: [hash] }
    : undefined;
}
