/**
 * Runs several asynchronous jobs at once, within bounds, and hands on their results in order.
 *
 * @module
 */

export interface Bounds {
  readonly count: number;
  /** For the sizes of all running items together. One that is larger runs alone. */
  readonly bytes: number;
  /** From this count on, a lower bound on the sizes holds. */
  readonly crowd?: { readonly count: number; readonly bytes: number };
}

/** Whether another item may join `running` ones. `bytes` includes its size. */
function hasRoom({ count, bytes: most, crowd }: Bounds, running: number, bytes: number): boolean {
  return running === 0 || running < count && bytes <= (crowd && running >= crowd.count ? crowd.bytes : most);
}

/** A slow job holds back the results after it, but not their work. After a failure it starts no more, and throws. */
export async function inOrder<Item extends { readonly size: number }, Result>(
  items: readonly Item[],
  bounds: Bounds,
  run: (item: Item) => Promise<Result>,
  use: (result: Result, item: Item) => void,
): Promise<void> {
  const finished = new Map<number, Result>();
  const errors: unknown[] = [];
  let running = 0;
  let bytes = 0;
  let used = 0;
  let wake = (): void => {};
  const change = (): Promise<void> => new Promise((resolve) => wake = resolve);
  const start = async (index: number, size: number): Promise<void> => {
    running++;
    bytes += size;
    try {
      finished.set(index, await run(items[index]));
      for (; finished.has(used) && errors.length === 0; finished.delete(used++)) use(finished.get(used)!, items[used]);
    } catch (error) {
      errors.push(error);
    }
    running--;
    bytes -= size;
    wake();
  };
  for (let index = 0; index < items.length; index++) {
    const { size } = items[index];
    while (!hasRoom(bounds, running, bytes + size)) await change();
    if (errors.length === 0) start(index, size);
  }
  while (running > 0) await change();
  if (errors.length > 0) throw errors[0];
}

/** The same for items that come one by one. Results that wait for their turn count against the bounds. */
export async function* mapInOrder<Item extends { readonly size: number }, Result>(
  items: AsyncIterable<Item>,
  bounds: Bounds,
  /** Must not reject. */
  run: (item: Item) => Promise<Result>,
): AsyncGenerator<Result, void> {
  const started: { readonly size: number; readonly result: Promise<Result> }[] = [];
  let bytes = 0;
  for await (const item of items) {
    while (!hasRoom(bounds, started.length, bytes + item.size)) {
      bytes -= started[0].size;
      yield await started.shift()!.result;
    }
    bytes += item.size;
    started.push({ size: item.size, result: run(item) });
  }
  while (started.length > 0) yield await started.shift()!.result;
}
