/**
 * Regenerates the instruction tables from LLVM 22: `deno task tables [FOLDER]`.
 *
 * It needs Debian's `clang-22`, `lld-22` and `llvm-22-dev`. The tests in `tests/isa` then compare seeded samples of
 * every row with `llvm-mc-22`, and check that LLVM knows no opcode that the tables lack.
 *
 * @module
 */

import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Packer, serialize } from "./compact.ts";
import { GFX12 } from "./gfx12/family.ts";
import { GFX9 } from "./gfx9/family.ts";
import { buildProbe, runProbe } from "./probe.ts";
import { draftRows } from "./rows.ts";

const FILES = [
  { file: "gfx12/tables/gfx1250.json", family: GFX12, waveSize: 32, processors: ["gfx1250"] },
  { file: "gfx12/tables/gfx1201-wave32.json", family: GFX12, waveSize: 32, processors: ["gfx1201"] },
  { file: "gfx12/tables/gfx1201-wave64.json", family: GFX12, waveSize: 64, processors: ["gfx1201"] },
  {
    file: "gfx9/tables/cdna.json",
    family: GFX9,
    waveSize: 64,
    processors: ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"],
  },
] as const;

const folder = Deno.args[0] ?? fileURLToPath(new URL("../../../lib/isa", import.meta.url));
const scratch = Deno.makeTempDirSync({ prefix: "hotswap-tables-" });
try {
  const probe = buildProbe(scratch);
  for (const { file, family, waveSize, processors: names } of FILES) {
    const packer = new Packer(family);
    const processors = names.map((processor) => {
      const probed = runProbe(probe, processor, family.features(waveSize), family.candidates);
      const rows = draftRows(family, probed, processor, waveSize);
      console.log(`${processor}, wave${waveSize}: ${rows.length} rows`);
      return packer.add(processor, waveSize, rows);
    });
    const path = join(folder, file);
    Deno.mkdirSync(dirname(path), { recursive: true });
    Deno.writeTextFileSync(
      path,
      serialize({ ...processors.length > 1 ? { processors } : processors[0], ...packer.pools() }),
    );
  }
} finally {
  Deno.removeSync(scratch, { recursive: true });
}
