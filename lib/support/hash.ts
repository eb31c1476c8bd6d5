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
  if (source.length >= LARGE_BYTES) return await streamed("sha256", source);
  const bytes = wholeOf(source);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function isKnownHash(algorithm: string): boolean {
  return /^(md5|sha(1|224|256|384|512))$/.test(algorithm);
}

/** In hexadecimal. Undefined for an unknown algorithm. */
export async function hashOf(algorithm: string, source: ByteSource): Promise<string | undefined> {
  return isKnownHash(algorithm) ? await streamed(algorithm, source) : undefined;
}

async function streamed(algorithm: string, source: ByteSource): Promise<string> {
  const hash = (await import("node:crypto")).createHash(algorithm);
  for (const piece of piecesOf(source)) hash.update(piece);
  return hash.digest("hex");
}
