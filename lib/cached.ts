/**
 * Memoisation by object.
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
