/**
 * Writes planned trampolines.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { BRANCH_BYTES } from "../isa/scalar_operands.ts";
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
  trampoline: Trampoline,
): void {
  const { block, body, routes } = trampoline;
  const start = windows.start(trampoline);
  writeRoute(image.seek(start), program, routes.entry, body, start, block);
  moved.writeBody(image.seek(body), trampoline);
  if (windows.runsIntoNothing(trampoline)) image.fill(4);
  let address = image.address;
  for (const branch of branchesIn(program, trampoline)) {
    if (!isInside(trampoline, branch)) continue;
    moved.aimBranch(image, branch.index, moved.positionOf(branch.index), moved.positionOf(branch.to));
  }
  const exits = windows.exits(trampoline);
  for (let n = 0; n < exits.length; n++) {
    for (const branch of exits[n].branches) moved.aimBranch(image, branch, moved.positionOf(branch), address);
    const to = program.addressOf(exits[n].to);
    address = writeRoute(image.seek(address), program, routes.exits[n], to, to, block);
  }
}

/** From the image's address. Gives the address after the route's first jump. */
function writeRoute(
  image: Image,
  { target }: Program,
  { hops, pair }: Route,
  to: number,
  towards: number,
  block: number,
): number {
  const start = image.address;
  for (let n = 0; n < hops.length; n++) {
    image.branch(hops[n], towards, block);
    image.seek(hops[n]);
  }
  if (pair === undefined) image.branch(to, towards, block);
  else image.route(target.emit.farJump.words(image.address, to, pair.first, pair.waits), towards, block);
  return hops.length > 0 ? start + BRANCH_BYTES : image.address;
}
