/**
 * The module through which the program was entered. A user's recipe may import the whole toolkit, and a worker may load
 * such a recipe, so the parts that need either are told of it and import nothing that imports them.
 *
 * @module
 */

export interface Host {
  /** Where a worker thread starts. Undefined if none can. */
  readonly url: string | undefined;
  /** What `import "hotswap"` gives a user's module. */
  toolkit(): Promise<object>;
}

export const host: { current?: Host } = {};
