/** The benchmark's reader and judge of piglit's tests. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { parsePiglit } from "../../scripts/dev/bench/piglit/parse.ts";
import { failureOf } from "../../scripts/dev/bench/piglit/run.ts";
import { kernels, program } from "../raise/support.ts";

const FILE = `/*!
[config]
kernel_name: doubles # of every test
global_size: 3 0 0
${
  ["2 -5 inf", "2.0000002 -5 inf tolerance 1 ulp", "2.0000002 -5 inf", "2 -5 nan", "2 -5 inf 0"].map((answers) =>
    `[test]
    arg_in: 1 buffer float[3] 1.0 \\
      -0x1.4p1 inf \\

    arg_out: 0 buffer float[${answers.endsWith("0") ? 4 : 3}] ${answers}`
  ).join("\n")
}
[test]
global_offset: 4 0 0
!*/`;

Deno.test("a run of piglit's passes only with its answers, within their tolerance", () => {
  const object = readCodeObject(program(kernels({ doubles: "v_add_f32 v3, v2, v2" })));
  const { runs, leftOut } = parsePiglit(FILE);
  assert.equal(leftOut, 1);
  assert.deepEqual(runs.map((run) => failureOf(object, run)), [
    undefined,
    undefined,
    "element 0 of argument 0 is 0x40000000, not 0x40000001",
    "element 2 of argument 0 is 0x7f800000, not 0x7fc00000",
    "element 3 of argument 0 is 0xcdcdcdcd, not 0x0",
  ]);
});
