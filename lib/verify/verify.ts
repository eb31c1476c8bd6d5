/**
 * Checks a rewrite from its two files. It shares the object reader and the tables of instructions and hazards with the
 * engine, with what those tables have said of each distinct encoding, and nothing else. `docs/internals.md` says what is
 * established, and what is not.
 *
 * The provenance is a hint, and a false claim there is a violation. Without one, the code must be identical.
 *
 * Two things that affect only speed are left unchecked: delay hints, and the length of a prefetch that a register
 * gives.
 *
 * @module
 */

import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { checkClause } from "./control_flow/clauses.ts";
import { checkNewWays } from "./control_flow/new_ways.ts";
import { checkQuotes } from "./control_flow/quotes.ts";
import { correspond } from "./correspond.ts";
import { checkData } from "./data/check.ts";
import { findFamily, rulesFor } from "./families.ts";
import { checkHazards } from "./hazards/check.ts";
import { passRules } from "./passes.ts";
import { Obligations } from "./program/obligations.ts";
import { checkRegisters, noteFarJumps } from "./registers/check.ts";
import { NamedRegisters } from "./registers/named.ts";
import { checkReleases } from "./registers/released.ts";
import { checkResources } from "./resources/check.ts";
import { claimsErrataMended } from "./resources/image.ts";
import { checkSequences } from "./sequences/check.ts";
import { checkSites } from "./sites/check.ts";
import type { ReportErratum, Violation } from "./violation.ts";

export { describeViolation, type Violation } from "./violation.ts";

export interface VerifyOptions {
  /**
   * Whether a trigger of the pass named `erratum`, at `oldAddress` in the old object, may still be reachable. By default
   * none may, and none may if the rewrite retagged the object as A0.
   */
  readonly mayRemain?: (erratum: string, oldAddress: number) => boolean;
  /**
   * By the name of a user's pass, the state that it means to change: `scc`, `vcc`, `exec`, `m0`, `mode`, `memory`, or
   * registers such as `s4`, `s[4:5]` and `v7` (a physical VGPR).
   */
  readonly declaredChanges?: ReadonlyMap<string, readonly string[]>;
  /** Whether the user says that no kernel of another object calls its functions. */
  readonly ownCallers?: boolean;
  /** Is handed the new object once it has been checked, which spares the caller reading it too. */
  readonly onChecked?: (object: CodeObject) => void;
}

export interface Verdict {
  /** Empty if the rewrite is sound. At most 100; if control flow does not correspond, later checks are not run. */
  readonly violations: readonly Violation[];
  /** The reachable instructions of the new object. */
  readonly instructions: number;
  /** The places where passes added or replaced code. */
  readonly sites: number;
  /** The routes that go through an SGPR pair. */
  readonly farJumps: number;
  /** How many times added code leaves a register changed, each of which must never be seen. */
  readonly clobbers: number;
}

/**
 * Whether `oldBytes` is the source that the provenance names is for the caller to check.
 *
 * @throws {InputError} If a file or its provenance cannot be read, if there are no rules for its processor, or if a
 * declared change names no state.
 */
export function verifyRewrite(oldBytes: Uint8Array, newBytes: Uint8Array, options: VerifyOptions = {}): Verdict {
  const old = readCodeObject(oldBytes);
  const rules = rulesFor(old);
  const object = newBytes === oldBytes ? old : readCodeObject(newBytes);
  const { findings, kernels, listing, graph, quotes } = correspond(rules, old, object);
  const obligations = new Obligations();
  if (listing !== undefined && listing.sites.count > 0) checkQuotes(listing, quotes);

  if (listing !== undefined && graph !== undefined) {
    const named = new NamedRegisters(graph);
    const passes = checkData(
      graph,
      listing.pieces.passes.map((name) => passRules(name, options.declaredChanges, rules.builtIn.get(name))),
    );
    for (const clause of graph.clauses) checkClause(listing, clause);
    checkNewWays(graph, passes, () => correspond(rules, old, old).graph);
    checkSites(graph, passes, obligations);
    noteFarJumps(graph, obligations);
    checkRegisters(graph, named, obligations);
    checkSequences(graph, passes, named, obligations);
    checkReleases(graph);
    checkResources(graph, named, obligations, kernels, options.ownCallers === true);

    const mayRemain = claimsErrataMended(rules, old, object, kernels) ? undefined : options.mayRemain;
    const report: ReportErratum = (erratum, at, message) => {
      const oldAt = listing.pieces.originOf(at);
      if (!findings.isFull && mayRemain?.(erratum, listing.old.address(oldAt))) return false;
      findings.inCode({ kind: "erratum", erratum }, at, oldAt, `${erratum}: ${message}`);
      return true;
    };
    const { findErrata } = findFamily(old.processor)!;
    findErrata?.(graph, report);
    checkHazards(graph, passes, findErrata && report);
  }
  listing?.release();
  options.onChecked?.(object);
  return {
    violations: findings.violations,
    instructions: listing?.instructions ?? 0,
    sites: listing?.sites.count ?? 0,
    farJumps: listing?.farJumps.count ?? 0,
    clobbers: obligations.clobbers.count,
  };
}
