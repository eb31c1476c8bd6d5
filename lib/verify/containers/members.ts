/**
 * What may happen to one member of a container, and what the comparisons of all containers share.
 *
 * @module
 */

import type { Codecs } from "../../container/codecs.ts";
import type { Range } from "../../container/members.ts";
import { concatenate } from "../../object/elf.ts";
import { sniffProcessor } from "../../object/read.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { findFamily, retaggedProcessor } from "../families.ts";

export interface Comparison {
  readonly codecs: Codecs;
  /**
   * If defined, no member may change. These code objects must be new instead, by the number of their bundle or the name
   * of their binary. Each is taken out when it has been looked for.
   */
  readonly additions?: Map<string, Uint8Array>;
  differ(message: string): void;
}

export class UnreadableOutput extends Error {}

/** Runs a reader on the new file, whose faults are findings and not bad input. */
export function readingOutput<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof InputError ? new UnreadableOutput(error.message) : error;
  }
}

/** Reports a change that no rewrite makes. Gives the name that the member must now have, from the one that it had. */
export function compareMember(
  name: string,
  old: Uint8Array,
  now: Uint8Array,
  { additions, differ }: Comparison,
): ((target: string) => string) | undefined {
  if (isSameBytes(old, now)) return undefined;
  const [was, is] = [sniffProcessor(old), sniffProcessor(now)];
  if (additions !== undefined) differ(`${name} changed`);
  else if (was === undefined || findFamily(was) === undefined) {
    differ(`${name} changed, though it is no code object that can be verified`);
  } else if (is === undefined) differ(`${name} is no longer a code object`);
  else if (is === retaggedProcessor(was)) return (target) => renamed(target, is);
  else if (is !== was) differ(`${name} was code for ${was}, and is code for ${is}`);
  return undefined;
}

/** The code object that must be new in a group, if one must. */
export function takeAddition({ additions }: Comparison, group: string): Uint8Array | undefined {
  const bytes = additions?.get(group);
  additions?.delete(group);
  return bytes;
}

/** A bundle ID or an architecture key, for the same code as `processor`. */
function renamed(target: string, processor: string): string {
  const others = findFamily(processor)!.processors.filter((other) => other !== processor);
  return target.replace(new RegExp(`(?<=^|-)(${others.join("|")})(?=:|$)`), processor);
}

export function slice(bytes: Uint8Array, { offset, size }: Range): Uint8Array {
  return bytes.subarray(offset, offset + size);
}

/** The bytes that no range holds, joined. */
export function outside(bytes: Uint8Array, ranges: readonly Range[]): Uint8Array {
  const parts: Uint8Array[] = [];
  let end = 0;
  for (const { offset, size } of [...ranges].sort((a, b) => a.offset - b.offset)) {
    parts.push(bytes.subarray(end, offset));
    end = Math.max(end, offset + size);
  }
  return concatenate([...parts, bytes.subarray(end)]);
}
