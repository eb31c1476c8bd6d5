/**
 * What all containers share: member paths, limits, and when a replacement changes a member or its name.
 *
 * @module
 */

import { quoted } from "../object/elf.ts";
import { processorInTarget, withProcessor } from "../object/processor.ts";
import { sniffProcessor } from "../object/read.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import type { Addition, Member, Replacements } from "./types.ts";

export const MOST_MEMBERS = 2 ** 20;

/** Names come from the file, so nothing in them may lead out of a folder. */
export function tamed(name: string): string {
  return name.split("/").filter((part) => part !== "")
    .map((part) => part.slice(0, 200).replace(/[^\w.+:#@=-]|^\.(?=\.?$)/g, "_")).join("/") || "_";
}

/** Hands out member paths. */
export class Paths {
  readonly #uses = new Map<string, number>();
  #count = 0;

  claim(name: string): string {
    if (++this.#count > MOST_MEMBERS) throw new InputError(`The file has more than ${MOST_MEMBERS} members`);
    const path = tamed(name);
    const uses = (this.#uses.get(path) ?? 0) + 1;
    this.#uses.set(path, uses);
    return uses === 1 ? path : `${path}~${uses}`;
  }
}

/** The member's new contents, if they differ from the old. */
export function replacementOf(member: Member, replacements: Replacements): Uint8Array | undefined {
  const bytes = replacements.get(member.path);
  if (bytes === undefined || bytes.length !== member.size) return bytes;
  return isSameBytes(bytes, member.read()) ? undefined : bytes;
}

/** The target under which a runtime looks for `contents`: `gfx1250` becomes `gfx1250-strict` if they did. */
export function targetFor(target: string, contents: Uint8Array): string {
  const processor = sniffProcessor(contents);
  return processor?.startsWith(`${processorInTarget(target)}-`) ? withProcessor(target, processor) : target;
}

/**
 * The target of an addition to a group that has the targets `taken`. It names no features, so the code must run with any.
 *
 * @throws {InputError} If the group has an entry for that processor, even an empty one.
 */
export function addedTarget({ beside, bytes }: Addition, taken: readonly string[]): string {
  const processor = sniffProcessor(bytes)!;
  const other = taken.find((target) => processorInTarget(target) === processor);
  if (other !== undefined) throw new InputError(`Cannot add code for ${processor} beside the entry ${quoted(other)}`);
  return withProcessor(beside.target, processor).replace(/(:\w+[+-])+$/, "");
}

export function nameTaken(target: string, renamed: string): InputError {
  return new InputError(`Cannot rename ${quoted(target)} to ${quoted(renamed)}: the file already has code for that`);
}

export interface Range {
  readonly offset: number;
  readonly size: number;
}

export function anyOverlap(ranges: readonly Range[]): boolean {
  const sorted = ranges.filter((range) => range.size > 0).sort((a, b) => a.offset - b.offset);
  return sorted.some((range, i) => i > 0 && range.offset < sorted[i - 1].offset + sorted[i - 1].size);
}

/** The largest power of two, up to a page, that divides every offset. No format here records its alignment. */
export function alignmentOf(offsets: readonly number[]): number {
  const bits = offsets.reduce((bits, offset) => bits | offset % 4096, 4096);
  return bits & -bits;
}
