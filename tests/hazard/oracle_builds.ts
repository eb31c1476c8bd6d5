/**
 * The fixture kernels that every machine can run, compiled afresh.
 *
 * @module
 */

import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { MACHINES } from "../../scripts/dev/hazards/machines.ts";
import { inFolder } from "../container/support.ts";

/** Clang builds for either setting of XNACK. */
export const BUILD_MACHINES = MACHINES.filter(({ xnack }) => xnack === undefined);

/** Gives `{ source, bytes }` for each. */
export async function compiledFor(machine, sources) {
  const objects = [];
  await inFolder(async (folder) => {
    for (const source of sources) {
      await buildKernels(source, "O2", machine, `${folder}/object`);
      objects.push({ source, bytes: Deno.readFileSync(`${folder}/object`) });
    }
  });
  return objects;
}
