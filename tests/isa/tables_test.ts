import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { testWith } from "../support/tools.ts";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const generatorTest = testWith("llvm-22", "llvm-22-dev", "clang-22", "lld-22");

generatorTest("the generator reproduces the checked-in tables", () => {
  const folder = Deno.makeTempDirSync();
  try {
    const args = ["run", "--allow-all", path("../../scripts/dev/tables/main.ts"), folder];
    const { code, stderr } = new Deno.Command(Deno.execPath(), { args }).outputSync();
    assert.equal(code, 0, new TextDecoder().decode(stderr));
    const gfx12 = ["gfx1250", "gfx1201-wave32", "gfx1201-wave64"].map((name) => `gfx12/tables/${name}.json`);
    for (const name of [...gfx12, "gfx9/tables/cdna.json"]) {
      const isSame = Deno.readTextFileSync(`${folder}/${name}`) ===
        Deno.readTextFileSync(path(`../../lib/isa/${name}`));
      assert.ok(isSame, `${name} is stale: run deno task tables`);
    }
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
});
