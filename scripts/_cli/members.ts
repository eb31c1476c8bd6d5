/**
 * Passes over the members of a container that a command has nothing to say about.
 *
 * @module
 */

import { hasFunction } from "../../lib/toolkit/debugging.ts";
import { InputError } from "../../lib/toolkit/errors.ts";
import type { FoundObject } from "../../lib/toolkit/finding.ts";
import { printable } from "../../lib/toolkit/text.ts";

export const KERNEL_HELP = "only these kernels and what they call, or these functions, by real or demangled name";

export class MemberFilter {
  #hasTaken = false;
  #hasPassedOver = false;

  /** With `kernel`, members that lack it are passed over. The files of a folder count as members. */
  constructor(readonly kernel: string | undefined, readonly isFolder: boolean = false) {}

  /** An object outside a container is always taken, so that the command says what is wrong with it. */
  takes(found: FoundObject, isWanted: boolean = true): boolean {
    const { kernel } = this;
    const isTaken = (found.member === undefined && !this.isFolder) ||
      (isWanted && (kernel === undefined || hasFunction(found, kernel)));
    if (isTaken) this.#hasTaken = true;
    else this.#hasPassedOver = true;
    return isTaken;
  }

  /** @throws {InputError} If every member was passed over. `wanted` completes "No member has". */
  requireAny(path: string, wanted: string): void {
    if (this.#hasPassedOver && !this.#hasTaken) throw new InputError(printable(`No member of ${path} has ${wanted}`));
  }
}
