/**
 * Content hashes.
 *
 * @module
 */

import { type ByteSource, piecesOf, wholeOf } from "./bytes.ts";
import { once } from "./cached.ts";

/** `node:crypto` is several times as fast as Web Crypto, but takes as long to load as this much takes to hash. */
const WORTH_LOADING = 8 << 20;

let hashedBytes = 0;
const nodeCrypto = once(() => import("node:crypto"));

/** In hexadecimal. */
export async function sha256(content: ByteSource | string): Promise<string> {
  const source = typeof content === "string" ? new TextEncoder().encode(content) : content;
  hashedBytes += source.length;
  if (hashedBytes >= WORTH_LOADING) return await streamed("sha256", source);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", wholeOf(source) as Uint8Array<ArrayBuffer>));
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
  const hash = (await nodeCrypto()).createHash(algorithm);
  for (const piece of piecesOf(source)) hash.update(piece);
  return hash.digest("hex");
}
