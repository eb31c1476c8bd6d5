/**
 * Memoisation.
 *
 * @module
 */

/** Wraps a computation so that it runs at most once for each key, and only if it is asked for. */
export function cached<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new WeakMap<Key, Result>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) results.set(key, result = compute(key));
    return result;
  };
}

/** The same for a computation without a key, such as an `import()`, which is slow even if the module is loaded. */
export function once<Result extends object>(compute: () => Result): () => Result {
  let result: Result | undefined;
  return () => result ??= compute();
}

/** A map's value for a key, which is made and stored if it is missing. */
export function entryOf<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, value = make());
  return value;
}
