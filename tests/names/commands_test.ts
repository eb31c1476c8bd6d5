import assert from "node:assert/strict";
import { hotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import { assertExit, rewritten, testIn } from "../scripts/batch_support.ts";

const [FLOAT, DOUBLE] = ["_ZN2ck5scaleIfLi2EEEvv", "_ZN2ck5scaleIdLi2EEEvv"];
const SPELT = "void ck::scale<float, 2>()";
const both = (code) =>
  buildProgram([FLOAT, DOUBLE].map((name) => `.kernel ${name} lds=64\n${code}\ns_endpgm`).join("\n"));
const ERRATA = "v_mov_b32 v1, 0\nds_load_2addr_b32 v[2:3], v1 offset1:1\ns_wait_dscnt 0";
const FILES = {
  "in.co": both(ERRATA),
  "out.co": await rewritten(both(ERRATA)),
  "other.co": both(`v_nop\n${ERRATA}`),
  "hazard.co": both("ds_load_b32 v2, v1\nv_mov_b32 v3, v2"),
  "broken.co": both(".long 0xffffffff"),
};
const LAUNCH = "--groups 1 --group-size 32";

const run = (at, line, ...more) => hotswap(...line.split(" ").map((word) => word.replace("@", `${at}/`)), ...more);

testIn("text has demangled names, and JSON the real ones", FILES, async (at) => {
  const lines = [
    "inspect @in.co",
    "scan @in.co",
    "check @hazard.co",
    "explain @in.co",
    "explain @out.co",
    "diff @in.co @out.co",
    "rewrite @broken.co --dry-run",
    "recipe show gfx1250-b0-to-a0 @in.co",
  ];
  for (const line of lines) {
    const { stdout, stderr } = await run(at, line);
    assert.ok((stdout + stderr).includes(SPELT) && !(stdout + stderr).includes(FLOAT), `${line}\n${stdout}${stderr}`);
    const json = (await run(at, line, "--json")).stdout;
    assert.ok(json.includes(FLOAT) && !json.includes(SPELT), `${line}\n${json}`);
  }
  for (const line of ["raise @broken.co", "exec @in.co --kernel none " + LAUNCH, "disasm @in.co --kernel none"]) {
    assert.ok((await run(at, line)).stderr.includes(SPELT), line);
  }
  assert.ok((await run(at, "disasm @in.co")).stdout.includes(`; ${SPELT}\n${FLOAT}:\n`), "a label keeps the real name");
});

testIn("every --kernel takes a glob and a demangled name", FILES, async (at) => {
  assertExit(await run(at, "rewrite @in.co --dry-run --report @report.json"), 0);
  const lines = [
    "inspect @in.co --json",
    "disasm @in.co",
    "explain @in.co --json",
    "diff @in.co @out.co --json",
    "diff @in.co @other.co --json",
    "raise @in.co",
    "report html @report.json -o -",
  ];
  for (const line of lines) {
    const namesWith = async (pattern) => {
      const { stdout } = assertExit(await run(at, line, "--kernel", pattern), 0);
      return [[FLOAT, "float, 2"], [DOUBLE, "double, 2"]].filter((forms) => forms.some((form) => stdout.includes(form)))
        .length;
    };
    assert.deepEqual([await namesWith("ck::scale<float, 2>"), await namesWith("*<d*"), await namesWith("sca*")], [
      1,
      1,
      2,
    ], line);
  }
  // The kernels store nothing, so verify runs the launch and calls it incomplete.
  for (const [line, status] of [[`exec @in.co ${LAUNCH}`, 0], [`verify @in.co @out.co ${LAUNCH}`, 1]]) {
    assertExit(await run(at, line, "--kernel", "*<float,*"), status);
    assertExit(await run(at, line, "--kernel", "scale"), 2, /scale matches 2 kernels: void ck::scale<float, 2>\(\), /);
  }
  assertExit(await run(at, "profile @in.co -o @profiled.co", "--kernel", "ck::scale<float, 2>"), 0);
  const [{ functions }] = (await run(at, "diff @in.co @profiled.co --builds --json")).json;
  assert.deepEqual(functions.filter(({ status }) => status !== "same").map(({ name }) => name), [FLOAT]);
  assertExit(await run(at, "inspect @in.co @other.co --kernel none"), 2, /No kernel is named none/);
  assertExit(await run(at, "profile @in.co -o @none.co --kernel none"), 2, /No kernel matches none/);
});
