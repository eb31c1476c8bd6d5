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

export interface Comparison {
  readonly codecs: Codecs;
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

/** By a code object's processor, those that a rewrite may leave it with. */
const REWRITES: ReadonlyMap<string | undefined, readonly string[]> = new Map([
  ["gfx1250", ["gfx1250", "gfx1250-strict"]],
  ["gfx1250-strict", ["gfx1250-strict"]],
]);

/** Reports a change that no rewrite makes. Returns whether the member's name must now end in `-strict`. */
export function compareMember(name: string, old: Uint8Array, now: Uint8Array, { differ }: Comparison): boolean {
  if (isSameBytes(old, now)) return false;
  const [was, is] = [sniffProcessor(old), sniffProcessor(now)];
  const allowed = REWRITES.get(was);
  if (allowed === undefined) differ(`${name} changed, though it is no gfx1250 code object`);
  else if (is === undefined) differ(`${name} is no longer a code object`);
  else if (!allowed.includes(is)) differ(`${name} was code for ${was}, and is code for ${is}`);
  return is === "gfx1250-strict";
}

/** A bundle ID or an architecture key, for the same code as gfx1250-strict. */
export function strictName(target: string): string {
  return target.replace(/(?<=^|-)gfx1250(?=:|$)/, "gfx1250-strict");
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
