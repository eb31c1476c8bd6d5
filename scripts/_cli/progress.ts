/**
 * A progress bar on standard error, if that is a terminal.
 *
 * @module
 */

import type { RunStart } from "../../lib/toolkit/trees.ts";
import { showStatusLine } from "./output.ts";

const BAR_WIDTH = 24;
const REDRAW_MILLISECONDS = 100;
/** What a file costs apart from its bytes. */
const BYTES_PER_FILE = 4096;

export class Progress {
  readonly #isShown: boolean;
  readonly #files: number;
  readonly #total: number;
  #doneFiles = 0;
  #done = 0;
  #lastDrawn = -Infinity;

  constructor({ fileCount, byteCount }: RunStart, isWanted: boolean) {
    this.#isShown = isWanted && fileCount > 1 && Deno.stderr.isTerminal();
    this.#files = fileCount;
    this.#total = byteCount + fileCount * BYTES_PER_FILE;
    this.#draw();
  }

  advance(size: number): void {
    this.#doneFiles++;
    this.#done += size + BYTES_PER_FILE;
    this.#draw();
  }

  end(): void {
    showStatusLine("");
  }

  #draw(): void {
    if (!this.#isShown || performance.now() - this.#lastDrawn < REDRAW_MILLISECONDS) return;
    this.#lastDrawn = performance.now();
    const share = this.#done / this.#total;
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
    showStatusLine(`[${bar}] ${Math.floor(100 * share)}%  ${this.#doneFiles} of ${this.#files} files`);
  }
}
