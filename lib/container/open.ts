/**
 * Opens a file that may be a container. The container code loads only when one turns up.
 *
 * @module
 */

import { type ByteSource, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { isContainer } from "./identify.ts";
import type { AnyContainer, ArchiveOptions, Identity } from "./types.ts";

/** Undefined if the file is no container. */
export async function openIfContainer(
  bytes: ByteSource,
  { kind }: Identity,
  options?: ArchiveOptions,
): Promise<AnyContainer | undefined> {
  if (!isContainer(kind)) return undefined;
  return await (await import("./container.ts")).openAnyContainer(bytes, options);
}

/** The error for a file that a user named, and that holds no code object. */
export async function notCode(bytes: ByteSource, identity: Identity, notices: readonly string[] = []): Promise<Error> {
  if (identity.kind === "other") {
    // The reader knows best what is wrong with something that was meant to be a code object.
    const { readCodeObject } = await import("../object/read.ts");
    try {
      readCodeObject(wholeOf(bytes));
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
