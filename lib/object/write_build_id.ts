/**
 * Gives changed code a build ID of its own. Debuggers fetch code and debug data by that ID.
 *
 * @module
 */

import { createRequire } from "node:module";
import { isSameBytes } from "../support/bytes.ts";
import type { ElfFile } from "./draft.ts";
import { buildIds } from "./notes.ts";

/** Replaces the ID, if the file has one, by a hash of the same length of the whole file, the old ID included. */
export function renewBuildId({ bytes, sections }: ElfFile): void {
  for (const id of buildIds(bytes, sections)) {
    // Loaded only now, as it would add a twentieth to the time of a small rewrite.
    const { createHash }: typeof import("node:crypto") = createRequire(import.meta.url)("node:crypto");
    const old = id.slice();
    let digest: Uint8Array = bytes;
    // A very short ID may come out as it was.
    while (isSameBytes(id, old)) {
      for (let at = 0; at < id.length; at += digest.length) {
        digest = createHash("sha256").update(digest).digest();
        id.set(digest.subarray(0, id.length - at), at);
      }
    }
  }
}
