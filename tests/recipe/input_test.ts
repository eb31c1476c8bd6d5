import assert from "node:assert/strict";
import fc from "fast-check";
import { recipeJsonSchema } from "../../lib/recipe/schema.ts";
import { InputError } from "../../lib/support/errors.ts";
import { repositoryPath } from "../support/cli.ts";
import { FUZZ_SEED } from "../support/seed.ts";
import { mistakeIn, plansOf } from "./support.ts";

const define = (body) => `version: 1\ndefine:\n  p:\n    ${body.split("\n").join("\n    ")}\n`;

Deno.test("a mistake gives its file, line, column, cause and a suggestion", async () => {
  for (
    const [recipe, expected] of [
      ["version: 1\nplacment: auto", `2:1: unknown key "placment"; did you mean placement?`],
      ["version: 1\npasses: [clause, ds-2adr]", `2:18: unknown pass "ds-2adr"; did you mean ds-2addr?`],
      ["version: 1\nSkip: claus", `2:7: unknown pass "claus"; did you mean clause?`],
      ["version: 1\nfar-jump: island", `2:11: unknown far jump "island"; did you mean islands?`],
      [
        "version: 1\nrules:\n  - kernels: { not: { nam: a } }\n    skip: clause",
        `3:23: unknown key "nam"; did you mean name?`,
      ],
      ["version: 1\nrules:\n  - kernels: { sgpr-count: lots }\n    skip: clause", `3:28: "lots" is no comparison`],
      ["version: 1\nrules:\n  - kernels: { name: /(/ }\n    skip: clause", "3:22: Invalid regular expression"],
      ["version: 1\nrules:\n  - kernels:\n      sgpr-count: >=104", /^4:\d+: .*put quotes around/],
      ["version: 1\nrules:\n  - kernels: *gemm", "3:14: *gemm names no anchor; put quotes around a pattern"],
      ["version: 1\nrules:\n  - kernels:\n    skip: clause", /^3:\d+: expected text, but found nothing/],
      ["version: 1\nrules:\n  - kernels: a", "3:5: this rule sets nothing"],
      ["version: 1\nrules: { at: { offset: 4 }, skip: clause }", "2:14: a site is KERNEL+OFFSET"],
      ["version: 1\npasses: clause\nskip: clause", "2:9: the pass clause is both added and skipped"],
      ["version: 1\nskip: clause\nskip: add-pc", "3:1: the key skip is given twice"],
      ["version: 1\nfar-jump: auto\nfar_jump: auto", "3:1: the key far-jump is given twice"],
      ["version: 1\nmax-growth: -4", "2:13: expected at least 0, but found -4"],
      ["version: 1\nto: gfx942", `2:5: "gfx942" is not a gfx125x`],
      ["version: 2\nfuture: 1", "1:10: this recipe is version 2, and hotswap reads 1; upgrade hotswap"],
      ["passes: clause", "1:1: the key version is missing"],
      ["", "1:1: a recipe is a mapping"],
      ["```yaml\nversion: 1\n```", "1:1: this is a Markdown fence"],
      ["version: 1\n---\nversion: 1", "2:1: a recipe is one YAML document"],
      ["version: 1\nextends: gfx1250-b0-a0", /^2:10: Cannot read .*did you mean gfx1250-b0-to-a0\?$/],
      ["version: 1\nname: !!js/function 'f() {}'", "2:7: Unresolved tag"],
      ["version: 1\ndefine: { clause: { match: s_nop, replace: [] } }", "2:11: clause is the name of a built-in pass"],
      [define("before: s_nop 0"), "3:3: the key match is missing; give it, or sequence"],
      [define("match: s_sleep\nafter: [s_mov_b32 s0, 1]"), "5:27: expected an instruction; in a [list], put quotes"],
      ["version: 1\nrules: { at: k+4, max-growth: 8 }", "2:19: max-growth is for a whole function"],
      [define("match: s_sleep"), "3:3: a pass needs before, replace, after or refuse"],
      [
        define("match: s_slep $n\nafter: s_nop 0"),
        "4:12: no gfx1250 instruction matches s_slep; did you mean s_sleep?",
      ],
      [define("match: s_sleep $n, $m\nafter: s_nop 0"), "4:24: s_sleep has 1 operand, not 2"],
      [define("match: s_mov_b32 v1, _\nafter: s_nop 0"), "4:22: no instruction can match"],
      [
        define("match: ds_load_b32 _, _ ofset:$n\nafter: s_nop 0"),
        `4:29: unknown modifier "ofset"; did you mean offset?`,
      ],
      [
        define("match: kernel-entri\nbefore: s_nop 0"),
        `4:12: unknown place "kernel-entri"; did you mean kernel-entry?`,
      ],
      [define("match: block-start\nafter: s_nop 0"), "5:5: at a block-start, a pass takes before, not after"],
      [
        define("match: s_sleep $n\nreplace: |\n  s_nop 0\n  s_nopp $n"),
        "7:7: gfx1250 has no instruction named s_nopp; did you mean s_nop?",
      ],
      [define("match: s_sleep $count\nafter: s_nop $cont"), `5:18: unknown capture "$cont"; did you mean $count?`],
      [define("match: s_mov_b32 $target, _\nafter: s_add_co_u32 $target, $target, v1"), /^5:43: /],
      [define("match: s_sleep\nafter: s_branch 1"), "5:12: a branch in new code must name a label"],
      [define("match: s_sleep\nscratch: { t: sgpr }\nafter: s_mov_b32 $t[1], 0"), /^6:22: .* has no part \[1\]/],
      [define("match: s_sleep $t\nscratch: { t: sgpr }\nafter: s_nop 0"), "4:5: $t is already taken"],
      [define("match: s_sleep\nscratch: { t: agpr }\nafter: s_nop 0"), "5:19: expected sgpr, vgpr"],
      [define("match: s_sleep $n\nwhere: { m: 1 }\nafter: s_nop 0"), `5:14: unknown capture "m"; did you mean n?`],
      [
        define("match: s_sleep $n\nwhere: { n: sgrp }\nafter: s_nop 0"),
        `5:17: unknown condition "sgrp"; did you mean sgpr?`,
      ],
      [
        define("match: s_sleep\nchanges: [memroy]\nafter: s_nop 0"),
        `5:15: unknown state "memroy"; did you mean memory?`,
      ],
    ]
  ) {
    const message = (await mistakeIn(recipe)).replace(/^r\.yaml:/, "");
    assert.ok(
      typeof expected === "string" ? message.startsWith(expected) : expected.test(message),
      `${recipe}\n${message}`,
    );
  }
});

