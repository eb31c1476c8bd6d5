/** `check` finds no error in compiled code, except where LLVM 22 is known to be wrong. */

import assert from "node:assert/strict";
import { explainErrors, FALSE_ALARM } from "../../scripts/dev/hazards/false_alarms.ts";
import { machineName } from "../../scripts/dev/hazards/machines.ts";
import { KERNEL_OBJECTS } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { buildProgram } from "../support/program.ts";
import { BUILD_MACHINES, compiledFor } from "./oracle_builds.ts";
import { oracleTest } from "./oracle_compare.ts";

const SOURCES = ["control.cl", "lds.cl", "float.cl", "private.cl", "calls.hip", "atomics.hip", "lanes.hip"];

const describe = ({ finding: { rule, cause, instruction } }) => `${rule}: ${cause?.instruction}; ${instruction}`;

Deno.test("no compiled fixture has an error", () => {
  for (const path of KERNEL_OBJECTS) assert.deepEqual(explainErrors(Deno.readFileSync(path)).map(describe), [], path);
});

for (const machine of BUILD_MACHINES.filter(({ processor, isExpert }) => processor !== "gfx1250" || isExpert)) {
  oracleTest(`the fixtures built for ${machineName(machine)} raise no false alarm`, async () => {
    for (const { source, bytes } of await compiledFor(machine, SOURCES)) {
      const unexcused = explainErrors(bytes).filter(({ verdict }) => verdict === FALSE_ALARM || !machine.isExpert);
      assert.deepEqual(unexcused.map(describe), [], source);
    }
  });
}

oracleTest("an error that LLVM does not share, and that is no known fault of LLVM, is a false alarm", () => {
  const verdicts = (...lines) => explainErrors(buildProgram(lines.join("\n"))).map(({ verdict }) => verdict);
  assert.deepEqual(verdicts("s_setprio 1", "s_getreg_b32 s0, hwreg(4)", "s_endpgm").slice(0, 1), [FALSE_ALARM]);
  assert.match(verdicts("ds_load_b32 v0, v1", "v_mov_b32 v2, v0", "s_endpgm")[0], /passes add the same wait/);
});
