/**
 * Content hashes.
 *
 * @module
 */

import { type ByteSource, piecesOf, wholeOf } from "./bytes.ts";

/** Web Crypto copies its input, and `node:crypto` takes longer to load than a small input takes to hash. */
const LARGE_BYTES = 8 << 20;

/** In hexadecimal. */
export async function sha256(content: ByteSource | string): Promise<string> {
  const source = typeof content === "string" ? new TextEncoder().encode(content) : content;
  if (source.length >= LARGE_BYTES) {
    const hash = (await import("node:crypto")).createHash("sha256");
    for (const piece of piecesOf(source)) hash.update(piece);
    return hash.digest("hex");
  }
  const bytes = wholeOf(source);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
