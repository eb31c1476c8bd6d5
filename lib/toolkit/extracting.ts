/**
 * Unpacks containers.
 *
 * @module
 */

import type { Extracted, ExtractOptions } from "../batch/extract.ts";
import { checkOptions } from "./options.ts";
import { contentsOf, type FileSource, readSource } from "./sources.ts";

export type { Extracted, ExtractOptions };

/**
 * Lists or writes the members of a container, whatever they hold. One that cannot be written has an `error`, and does
 * not stop the others.
 *
 * ```ts
 * import { extract } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const members = await extract("fixtures/containers/libboth.so", { processor: "gfx1250" });
 * assert.equal(members.length, 2);
 * ```
 *
 * @throws {InputError} If the file is no container, or no member fits the choice.
 */
export async function extract(source: FileSource, options: ExtractOptions = {}): Promise<Extracted[]> {
  checkOptions(options, ["outDir", "output", "processor", "member", "onNotice", "onWarning", "stdout"]);
  const file = readSource(source);
  const { extractMembers } = await import("../batch/extract.ts");
  return await extractMembers({ path: file.path, bytes: contentsOf(file) }, options);
}
