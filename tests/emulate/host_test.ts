import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { describeFault } from "../../lib/emulate/fault.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { INPUT_WORDS, randomProgram } from "./random_c.ts";

const RESULTS = 120;
const ITEMS = 48;
const TRUE16 = "-Xclang -target-feature -Xclang +real-true16";
const TARGETS = ["gfx1250 -O2", `gfx1250 -O2 ${TRUE16}`, "gfx1201 -O2 -mwavefrontsize64", "gfx1250 -O0"];
const CDNA_TARGETS = [
  "gfx942 -O2",
  "gfx950 -O2",
  "gfx90a -O2",
  "gfx90a -O0",
  "gfx9-4-generic -O1 -mcode-object-version=6",
];

/** Set HOTSWAP_PROGRAMS for a longer search. */
const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 3);

function build(source, flags, output) {
  const args = `-x c - -w -fwrapv -ffp-contract=off ${flags}`.split(" ");
  const { code, stderr } = llvm("clang", [...args, "-o", output], source);
  assert.equal(code, 0, stderr.slice(0, 2000));
}

/** Random bits, with some bytes and halves at the edges of their ranges. */
function inputs(seed) {
  const random = new Random(seed), edges = [0, 0, 1, 0xffff, 0xffff, 0x8000, 0x7fff, 0x7c00, 0x7f80, 0x3c00, 0x3f80];
  const halves = (_, at) =>
    at < 16 * INPUT_WORDS || random.below(4) === 0 ? edges[random.below(edges.length)] : random.word();
  return new BigUint64Array(Uint16Array.from({ length: 4 * INPUT_WORDS * ITEMS }, halves).buffer);
}

/** LLVM 22 lets a VOPD overwrite the source of the transcendental before it. */
const isMissedByLlvm = ({ rule, instruction }) => rule === "transcendental-gap" && instruction.startsWith("v_dual_");

llvmTest("runKernel() gives what the same random C gives on the host", () => {
  const folder = Deno.makeTempDirSync();
  try {
    for (let seed = 0; seed < PROGRAMS; seed++) {
      const { source, expressions } = randomProgram(seed, RESULTS), input = inputs(seed);
      build(source, "-O0 -lm", `${folder}/host`);
      const { stdout } = spawnSync(`${folder}/host`, { input: new Uint8Array(input.buffer) });
      const expected = new BigUint64Array(new Uint8Array(stdout).buffer);
      assert.equal(expected.length, RESULTS * ITEMS);

      for (const target of [TARGETS, CDNA_TARGETS].map((targets) => targets[seed % targets.length])) {
        build(source, `--target=amdgcn-amd-amdhsa -nogpulib -mcpu=${target}`, `${folder}/gpu`);
        const object = readCodeObject(Deno.readFileSync(`${folder}/gpu`));
        for (const [kernel, groups, groupSize] of [["by_lane", 1, ITEMS], ["by_group", ITEMS, 1]]) {
          const found = new BigUint64Array(expected.length), where = `program ${seed}, ${target}, ${kernel}`;
          const { fault, hazards } = runKernel(object, { kernel, groups, groupSize, args: [input, found] });
          assert.equal(fault && `${where}: ${describeFault(fault)}`, undefined);
          assert.deepEqual(hazards.filter((hazard) => !isMissedByLlvm(hazard)), [], where);
          const at = found.findIndex((value, index) => value !== expected[index]);
          assert.equal(
            found[at],
            expected[at],
            `${where}, item ${Math.floor(at / RESULTS)}: ${expressions[at % RESULTS]}`,
          );
        }
      }
    }
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
});
