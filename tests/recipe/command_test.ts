import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { hotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { withFiles } from "./support.ts";

const BODY = `
  s_sleep 1
  ds_load_2addr_b32 v[2:3], v0 offset1:1
  cluster_load_b32 v1, v0, s[2:3]
  s_wait_idle
  s_endpgm`;
const THREE = buildProgram(
  `.kernel gemm${BODY}\n.kernel crowded sgprs=108\ns_mov_b32 s105, 0${BODY}\n.kernel plain${BODY}`,
);
const RECIPE = `version: 1
extends: gfx1250-b0-to-a0
sgpr-policy: watermark-only
define:
  settle: { match: s_sleep, after: s_nop 0, unless-followed-by: s_nop }
rules:
  - kernels: { sgpr-count: ">=104" }
    sgpr-policy: dead-pair
    skip: ds-2addr
  - kernels: { name: "gemm*" }
    passes: [settle]
    placement: trampoline
`;
const FILES = { "r.yaml": RECIPE, "k.co": THREE };

Deno.test("one recipe gives three kernels three pass sets and policies, and the report shows it", () =>
  withFiles(FILES, async (folder) => {
    const [recipe, input, output, report] = ["r.yaml", "k.co", "out.co", "report.json"].map((name) =>
      `${folder}/${name}`
    );
    const { json: [{ sites, status }], stderr } = await hotswap(
      "rewrite",
      input,
      "-o",
      output,
      "--recipe",
      recipe,
      "--json",
      "--report",
      report,
    );
    const rows = sites.map(({ kernel, pass, placement, borrowed }) =>
      [kernel, pass, placement, ...borrowed.map(({ source }) => source === "watermark" ? source : "below")].join(" ")
    );
    assert.deepEqual(rows, [
      "gemm settle padding",
      "gemm ds-2addr padding",
      "gemm cluster-load padding watermark",
      "crowded cluster-load relocated below",
      "plain ds-2addr relocated",
      "plain cluster-load relocated watermark",
    ]);
    assert.equal(status, "partial");
    assert.match(stderr, /NOT fit for A0.*ds-2addr 1/);
    assert.match(Deno.readTextFileSync(report), /"settle"/);
  }));

Deno.test("a bad recipe exits with 2 before any object is touched", () =>
  withFiles({ ...FILES, "r.yaml": `${RECIPE}skipp: a` }, async (folder) => {
    const { code, stderr } = await hotswap(
      "rewrite",
      `${folder}/k.co`,
      "--out-dir",
      `${folder}/out`,
      "--recipe",
      `${folder}/r.yaml`,
    );
    assert.deepEqual([code, stderr], [2, `hotswap: ${folder}/r.yaml:13:1: unknown key "skipp"; did you mean skip?\n`]);
    assert.equal(existsSync(`${folder}/out`), false);
  }));

Deno.test("recipe show says what each kernel gets, and from which rule", () =>
  withFiles(FILES, async (folder) => {
    const { json: [{ functions }] } = await hotswap("recipe", "show", `${folder}/r.yaml`, `${folder}/k.co`, "--json");
    const [gemm, crowded, plain] = functions;
    const setting = ({ settings }, key) =>
      settings.filter((each) => each.key === key).map(({ value, by }) => [value, by]);
    assert.deepEqual(gemm.passes[0], { name: "settle", by: `${folder}/r.yaml:10:5` });
    assert.deepEqual(crowded.skipped, [{ name: "ds-2addr", by: `${folder}/r.yaml:7:5` }]);
    assert.deepEqual(setting(crowded, "sgpr-policy"), [["dead-pair", `${folder}/r.yaml:7:5`]]);
    assert.deepEqual(setting(plain, "sgpr-policy"), [["watermark-only", `${folder}/r.yaml:1:1`]]);
    assert.deepEqual(setting(plain, "placement"), [["auto", "default"]]);
    const { stdout } = await hotswap("recipe", "show", `${folder}/r.yaml`, `${folder}/k.co`);
    assert.match(stdout, /kernel gemm\n +passes +\S+r\.yaml:10:5 +settle\n/);
  }));

Deno.test("the flattened recipe is a recipe that does the same", () =>
  withFiles(FILES, async (folder) => {
    Deno.writeTextFileSync(`${folder}/flat.yaml`, (await hotswap("recipe", "show", `${folder}/r.yaml`)).stdout);
    assert.doesNotMatch(Deno.readTextFileSync(`${folder}/flat.yaml`), /extends/);
    const sitesBy = async (name) =>
      (await hotswap("rewrite", `${folder}/k.co`, "--dry-run", "--json", "--recipe", `${folder}/${name}`)).json[0]
        .sites;
    assert.deepEqual(await sitesBy("flat.yaml"), await sitesBy("r.yaml"));
  }));

Deno.test("recipe check warns of what comes to nothing, and fails for it only if strict", () =>
  withFiles(
    { ...FILES, "idle.yaml": `${RECIPE.replace("[settle]", "clause").replace("gemm*", "gem")}skip: add-pc` },
    async (folder) => {
      const check = (name, ...more) => hotswap("recipe", "check", `${folder}/${name}`, `${folder}/k.co`, ...more);
      const good = await check("r.yaml", "--strict");
      assert.deepEqual([good.code, good.stderr], [0, ""]);
      const { code, stderr } = await check("idle.yaml");
      assert.equal(code, 0);
      assert.match(
        stderr,
        /:10:5: this rule matches nothing\n.*settle is defined but never runs.*\n.*does not run add-pc/,
      );
      assert.equal((await check("idle.yaml", "--strict")).code, 1);
    },
  ));

Deno.test("recipe init writes a recipe whose test passes, and overwrites nothing", () =>
  withFiles({}, async (folder) => {
    const path = `${folder}/new.yaml`;
    assert.equal((await hotswap("recipe", "init", path)).code, 0);
    assert.equal((await hotswap("recipe", "check", "--strict", path)).code, 0);
    assert.equal((await hotswap("recipe", "test", path)).stdout, "ok      a sleep settles\n");
    assert.match((await hotswap("recipe", "init", path)).stderr, /exists already/);
  }));

Deno.test("recipe test fails a case that is wrong in any way", () => {
  const tests = `tests:
  - { name: right, kernel: gemm, before: s_sleep 1, after: [s_sleep 0x1, s_nop $n, s_endpgm] }
  - { name: refused, kernel: { sgpr-count: 103 }, before: [s_mov_b32 s102 0, "cluster_load_b32 v1, v0, s[2:3]", s_barrier_signal_isfirst -3, s_cselect_b32 m0 1 0], refused: scc-live }
  - { name: other kernel, before: s_sleep 1, after: [s_sleep 1, s_nop 0] }
  - { name: too short, kernel: gemm, before: s_sleep 1, after: s_sleep 1 }
  - { name: other operand, kernel: gemm, before: s_sleep 1, after: [s_sleep $n, s_nop $n] }
  - { name: not refused, before: [], refused: scc-live }
  - { name: other refusal, before: [s_barrier_signal_isfirst -3, s_cselect_b32 m0 1 0], refused: no-route }
`;
  return withFiles(
    { "r.yaml": RECIPE + tests, "bad.yaml": `${RECIPE}tests: { name: a, before: s_slep 1, after: [] }` },
    async (folder) => {
      const { code, json } = await hotswap("recipe", "test", `${folder}/r.yaml`, "--json");
      assert.deepEqual([code, json.length, json.filter(({ passed }) => passed).map(({ name }) => name)], [1, 7, [
        "right",
        "refused",
      ]]);
      assert.deepEqual(json[3].actual, ["s_sleep 1", "s_nop 0"]);
      const bad = await hotswap("recipe", "test", `${folder}/bad.yaml`);
      assert.equal(bad.code, 2);
      assert.match(bad.stderr, /bad\.yaml:13:27: .*did you mean s_sleep\?/);
    },
  );
});

Deno.test("recipe test takes a case with an erratum, though the recipe selects no fix", () =>
  withFiles({ "r.yaml": "{version: 1, tests: {name: a, before: s_clause 0x1, after: s_clause 0x1}}" }, async (at) => {
    assert.match((await hotswap("recipe", "test", `${at}/r.yaml`)).stdout, /^ok /);
  }));
