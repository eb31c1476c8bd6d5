/**
 * How a kernel is launched for a comparison: as the user says, or on invented arguments and seeded memory.
 *
 * @module
 */

import type { Argument } from "../../emulate/arguments.ts";
import type { LaunchOptions } from "../../emulate/launch.ts";
import type { Kernel, KernelArgument } from "../../object/types.ts";
import { InputError } from "../../support/errors.ts";
import { Random } from "../../support/random.ts";
import { SeededMemory } from "./seeded_memory.ts";
import type { GivenLaunch } from "./types.ts";

/** Each call gives the same launch with memory of its own. */
export type MakeLaunch = () => LaunchOptions;

export interface Invention {
  /** A word of an argument that is no pointer. */
  integer(random: Random): number;
  /** A word of memory, from a random one and its offset in a buffer. */
  word(random: number, offset: number): number;
}

const LARGEST_GROUP = 128;
const FIRST_POINTER = 0x6000n << 32n;
const POINTER_SPACING = 1n << 36n;

/** Floats near 1, in 32 bits and in both halves. As 8-bit floats, they are finite. */
const float = (random: number): number => random & 0x80f780f7 | 0x3f003f00;

/** A buffer starts with rising integers, which serve as lengths and as offsets of sequences. Data follows. */
const withHead = (step: number, words: number = 8): Invention["word"] => (random, offset) =>
  offset < 4 * words ? step * (offset / 4 + 1) : float(random);

/** Every kernel is run on these. */
export const FIRST_INVENTIONS: readonly Invention[] = [
  { integer: (random) => 1 + random.word() % 128, word: withHead(3) },
  { integer: (random) => 1 + random.word() % 128, word: (random) => random & 63 },
  { integer: () => 1, word: withHead(1) },
];

/** These follow in turn until results have been compared. Some kernels want tables, and some a whole tile. */
export const FURTHER_INVENTIONS: readonly Invention[] = [
  { integer: () => 1, word: withHead(1, 256) },
  { integer: () => 256, word: withHead(1) },
  { integer: () => 1024, word: (random) => random & 1 },
];

/** One workgroup, or one cluster. `inCluster` asks for a cluster even if the metadata fixes none. */
export function inventedLaunch(kernel: Kernel, invention: Invention, seed: number, inCluster: boolean): MakeLaunch {
  const random = Random.of(seed, kernel.descriptor.address);
  const integers = (size: number): Uint8Array => {
    const words = Uint32Array.from({ length: Math.ceil(size / 4) }, () => invention.integer(random));
    return new Uint8Array(words.buffer, 0, size);
  };
  const invent = ({ kind, size }: KernelArgument, index: number): Argument => {
    if (kind === "dynamic_shared_pointer" && size === 4) return { type: "lds", value: 4096 };
    if (kind === "global_buffer" && size === 8) {
      return { type: "u64", value: FIRST_POINTER + BigInt(index) * POINTER_SPACING };
    }
    if (size > 1 << 16) throw new InputError(`argument ${index} has ${size} bytes`);
    return { type: "bytes", value: integers(size) };
  };
  const isFixed = kernel.clusterDims?.every((size) => size > 0 && size <= 16);
  const cluster = isFixed ? kernel.clusterDims : inCluster ? 2 : undefined;
  const launch: LaunchOptions = {
    groups: cluster ?? 1,
    clusterSize: cluster,
    groupSize: Math.min(kernel.maxWorkgroupSize ?? LARGEST_GROUP, LARGEST_GROUP),
    ...kernel.arguments.length > 0
      ? { args: kernel.arguments.filter(({ kind }) => !kind.startsWith("hidden_")).map(invent) }
      : { kernarg: integers(Math.min(kernel.descriptor.kernargBytes, 1 << 16) + 64) },
  };
  return () => ({ ...launch, otherMemory: new SeededMemory(seed, invention.word) });
}

/** The user's buffers are copied, and never written. Those that overlap still do. */
export function givenLaunch({ args = [], ...shape }: GivenLaunch): MakeLaunch {
  return () => {
    const copies = new Map<ArrayBufferLike, ArrayBufferLike>();
    const copy = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array => {
      if (!copies.has(buffer)) copies.set(buffer, buffer.slice(0));
      return new Uint8Array(copies.get(buffer)!, byteOffset, byteLength);
    };
    return { ...shape, args: args.map((argument) => ArrayBuffer.isView(argument) ? copy(argument) : argument) };
  };
}
