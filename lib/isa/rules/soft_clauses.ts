/**
 * XNACK's soft clauses. A run of scalar, or of vector, memory instructions may be replayed as a whole, so no member may
 * write what any reads. Any other instruction ends the run.
 *
 * @module
 */

import { isAgpr, operandAccess, operandCode, operandWords } from "../fields.ts";
import { BANK_SIZE } from "../registers.ts";
import { Access, type Operand, Trait } from "../types.ts";
import { read, written } from "./places.ts";
import type { Case, Clock, Places, Question, Rule, Subject, Track, Xnack } from "./types.ts";

const RECOGNISER = "LLVM's GCNHazardRecognizer, checkSoftClauseHazards";

function isResult(operand: Operand, words: Uint32Array, at: number): boolean {
  return (operandAccess(operand, words, at) & Access.Write) !== 0 && operandWords(operand, words, at) > 0;
}

/** AGPRs are numbered above every code. */
function firstOf(operand: Operand, words: Uint32Array, at: number): number {
  return operandCode(operand, words, at) + (isAgpr(operand, words, at) ? BANK_SIZE : 0);
}

const RETURNS: Question = ({ operands }, words, at) => Number(operands.some((operand) => isResult(operand, words, at)));

/** Asks whether a result overlaps an operand whose `Access` bits pass the test. */
function overwrites(isSource: (access: number) => boolean): Question {
  return ({ operands }, words, at) => {
    const result = operands.find((operand) => isResult(operand, words, at));
    if (result === undefined) return 0;
    const first = firstOf(result, words, at);
    const end = first + operandWords(result, words, at);
    for (const operand of operands) {
      if (operand.kind === "immediate" || !isSource(operandAccess(operand, words, at))) continue;
      const start = firstOf(operand, words, at);
      if (Math.max(first, start) < Math.min(end, start + operandWords(operand, words, at))) return 1;
    }
    return 0;
  };
}

const OVERWRITES_SOURCE = overwrites((access) => (access & Access.Read) !== 0);
const OVERWRITES_ADDRESS = overwrites((access) => access === Access.Read);

/** A kind of memory instruction that forms such runs. */
export interface ClauseKind {
  readonly trait: number;
  readonly hasStores: boolean;
  /** An instruction that ends a run and does nothing else. */
  readonly end: string;
  /** Finds the loads that keep the rest of their result, where a replay would do no harm. */
  readonly keepsResult?: (it: Subject) => boolean;
  /** Finds what LLVM takes for a store, though it is none. */
  readonly passesForStore?: (it: Subject) => boolean;
}

function clausesOf(
  { trait, hasStores, end, keepsResult, passesForStore }: ClauseKind,
): { overwrites: Case[]; store: Case } {
  const overwritesSource = (it: Subject): boolean =>
    it.ask(keepsResult?.(it) ? OVERWRITES_ADDRESS : OVERWRITES_SOURCE) === 1;
  const sourcesOf = (it: Subject): Places => keepsResult?.(it) ? (use) => !use.isWritten : read;
  const mayStore = (it: Subject): boolean => it.is(Trait.Stores) || passesForStore?.(it) === true;
  const kind = trait === Trait.Smem ? "scalar" : "vector";
  const isMember = (it: Subject): boolean => it.is(trait);
  const clock: Clock = { name: `ends of ${kind} clauses`, ticks: (it) => !isMember(it) };
  const track = (what: string, marks: (it: Subject) => boolean): Track => ({
    name: `${what} in a ${kind} clause`,
    clock,
    kind: "wave",
    marks: (it) => isMember(it) && marks(it),
  });
  const sources: Track = {
    ...track("sources", isMember),
    kind: "registers",
    marks: (it) => isMember(it) && sourcesOf(it),
  };
  const loads = track("loads", (it) => it.ask(RETURNS) === 1);
  // The first load of a run may overwrite what it, or a store before it, has read. The run must then end there.
  const overwritten: Track = hasStores
    ? { ...sources, name: `overwritten ${sources.name}`, marks: (it) => isMember(it) && written, onlyIf: sources }
    : track("loads into their own sources", overwritesSource);
  const mend = (): string => end;
  return {
    overwrites: [
      { after: sources, also: [loads], second: (it) => isMember(it) && written, mend },
      { after: loads, second: (it) => isMember(it) && overwritesSource(it), mend },
      { after: overwritten, second: isMember, mend },
    ],
    store: { after: loads, second: (it) => isMember(it) && mayStore(it), mend },
  };
}

export function softClauseRules(xnack: Xnack, ...kinds: readonly ClauseKind[]): Rule[] {
  if (xnack === "off") return [];
  const clauses = kinds.map(clausesOf);
  return [
    {
      name: "xnack-clause",
      summary: "joins a run of memory instructions that overwrites its own sources, which XNACK would replay",
      source: `the CDNA guides, 8.2, and ${RECOGNISER}`,
      // Code for `any` is harmed only where XNACK is turned on.
      certainty: xnack === "on" ? "certain" : "disputed",
      cases: clauses.flatMap(({ overwrites }) => overwrites),
    },
    {
      name: "xnack-store",
      summary: "stores directly after a load, which XNACK would replay after the store",
      source: `${RECOGNISER}, which cannot tell whether their addresses meet`,
      certainty: "disputed",
      isRoutine: true,
      cases: clauses.map(({ store }) => store),
    },
  ];
}
