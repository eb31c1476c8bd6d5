/**
 * Whether `patch` gives an object back byte for byte from its untouched listing.
 *
 * @module
 */

import { sniffProcessor } from "../../../lib/object/read.ts";
import { isSameBytes } from "../../../lib/support/bytes.ts";
import { entryOf } from "../../../lib/support/cached.ts";
import { describeEntry, disasm, InputError, patch } from "../../../mod.ts";
import { type Bench, printTable } from "./measure.ts";

async function linesOf(source: Uint8Array): Promise<string[]> {
  const { identity, code, symbols } = await disasm(source);
  return [identity, ...Array.from(code, (entry) => describeEntry(entry, symbols)).flat()];
}

/** Why a listing does not give its object back, if it does not. */
export async function faultOfListing(source: Uint8Array, lines: readonly string[]): Promise<string | undefined> {
  const { bytes, objects } = await patch(source, { text: lines.join("\n"), path: "listing" });
  if (bytes === undefined) return `it is refused: ${objects.flatMap(({ refusals }) => refusals)[0]?.reason}`;
  return isSameBytes(bytes, source) ? undefined : "the bytes differ";
}

export async function listings({ files }: Bench): Promise<void> {
  const totals = new Map<string, { objects: number; same: number; lines: number }>();
  const failures: string[][] = [];
  for (const path of files) {
    const source = Deno.readFileSync(path);
    const total = entryOf(totals, sniffProcessor(source)!, () => ({ objects: 0, same: 0, lines: 0 }));
    total.objects++;
    try {
      const lines = await linesOf(source);
      total.lines += lines.length;
      const fault = await faultOfListing(source, lines);
      if (fault === undefined) total.same++;
      else failures.push([path, fault]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      failures.push([path, error.message]);
    }
  }
  printTable(
    "Untouched listings",
    ["Processor", "Same bytes", "Lines"],
    Array.from(totals, ([processor, { objects, same, lines }]) => [processor, `${same} of ${objects}`, lines]),
  );
  if (failures.length === 0) return;
  printTable("FAILED", ["Object", "Cause"], failures);
  Deno.exitCode = 1;
}
