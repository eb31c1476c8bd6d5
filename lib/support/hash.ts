/**
 * Content hashes.
 *
 * @module
 */

/** Web Crypto copies its input, and `node:crypto` takes longer to load than a small input takes to hash. */
const LARGE_BYTES = 8 << 20;

/** In hexadecimal. */
export async function sha256(content: Uint8Array | string): Promise<string> {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  if (bytes.length >= LARGE_BYTES) {
    return (await import("node:crypto")).createHash("sha256").update(bytes).digest("hex");
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
