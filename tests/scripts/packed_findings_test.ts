import assert from "node:assert/strict";
import { checkObject } from "../../lib/batch/check_job.ts";
import { packFindings, unpackFindings } from "../../lib/batch/packed_findings.ts";
import { BARRIER, HALF_WRITE, LOOP, unwaited } from "./hazard_support.ts";

function assertArrives(result) {
  const arrived = unpackFindings(structuredClone(packFindings(result)));
  assert.deepEqual(arrived, result);
  // The order of keys shows in the output.
  assert.equal(JSON.stringify(arrived), JSON.stringify(result));
}

Deno.test("findings arrive from another thread as they were", () => {
  const mixed = checkObject(unwaited(3, { more: `${BARRIER}\n${HALF_WRITE}` }), { all: true });
  assert.ok(new Set(mixed.findings.map(({ rule }) => rule)).size >= 3);
  assertArrives(mixed);
  assertArrives(checkObject(LOOP.bytes, {}));
  const [first] = mixed.findings, source = { file: "k.hip", line: 3, column: 1 };
  for (
    const change of [
      { cause: undefined, register: undefined, mend: undefined, path: [] },
      { mend: { replace: "s_nop 0" }, kernel: "", cause: { ...first.cause, kernel: "" } },
      { source },
      { cause: { ...first.cause, source } },
    ]
  ) assertArrives({ ...mixed, findings: [first, { ...first, ...change }, first] });
});
