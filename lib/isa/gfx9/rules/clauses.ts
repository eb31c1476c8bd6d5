/**
 * XNACK's soft clauses. A run of scalar, or of vector, memory instructions may be replayed as a whole, so no member may
 * write what any reads. Any other instruction ends the run.
 *
 * @module
 */

import { isAgpr, operandAccess, operandCode, operandWords } from "../../fields.ts";
import { read, written } from "../../rules/places.ts";
import type { Clock, Question, Rule, Subject, Track, Xnack } from "../../rules/types.ts";
import { Access, Trait } from "../../types.ts";
import { padded, RECOGNISER, returnsData } from "./instructions.ts";

const OVERWRITES_SOURCE: Question = ({ operands }, words, at) => {
  const ranges = (access: number): { first: number; end: number; isAgpr: boolean }[] =>
    operands.filter((operand) => operand.kind !== "immediate" && operandAccess(operand, words, at) & access)
      .map((operand) => {
        const first = operandCode(operand, words, at);
        return { first, end: first + operandWords(operand, words, at), isAgpr: isAgpr(operand, words, at) };
      }).filter(({ first, end }) => first < end);
  const sources = ranges(Access.Read);
  return Number(
    ranges(Access.Write).some((a) => sources.some((b) => a.isAgpr === b.isAgpr && a.first < b.end && b.first < a.end)),
  );
};

const overwritesSource = (it: Subject): boolean => it.ask(OVERWRITES_SOURCE) === 1;

const CLAUSES = ([["scalar", Trait.Smem], ["vector", Trait.Vmem]] as const).map(([kind, trait]) => {
  const isMember = (it: Subject): boolean => it.is(trait);
  const clock: Clock = { name: `ends of ${kind} clauses`, ticks: (it) => !isMember(it) };
  const track = (what: string, marks: (it: Subject) => boolean): Track => ({
    name: `${what} in a ${kind} clause`,
    clock,
    kind: "wave",
    marks: (it) => isMember(it) && marks(it),
  });
  const sources: Track = { ...track("sources", isMember), kind: "registers", marks: (it) => isMember(it) && read };
  const loads = track("loads", returnsData);
  return {
    overwrites: padded(
      { after: sources, also: [loads], second: (it) => isMember(it) && written },
      { after: loads, second: (it) => isMember(it) && overwritesSource(it) },
      { after: track("loads into their own sources", overwritesSource), second: isMember },
    ),
    stores: padded({ after: loads, second: (it) => isMember(it) && it.is(Trait.Stores) }),
  };
});

export function clauseRules(xnack: Xnack): Rule[] {
  if (xnack === "off") return [];
  return [
    {
      name: "xnack-clause",
      summary: "joins a run of memory instructions that overwrites its own sources, which XNACK would replay",
      source: `the ISA guides, 8.2, and ${RECOGNISER}`,
      // Code for `any` is harmed only where XNACK is turned on.
      certainty: xnack === "on" ? "certain" : "disputed",
      cases: CLAUSES.flatMap(({ overwrites }) => overwrites),
    },
    {
      name: "xnack-store",
      summary: "stores directly after a load, which XNACK would replay after the store",
      source: `${RECOGNISER}, which cannot tell whether their addresses meet`,
      certainty: "disputed",
      isRoutine: true,
      cases: CLAUSES.flatMap(({ stores }) => stores),
    },
  ];
}
