/**
 * Refuses a function that is seen to return to somewhere other than its caller.
 *
 * Compilers only move a return address, and spill it to a lane of a VGPR or to scratch. A spill cannot be followed, so
 * a reloaded address is let through, and traps if no call made it.
 *
 * @module
 */

import { Unraisable } from "./failure.ts";
import { type Block, PRIVATE_POINTER, resolved, type Value } from "./ir/graph.ts";

/** The operation that marks the address of a jump through a pointer, which is a return only if it names no function. */
export const MAY_BE_TAIL_CALL = "may_be_tail_call";

/** Where the returns of one copy of a function meet. */
export interface Return {
  /** The low word of the address. */
  readonly word: Value;
  /** The low words of the addresses that its calls made. */
  readonly expected: readonly Value[];
  readonly site: number;
}

export interface Returns {
  readonly all: readonly Return[];
  /** The entries of the copies that several calls share. Their phis mix the registers of unrelated callers. */
  readonly sharedEntries: ReadonlySet<Block>;
}

function isReload({ op, args }: Value): boolean {
  if (op === "extractelement") return isReload(resolved(args[0]));
  if (op === "readlane") return ["writelane", "phi", "merge"].includes(resolved(args[0]).op);
  return op === "load" && resolved(args[0]).type === PRIVATE_POINTER;
}

/** The values of which this is a copy; none if it is made here. */
function copiedFrom({ op, args }: Value): readonly Value[] {
  if (op === "phi") return args;
  return op === "select" ? args.slice(1) : op === "readlane" ? [args[0]] : [];
}

/** @throws {Unraisable} */
export function checkReturns({ all, sharedEntries }: Returns): void {
  for (const { word, expected, site } of all) {
    const seen = new Set([resolved(word)]);
    let mayBeRight = false, isComputed = false;
    for (const value of seen) {
      const isMixed = value.op === "phi" && sharedEntries.has(value.block!);
      if (expected.includes(value) || isReload(value) || isMixed || value.op === MAY_BE_TAIL_CALL) {
        mayBeRight = true;
        continue;
      }
      const sources = copiedFrom(value);
      for (const source of sources) seen.add(resolved(source));
      // Another call's address is a constant. It gets here where a compiler left no code after a call that cannot return.
      isComputed ||= sources.length === 0 && value.constant === undefined;
    }
    if (isComputed || !mayBeRight) {
      throw new Unraisable("indirect-control-flow", "it may return to somewhere other than its caller", site);
    }
  }
}