Deno.test("several mistakes are reported at once, in order, and cannot drive the terminal", async () => {
  const lines = (await mistakeIn(`version: 1\nrules: { skip: "\\e[2J" }\npasses: [a1, b2]`)).split("\n");
  assert.deepEqual(lines.map((line) => line.split(": ")[0]), ["r.yaml:2:16", "r.yaml:3:10", "r.yaml:3:14"]);
  assert.ok(lines[0].includes("\\x1b[2J"));
});

Deno.test("a cycle in extends is named, and a parent's mistake is placed in the parent", async () => {
  const files = {
    "a.yaml": "version: 1\nextends: b.yaml",
    "b.yaml": "version: 1\nextends: [gfx1250-b0-to-a0, ./a.yaml]",
  };
  assert.equal(await mistakeIn(files), "b.yaml:2:29: extends makes a cycle: a.yaml -> b.yaml -> a.yaml");
  assert.match(await mistakeIn({ ...files, "b.yaml": "version: 1\n\nskip: x" }), /^b\.yaml:3:7: /);
});

Deno.test("a YAML recipe never runs code", async () => {
  const code = "globalThis.hasRun = true; export default { version: 1 };";
  assert.match(
    await mistakeIn({ "r.yaml": "version: 1\nextends: p.ts", "p.ts": code }),
    /^r\.yaml:2:10: .*never runs code/,
  );
  const through = {
    "r.ts": `export default { version: 1, extends: "m.yaml" };`,
    "m.yaml": "version: 1\nextends: p.ts",
    "p.ts": code,
  };
  assert.match(await mistakeIn(through), /never runs code/);
  assert.equal(globalThis.hasRun, undefined);
  await plansOf({ "p.ts": code });
  assert.equal(globalThis.hasRun, true);
});

Deno.test("a mistake in a TypeScript recipe is placed too", async () => {
  assert.match(
    await mistakeIn({ "r.ts": `export default {\n  version: 1,\n  skip: ["claus"],\n};` }),
    /^r\.ts:3:11: unknown pass/,
  );
  assert.match(await mistakeIn({ "r.ts": "export const a = 1;" }), /needs a default export/);
  assert.match(await mistakeIn({ "r.ts": `\nexport default await import("./x.ts");` }), /^r\.ts:2: .*must be static/);
});

