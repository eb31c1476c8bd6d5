/**
 * `hotswap raise --coverage`: tries every kernel in a folder, and ranks what stops them.
 *
 * @module
 */

import { listInputs } from "../../lib/batch/walk.ts";
import { identify } from "../../lib/container/identify.ts";
import { openIfContainer } from "../../lib/container/open.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { rankBlockers } from "../../lib/raise/coverage.ts";
import type { RaiseFailure } from "../../lib/raise/failure.ts";
import { type RaiseOptions, raiseToIR } from "../../lib/raise/raise.ts";
import { InputError } from "../../lib/support/errors.ts";
import { onFile } from "../../lib/support/system/errors.ts";
import { counted, printable } from "../../lib/support/text.ts";
import { readInput } from "../../lib/toolkit/files.ts";
import { findObjects } from "../../lib/toolkit/finding.ts";
import { reportFailure } from "./failure.ts";
import { isGfx1250 } from "./objects.ts";
import { print, printJson } from "./output.ts";
import { table } from "./table.ts";

/** A folder may hold anything, but a file that the user names must hold code. */
async function* candidatesIn(path: string, isNamed: boolean): AsyncGenerator<Uint8Array> {
  if (isNamed) {
    for await (const { bytes } of findObjects(path)) yield bytes;
    return;
  }
  const bytes = readInput(path), container = await openIfContainer(bytes, identify(bytes));
  for (const member of container?.members ?? [{ read: () => bytes }]) yield member.read();
}

export async function reportCoverage(folder: string, options: RaiseOptions, asJson: boolean): Promise<void> {
  onFile("read", folder, () => Deno.statSync(folder));
  const failures: RaiseFailure[] = [];
  let objects = 0, kernels = 0;
  for (const { kind, path, root, error } of (await listInputs([folder])).items) {
    try {
      if (kind === "unreadable") throw error;
      if (kind !== "file") continue;
      for await (const bytes of candidatesIn(path, root === undefined)) {
        const identity = identify(bytes);
        if (identity.kind !== "code-object" || !isGfx1250(identity.processor)) continue;
        const names = readCodeObject(bytes).kernels.map(({ name }) => name);
        const result = names.length > 0 ? raiseToIR(bytes, options) : undefined;
        objects++;
        kernels += names.length;
        for (const failure of result?.ok === false ? result.failures : []) {
          // A failure of the whole object stops each of its kernels.
          for (const kernel of failure.kernel === undefined ? names : [failure.kernel]) {
            failures.push({ ...failure, kernel });
          }
        }
      }
    } catch (error) {
      reportFailure(error, path);
    }
  }
  if (kernels === 0) throw new InputError(`Found no gfx1250 kernel in ${printable(folder)}`);

  const blockers = rankBlockers(failures), raised = kernels - failures.length;
  if (asJson) return printJson({ path: folder, objects, kernels, raised, blockers });
  print(`${raised} of ${counted(kernels, "kernel")} raised, in ${counted(objects, "object")}`);
  if (blockers.length === 0) return;
  const rows = blockers.map((
    { kernels, reason, mnemonic = "", example },
  ) => [kernels, reason, mnemonic, printable(example.kernel!)]);
  for (const line of ["", ...table([["kernels", "reason", "instruction", "for example"], ...rows])]) print(line);
}
