import assert from "node:assert/strict";
import { REMAPPED_SECTIONS } from "../../lib/object/debug_data.ts";
import { readCodeObject, sectionBytes } from "../../lib/object/read.ts";
import { repositoryPath } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import { assembled, assembly, compiled, rewrite } from "./debug_support.ts";
import { fuzz } from "./mutate.ts";

/** Damages one section at a time. Every rewrite must pass the verifier, which `rewrite` runs. */
async function damageDebugData(source, runsEach) {
  const object = readCodeObject(source);
  const parts = object.sections.filter(({ name }) => REMAPPED_SECTIONS.includes(name));
  const outcomes = { remapped: 0, kept: 0 };
  let run = 0;
  const { rejected } = await fuzz(
    parts.map((part) => sectionBytes(object, part)),
    runsEach * parts.length,
    async (part) => {
      const round = Math.floor(run / parts.length);
      const bytes = source.slice();
      bytes.set(part, parts[run++ % parts.length].offset);
      const { status, notices } = await rewrite(bytes, { placement: round % 2 ? "auto" : "trampoline" });
      assert.equal(status, "rewritten");
      outcomes[notices.length > 0 ? "kept" : "remapped"]++;
    },
  );
  assert.ok(rejected === 0 && outcomes.remapped > run / 10 && outcomes.kept > run / 10, JSON.stringify(outcomes));
}

Deno.test("damaged DWARF 5 is remapped, or kept as it is", () =>
  damageDebugData(Deno.readFileSync(repositoryPath("fixtures/released/0.1/debug.source.co")), 40));

llvmTest(
  "damaged DWARF 4 is remapped, or kept as it is",
  () => damageDebugData(compiled(["-gdwarf-4", "-gdwarf-aranges"]), 20),
);

llvmTest(
  "damaged debug data from the assembler is remapped, or kept as it is",
  () => damageDebugData(assembled(assembly(), ["-g", "--dwarf-version=3"]), 30),
);
