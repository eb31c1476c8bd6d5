/**
 * Reads a part of a recipe once for each target, and decides which of the mistakes are the recipe's.
 *
 * A lane mask is one register in wave32 and two in wave64, so a sound line may suit only one wave size. It is a mistake
 * only if a processor can use the part in none of its wave sizes. Otherwise the caller learns why a target cannot use
 * it, and must say so where that matters.
 *
 * @module
 */

import type { Target } from "../target/target.ts";
import { lineOf, type Mistake, Mistakes } from "./document.ts";

export interface Reading<T> {
  readonly target: Target;
  readonly value: T;
  /** The place and the cause of the first mistake, if there is one. `value` then lacks what could not be read. */
  readonly unsuited: string | undefined;
}

export function readPerTarget<T>(
  targets: readonly Target[],
  mistakes: Mistakes,
  read: (target: Target, mistakes: Mistakes) => T,
): Reading<T>[] {
  const attempts = targets.map((target) => {
    const own = new Mistakes(mistakes.document);
    const value = read(target, own);
    // Processors that share their tables share the name in the assembler's messages too.
    const { processor, isa } = target;
    const found = own.found.map(({ place, message }) => ({
      place,
      message: message.replace(new RegExp(`(?<=^| )${isa.processor}(?= |$)`), processor),
    }));
    return { target, value, found };
  });
  const byProcessor = Map.groupBy(attempts, ({ target }) => target.processor);
  const fatal = [...byProcessor].flatMap(([processor, sizes]) =>
    inEverySize(sizes).map((mistake) => ({ processor, ...mistake }))
  );
  for (const same of Map.groupBy(fatal, lineOf).values()) {
    const [{ place, message }] = same;
    const processors = [...new Set(same.map(({ processor }) => processor))];
    const isClear = processors.length === byProcessor.size || processors.every((name) => message.includes(name));
    mistakes.found.push({ place, message: isClear ? message : `${message} (on ${processors.join(", ")})` });
  }
  return attempts.map(({ target, value, found: [first] }) => ({
    target,
    value,
    unsuited: first && lineOf(inSize(first, target)),
  }));
}

function inSize({ place, message }: Mistake, { isa }: Target): Mistake {
  return { place, message: `in wave${isa.waveSize}, ${message}` };
}

/** What keeps one processor from using the part at all: the mistakes that its sizes share, or else those of each. */
function inEverySize(sizes: readonly { target: Target; found: readonly Mistake[] }[]): Mistake[] {
  if (sizes.some(({ found }) => found.length === 0)) return [];
  const shared = sizes[0].found.filter((mistake) =>
    sizes.every(({ found }) => found.some((other) => lineOf(other) === lineOf(mistake)))
  );
  return shared.length > 0 ? shared : sizes.flatMap(({ target, found }) => found.map((each) => inSize(each, target)));
}
