/**
 * Narrows a failing set to the few members that the failure needs.
 *
 * A binary search finds the shortest failing prefix, whose last member is needed. That member is kept, and the search
 * repeats on those before it until the kept ones fail alone. So one cause among n takes about log n tests, and each
 * further cause as many again.
 *
 * @module
 */

/** `skip`: the set could not be tested. */
export type Outcome = "pass" | "fail" | "skip";

export interface Narrowed<Item> {
  readonly needed: readonly Item[];
  /** Whether the failure needs each of them. Otherwise some could not be tested apart. */
  readonly isExact: boolean;
  /** Not empty if the search stopped at its limit: `needed` fails only together with some of these. */
  readonly others: readonly Item[];
}

/** More causes than this mean that a whole function is at fault, and naming each would take hours. */
const MAX_CAUSES = 3;
/** Where this many cuts in a row cannot be tested, the items between count as one. */
const MAX_SKIPS = 12;

/**
 * All of `items` must fail, and none of them pass. Each level groups the items that the last one left, so the search
 * keeps to whole groups for as long as it can. `test` gets its items in any order, and may be asked the same twice.
 */
export async function narrow<Item>(
  items: readonly Item[],
  levels: readonly ((item: Item) => unknown)[],
  test: (chosen: readonly Item[]) => Promise<Outcome>,
): Promise<Narrowed<Item>> {
  let needed = items;
  let others: readonly Item[] = [];
  let isExact = true;
  for (const groupOf of levels) {
    isExact = true;
    const held = others;
    let pool = [...Map.groupBy(needed, groupOf).values()];
    let found: Item[] = [];
    for (let causes = 0; causes < MAX_CAUSES && pool.length > 0; causes++) {
      const kept = [...held, ...found];
      const [low, high] = await failingCut(pool.length, (count) => test([...kept, ...pool.slice(0, count).flat()]));
      isExact &&= high - low === 1;
      found = [...pool.slice(low, high).flat(), ...found];
      pool = pool.slice(0, low);
      if (pool.length > 0 && await test([...held, ...found]) === "fail") pool = [];
    }
    needed = found;
    others = [...held, ...pool.flat()];
  }
  return { needed, isExact, others };
}

/** The longest prefix known to pass, and the shortest known to fail. They are 1 apart unless tests were skipped. */
async function failingCut(length: number, test: (count: number) => Promise<Outcome>): Promise<[number, number]> {
  let [low, high] = [0, length];
  const skipped = new Set<number>();
  for (let skips = 0; skips < MAX_SKIPS;) {
    const cut = nextCut(low, high, skipped);
    if (cut === undefined) break;
    const outcome = await test(cut);
    if (outcome === "skip") skipped.add(cut);
    else if (outcome === "pass") low = cut;
    else high = cut;
    skips = outcome === "skip" ? skips + 1 : 0;
  }
  return [low, high];
}

/** The middle of the widest stretch without a skipped cut, since those tend to come in runs. */
function nextCut(low: number, high: number, skipped: ReadonlySet<number>): number | undefined {
  const marks = [low, ...[...skipped].filter((cut) => cut > low && cut < high).sort((a, b) => a - b), high];
  let widest = 0;
  for (let n = 1; n + 1 < marks.length; n++) {
    if (marks[n + 1] - marks[n] > marks[widest + 1] - marks[widest]) widest = n;
  }
  return marks[widest + 1] - marks[widest] > 1 ? (marks[widest] + marks[widest + 1]) >>> 1 : undefined;
}
