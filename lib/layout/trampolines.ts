/**
 * Writes planned trampolines.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import type { Image } from "./image.ts";
import type { MovedCode } from "./moved_code.ts";
import { branchesIn, isInside } from "./patches.ts";
import type { Route, Trampoline } from "./routes.ts";
import type { Windows } from "./windows.ts";

export function writeTrampoline(
  image: Image,
  program: Program,
  moved: MovedCode,
  windows: Windows,
  { window, body, entry, exits }: Trampoline,
): void {
  /** Gives the address after the route's first jump. */
  const writeRoute = (from: number, to: number, { hops, pair }: Route, towards: number): number => {
    let after: number | undefined;
    for (const hop of hops) {
      image.seek(from).branch(hop, towards, window.block);
      after ??= image.address;
      from = hop;
    }
    image.seek(from);
    if (pair === undefined) image.branch(to, towards, window.block);
    else image.route(program.target.emit.farJump.words(from, to, pair.first, pair.waits), towards, window.block);
    return after ?? image.address;
  };

  const start = windows.start(window);
  writeRoute(start, body, entry, start);
  moved.write(image.seek(body), window.first, window.end, window.block);
  if (windows.runsIntoNothing(window)) image.fill(4);
  let address = image.address;
  for (const branch of branchesIn(program, window)) {
    if (isInside(window, branch)) moved.aimBranch(image, branch.index, moved.positions[branch.to]);
  }
  for (const exit of exits) {
    for (const branch of exit.branches) moved.aimBranch(image, branch, address);
    const to = program.addressOf(exit.to);
    address = writeRoute(address, to, exit, to);
  }
}
