/** How `raise` and `transpile` tell why a kernel is refused. */

import assert from "node:assert/strict";
import { rankBlockers } from "../../lib/raise/coverage.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const withLds = (ldsBytes) => buildProgram("s_endpgm", { ldsBytes });

Deno.test("a refusal gives the place, the cause and advice", () =>
  inTemporaryFolder(async (folder) => {
    Deno.writeFileSync(`${folder}/k.co`, withLds(70_000));
    const { code, stderr } = await hotswap("raise", `${folder}/k.co`, "--to", "gfx942");
    assert.equal(code, 1);
    assert.deepEqual(stderr.split("\n"), [
      `hotswap: ${folder}/k.co: refused for gfx942 at 1 place`,
      "  k",
      "    unsupported-on-target: it needs 70000 bytes of LDS, and gfx942 has 65536",
      "    Choose a target that has this, or leave the kernel out with --kernel.",
      "",
    ]);
  }));

Deno.test("--coverage says how much LDS the kernels need, with a target and without", () =>
  inTemporaryFolder(async (folder) => {
    for (const size of [1024, 200_000, 70_000]) Deno.writeFileSync(`${folder}/${size}.co`, withLds(size));
    const coverage = async (...args) => (await hotswap("raise", "--coverage", folder, ...args)).stdout;
    assert.match(
      await coverage("--to", "gfx942"),
      /^1 of 3 [^]* 2 .* 70000 to 200000 bytes of LDS, and gfx942 has 65536/,
    );
    assert.match(await coverage("--to", "gfx950"), /^2 of 3 [^]* 1 .* needs 200000 bytes of LDS/);
    assert.match(await coverage(), /^3 of 3 .* 2 of those for gfx1250 only[^]* 70000 to 200000 bytes of LDS/);
  }));

Deno.test("rankBlockers() keeps apart the causes that share a reason", () => {
  const failures = ["it sets A", "it needs 9 of B", "it needs 10 of B"]
    .map((detail) => ({ reason: "unsupported-launch", detail }));
  assert.deepEqual(rankBlockers(failures).map(({ kernels, detail }) => [kernels, detail]), [
    [2, "it needs 9 to 10 of B"],
    [1, "it sets A"],
  ]);
});
