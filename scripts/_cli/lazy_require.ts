/**
 * Takes the place of `node:module` in the bundled command.
 *
 * Commander and the YAML parser ask for Node's `process`, `fs` and `child_process` as they load, and then only read the
 * environment. To load those, and `node:module` itself, would take as long as the rest of `hotswap --version`.
 *
 * @module
 */

import events from "node:events";
import path from "node:path";

const LOADED: Readonly<Record<string, object>> = { "node:events": events, "node:path": path };

let environment: Record<string, string> | undefined;

/** A module is loaded when one of its members is first read, which is all that the bundle does with one. */
export function createRequire(): (name: string) => object {
  return (name) =>
    LOADED[name] ?? new Proxy({}, {
      get: (_, key) =>
        name === "node:process" && key === "env"
          ? environment ??= Deno.env.toObject()
          : Reflect.get(globalThis.process.getBuiltinModule(name)!, key),
    });
}
