/**
 * Regenerates the instruction tables from LLVM 22: `deno task tables [FOLDER]`.
 *
 * @module
 */

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { compact, serialize } from "./compact.ts";
import { buildProbe, runProbe } from "./probe.ts";
import { draftRows } from "./rows.ts";

const TARGETS = [
  { file: "gfx1250.json", processor: "gfx1250", waveSize: 32 },
  { file: "gfx1201-wave32.json", processor: "gfx1201", waveSize: 32 },
  { file: "gfx1201-wave64.json", processor: "gfx1201", waveSize: 64 },
] as const;

const folder = Deno.args[0] ?? fileURLToPath(new URL("../../../lib/isa/gfx12/tables", import.meta.url));
const scratch = Deno.makeTempDirSync({ prefix: "hotswap-tables-" });
try {
  const probe = buildProbe(scratch);
  for (const { file, processor, waveSize } of TARGETS) {
    const rows = draftRows(runProbe(probe, processor, waveSize), processor, waveSize);
    Deno.writeTextFileSync(join(folder, file), serialize(compact(processor, waveSize, rows)));
    console.log(`${file}: ${rows.length} rows`);
  }
} finally {
  Deno.removeSync(scratch, { recursive: true });
}
