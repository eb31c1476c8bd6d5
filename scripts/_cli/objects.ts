/**
 * Finds the code objects in a file, which may be a container. The container code loads only when one turns up.
 *
 * @module
 */

import { identify } from "../../lib/container/identify.ts";
import type { Container, Identity } from "../../lib/container/types.ts";
import { InputError } from "../../lib/support/errors.ts";
import { printable } from "../../lib/support/text.ts";
import { complain, reportFailure } from "./failure.ts";
import { readInput } from "../../lib/support/system/files.ts";

/** Where an object is. */
export interface Place {
  readonly path: string;
  /** Its path inside a container. */
  readonly member?: string;
}

export interface FoundObject extends Place {
  readonly processor: string;
  /** For `readCodeObject`. Do not write to them. */
  readonly bytes: Uint8Array;
}

/** `libfoo.so(0/hipv4-amdgcn-amd-amdhsa--gfx1250)`, not yet escaped. */
export function placeName({ path, member }: Place): string {
  return member === undefined ? path : `${path}(${member})`;
}

export function isGfx1250(processor: string | undefined): boolean {
  return processor === "gfx1250" || processor === "gfx1250-strict";
}

/** Undefined if the file is no container. */
export async function openIfContainer(bytes: Uint8Array, { kind }: Identity): Promise<Container | undefined> {
  if (kind === "code-object" || kind === "other" || kind === "bitcode" || kind === "closed-archive") return undefined;
  return await (await import("../../lib/container/container.ts")).openContainer(bytes);
}

/** The error for a file that a user named, and that holds no code object. */
export async function notCode(bytes: Uint8Array, identity: Identity, notices: readonly string[] = []): Promise<Error> {
  if (identity.kind === "other") {
    // The reader knows best what is wrong with something that was meant to be a code object.
    const { readCodeObject } = await import("../../lib/object/read.ts");
    try {
      readCodeObject(bytes);
    } catch (error) {
      return error as Error;
    }
  }
  const reason = identity.kind === "closed-archive"
    ? ", which hotswap cannot open: unpack it first"
    : identity.kind === "bitcode"
    ? ", not machine code"
    : " with no AMDGPU code object that hotswap can open";
  return new InputError([`The file is ${identity.description}${reason}`, ...notices].join(". "));
}

/**
 * Each code object in a file or `-`, for any processor, one at a time.
 *
 * @throws {InputError} If there is none.
 */
export async function* objectsIn(path: string, bytes: Uint8Array = readInput(path)): AsyncGenerator<FoundObject> {
  const identity = identify(bytes);
  if (identity.kind === "code-object") return yield { path, processor: identity.processor, bytes };
  const container = await openIfContainer(bytes, identity);
  let count = 0;
  for (const member of container?.members ?? []) {
    const bytes = member.read();
    const identity = identify(bytes);
    if (identity.kind !== "code-object") continue;
    count++;
    yield { path, member: member.path, processor: identity.processor, bytes };
  }
  if (count === 0) throw await notCode(bytes, identity, container?.notices);
  for (const notice of container?.notices ?? []) complain(`note: ${printable(notice)}`, path);
}

/** Visits every code object of every input. A failure is reported, and does not stop the others. */
export async function forEachObject(
  paths: readonly string[],
  visit: (found: FoundObject) => void | Promise<void>,
): Promise<void> {
  for (const path of paths) {
    try {
      for await (const found of objectsIn(path)) {
        try {
          await visit(found);
        } catch (error) {
          reportFailure(error, placeName(found));
        }
      }
    } catch (error) {
      reportFailure(error, path);
    }
  }
}

/**
 * The one code object that a command works on: the file itself, the container's member of that path, or else its only
 * member, or else its only member whose processor the command `prefers`. Commands offer `--member PATH` for it.
 */
export async function readOneObject(
  path: string,
  member?: string,
  prefers: (processor: string) => boolean = isGfx1250,
): Promise<FoundObject> {
  const all: string[] = [];
  const preferred: string[] = [];
  let choice: FoundObject | undefined;
  for await (const found of objectsIn(path)) {
    if (found.member === member) return found;
    if (found.member === undefined) throw new InputError(`Cannot use --member: ${printable(path)} is no container`);
    all.push(found.member);
    if (prefers(found.processor)) preferred.push(found.member);
    if (choice === undefined || prefers(found.processor)) choice = found;
  }
  const candidates = member === undefined && preferred.length > 0 ? preferred : all;
  if (member === undefined && candidates.length === 1) return choice!;
  const list = candidates.slice(0, 8).join(", ") + (candidates.length > 8 ? ", ..." : "");
  const problem = member === undefined ? `holds ${candidates.length} code objects` : `has no ${printable(member)}`;
  throw new InputError(`${printable(path)} ${problem}. Choose with --member from: ${list}`);
}
