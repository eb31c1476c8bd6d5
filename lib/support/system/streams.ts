/**
 * Writes to a stream that may take only a part, or nothing for now.
 *
 * @module
 */

export interface Stream {
  writeSync(bytes: Uint8Array): number;
}

export function writeAll(stream: Stream, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length;) {
    try {
      done += stream.writeSync(bytes.subarray(done, done + 2 ** 30));
    } catch (error) {
      if (!wouldBlock(error)) throw error;
    }
  }
}

/** A parent may hand over a non-blocking pipe. If that is why a call failed, this waits a moment. */
export function wouldBlock(error: unknown): boolean {
  if ((error as Error).name !== "WouldBlock" && (error as { code?: string }).code !== "EAGAIN") return false;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  return true;
}