Deno.test("a YAML bomb is refused", async () => {
  const levels = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`);
  assert.match(await mistakeIn(["version: 1", "l0: &l0 [a]", ...levels].join("\n")), /aliases expand to too much data/);
  assert.match(await mistakeIn("version: 1\nrules: { skip: clause, kernels: &a { not: *a } }"), /at most .* deep/);
  assert.match(await mistakeIn(`version: 1\nrules: ${"[".repeat(100_000)}`), /nest at most 64 deep/);
  assert.match(await mistakeIn(`version: 1\n#${"x".repeat(1 << 20)}`), /at most 1 MiB/);
});

const CLEAN = `version: 1
extends: [gfx1250-b0-to-a0]
sgpr-policy: watermark-only
skip: [ds-2addr]
entry-trampolines: true
define:
  my-pass:
    match: ["s_sleep $n"]
    replace: ["s_nop $n"]
rules:
  - kernels: { sgpr-count: [">=104"] }
    passes: [{ name: my-pass }]
`;

Deno.test("a recipe reads the same however it was typed or saved", async () => {
  const utf16 = (text, isLittle) => {
    const view = new DataView(new ArrayBuffer(2 * text.length));
    for (let n = 0; n < text.length; n++) view.setUint16(2 * n, text.charCodeAt(n), isLittle);
    return new Uint8Array(view.buffer);
  };
  const describe = async (content, name = "r.yaml") =>
    (await plansOf({ [name]: content })).planFor({ path: "k" }).description;
  const json = `// A comment
{\n\t"version": "1", "extends": "gfx1250-b0-to-a0", /* another */ "sgprPolicy": "watermark-only", "skip": "ds-2addr",
\t"entry-trampolines": true, "define": { "my-pass": { "replace": "s_nop $n", "match": "s_sleep $n" } }, // one more
\t"rules": [{ "kernels": { "sgpr-count": ">=104" }, "passes": "my-pass" },]\n}`;
  const expected = await describe(CLEAN);
  for (
    const [n, variant] of [
      `\ufeff${CLEAN}`,
      CLEAN.replaceAll("\n", "\r\n"),
      CLEAN.replaceAll("\n", "\r"),
      utf16(`\ufeff${CLEAN}`, true),
      utf16(`\ufeff${CLEAN}`, false),
      `# A comment\n---\n${CLEAN.replaceAll("\n", " # more\n\n")}tests:\n`,
      CLEAN.replace(/(?<=\w)-(?=\w)/g, "_"),
      CLEAN.replace(/[\w-]+:|ds-2addr|my-pass|watermark-only|gfx\S+/g, (name) => name.toUpperCase()),
      CLEAN.replace(/[[\]]/g, "").replace("{ name: my-pass }", "my-pass").replace("- kernels", "  kernels"),
      CLEAN.replace("true", "yes"),
      CLEAN.replaceAll(": ", ":\u00a0"),
      CLEAN.replace(`"s_sleep $n"`, `" s_sleep $n "`),
    ].entries()
  ) assert.equal(await describe(variant), expected, `variant ${n}`);
  assert.equal(await describe(json, "r.json"), expected);
  await assert.rejects(describe(utf16(CLEAN, true)), /r\.yaml:1:2: .* UTF-16 with a byte order mark/);
});

Deno.test("a damaged recipe is read or rejected, and never crashes the reader", async () => {
  const recipe = Deno.readTextFileSync(repositoryPath("examples/custom_erratum.yaml")).replace(/^#.*\n/gm, "") +
    CLEAN.slice(CLEAN.indexOf("rules"));
  const pieces = [
    ..."$*[]{}:,-&!|>\"'\n ",
    "",
    "...",
    "$dst",
    "$dst[3]",
    "v300",
    "null",
    "__proto__",
    "::",
    "0x",
    "(",
    "constructor",
  ];
  const damage = fc.array(fc.tuple(fc.nat(recipe.length), fc.nat(8), fc.constantFrom(...pieces)), {
    minLength: 1,
    maxLength: 2,
  });
  await fc.assert(
    fc.asyncProperty(damage, async (edits) => {
      const text = edits.reduce(
        (text, [at, length, piece]) => text.slice(0, at) + piece + text.slice(at + length),
        recipe,
      );
      await plansOf(text.replace("my-pass", "mul-overlap")).catch((error) => {
        assert.ok(error instanceof InputError, error.stack);
        assert.match(error.message, /^r\.yaml:\d+:\d+: /);
      });
    }),
    { seed: FUZZ_SEED, numRuns: 500 },
  );
});

Deno.test("recipe.schema.json is up to date: deno task schema", () => {
  assert.deepEqual(JSON.parse(Deno.readTextFileSync(repositoryPath("recipe.schema.json"))), recipeJsonSchema());
});
