/**
 * Decides which kernel or function of one build is which of another.
 *
 * @module
 */

import type { Build, Routine } from "./build.ts";

/** One is undefined if only the other build has it. */
export type Pair = readonly [old: Routine | undefined, now: Routine | undefined];

type KeyOf = (routine: Routine, build: Build) => string | undefined;

/** By name; then the only kernel of each; then, where a symbol is missing, by equal code and last by order. */
export function pairRoutines(old: Build, now: Build): Pair[] {
  const matchOf = new Map<Routine, Routine>();
  const unmatched = ({ routines }: Build): Routine[] => [...routines.values()].filter((each) => !matchOf.has(each));
  const match = (keyOf: KeyOf, fits: (before: Routine, after: Routine) => boolean = () => true): void => {
    const candidates = Map.groupBy(unmatched(now), (routine) => keyOf(routine, now));
    candidates.delete(undefined);
    for (const before of unmatched(old)) {
      const after = candidates.get(keyOf(before, old))?.find((each) => !matchOf.has(each) && fits(before, each));
      if (after !== undefined) matchOf.set(before, after).set(after, before);
    }
  };
  const lacksSymbol = (before: Routine, after: Routine): boolean => !before.hasSymbol || !after.hasSymbol;
  const codeOf: KeyOf = (routine, build) =>
    routine.kernel ? undefined : build.tokensOf(routine, () => "").map(({ key }) => key).join("\n");

  match(({ name, hasSymbol }) => hasSymbol ? name : undefined);
  match(({ kernel }, { object }) => kernel && object.kernels.length === 1 ? "" : undefined);
  match(codeOf, lacksSymbol);
  match(({ kernel }) => kernel ? undefined : "", lacksSymbol);
  return [
    ...[...old.routines.values()].map((routine): Pair => [routine, matchOf.get(routine)]),
    ...unmatched(now).map((routine): Pair => [undefined, routine]),
  ];
}
