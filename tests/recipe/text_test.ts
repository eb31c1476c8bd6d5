import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { stringify } from "yaml";
import { readCases } from "../../lib/recipe/cases.ts";
import { readRecipe } from "../../lib/toolkit/recipe_files.ts";
import { listing } from "../support/cases.ts";
import { mistakeIn, plansOf, rewriteWith, withFiles } from "./support.ts";

const define = (body) => `version: 1\npasses: p\ndefine:\n  p:\n    ${body.split("\n").join("\n    ")}\n`;
const after = (value) => define(`match: s_sleep 1\nafter: ${value}`);
const selecting = (value) => `version: 1\nrules:\n  - skip: clause\n    kernels:\n      ${value}\n`;

async function assertMistakes(cases) {
  for (const [recipe, expected] of cases) assert.match(await mistakeIn(recipe), expected, recipe);
}

/** What a recipe puts after `s_sleep 1`. */
async function added(recipe) {
  const { bytes } = await rewriteWith(recipe, ".kernel k\ns_sleep 1\ns_endpgm");
  const lines = listing(bytes).split("\n").map((line) => line.trim());
  return lines.slice(lines.indexOf("s_sleep 1") + 1, lines.indexOf("s_endpgm"));
}

Deno.test("code after a semicolon is a mistake wherever a recipe has assembly", async () => {
  await assertMistakes([
    [define(`match: "s_sleep 1; s_nop 5"\nreplace: s_sleep 2`), /^r\.yaml:5:22: ";" starts a comment.*"s_nop 5"/],
    [define("match: s_sleep; 1\nafter: s_nop 0"), /hide "1"/],
    [define("match: v_mov_b32; v0, _\nafter: s_nop 0"), /hide "v0, _"/],
    [define("match: ds_load_*; ds_store_*\nafter: s_nop 0"), /hide "ds_store_\*"/],
    [define("match: ds_load_b32 _, _; offset:4\nafter: s_nop 0"), /hide "offset:4"/],
    [define("match: s_sleep\nunless-followed-by: s_nop 0; s_nop 1\nafter: s_nop 0"), /^r\.yaml:6:.*hide "s_nop 1"/],
    [define("match: s_sleep\nunless-preceded-by: s_nop 0; s_nop 1\nafter: s_nop 0"), /hide "s_nop 1"/],
    [define("match: s_sleep\nreplace: s_nop 0; $instruction"), /hide "\$instruction"/],
    [define("match: s_sleep\nbefore: s_nop 0;S_NOPP 1"), /hide "S_NOPP 1"/],
    [define("match: s_getreg_b32 _, $r\nwhere: { r: hwreg(1); hwreg(2) }\nafter: s_nop 0"), /unknown condition/],
    [after("|\n  s_nop 0\n  s_nop 3 ; wake ; s_nop 7"), /^r\.yaml:8:15: .*hide "s_nop 7"/],
    [selecting("has: s_sleep; v_nop"), /hide "v_nop"/],
    [
      { "r.ts": `export default { version: 1, define: { p: { match: "s_sleep", after: "s_nop 0; s_nop 1" } } };` },
      /hide/,
    ],
  ]);
  for (const test of ["before: s_nop 0; s_nop 1, after: s_nop 0", "before: s_nop 0, after: s_nop 0; s_nop 1"]) {
    await withFiles({ "r.yaml": `version: 1\ntests: { name: t, ${test} }` }, async (folder) => {
      const recipe = await readRecipe(`${folder}/r.yaml`);
      assert.throws(() => readCases(recipe), { name: "InputError", message: /hide "s_nop 1"/ });
    });
  }
});

Deno.test("lines that YAML would join are a mistake, in every style of scalar", async () => {
  const joined = (line) => new RegExp(`^r\\.yaml:${line}:\\d+: YAML joins this line to the one before`);
  for (const lines of ["s_nop 3 ; wake\n  s_nop 7", "s_nop 3 // wake\n  misspelt 7", "s_nop 3\n  s_nop 7"]) {
    await assertMistakes([
      [after(`\n  ${lines}`), joined(8)],
      [after(`>\n  ${lines}`), joined(8)],
      [after(`>- # two\n  ${lines}\nsummary: x`), joined(8)],
      [after(`"${lines}"`), joined(7)],
      [after(`'${lines}'`), joined(7)],
      [after(`[${lines}]`), joined(7)],
      [after(`"${lines.replace("\n", " \\\n")}"`), joined(7)],
      [define(`summary: &text ${lines}\nmatch: s_sleep\nAfter: *text`), joined(6)],
    ]);
  }
  await assertMistakes([
    [after("\n  s_nop 3 # wake\n  s_nop 7"), /^r\.yaml:8:/],
    [after(">\n  # wake\n  s_nop 7"), joined(8)],
    [define("match:\n  ds_load_*\n  ds_store_*\nafter: s_nop 0"), joined(7)],
    [selecting("file:\n        a.so\n        b.so"), joined(7)],
    [selecting("name: |\n        a_*\n        b_*"), /line break/],
    [selecting("name: a_*, b_*"), /more than one name/],
    [selecting("name: a_*;b_*"), /more than one name/],
  ]);
});

Deno.test("text that YAML would take for a comment, a tag or an escape is a mistake", async () => {
  await assertMistakes([
    [define("match: s_sleep #1\nafter: s_nop 0"), /^r\.yaml:5:20: "#" starts a YAML comment, which would hide "#1"/],
    [define("match: s_sleep\nrefuse: see bug #A12"), /hide "#A12"/],
    [selecting("member: lib.so #0/gfx1250"), /hide "#0\/gfx1250"/],
    [after("|\n  ds_load_b32 v0, v1 #16"), /^r\.yaml:7:26: "#" starts a comment/],
    [define(`match: "s_sleep #1"\nafter: s_nop 0`), /hide "#1"/],
    [define("match: s_sleep $n\nwhere: { n: ! 0 }\nafter: s_nop 0"), /YAML drops the "!"/],
    [define("match: s_sleep $n\nwhere:\n  n: >4\nafter: s_nop 0"), /^r\.yaml:7:/],
    [define("match: s_sleep $n\nwhere: { n: 1, $n: 2 }\nafter: s_nop 0"), /the capture n is given twice/],
    [selecting(String.raw`name: "/\bgemm/"`), /control character/],
  ]);
});

Deno.test("real comments, and an instruction that is wrapped, lose nothing", async () => {
  const lines = ["s_nop 3", "s_nop 7"];
  for (
    const value of [
      "|\n  s_nop 3 ; wait before s_sleep; clamp it\n  s_nop 7;",
      "|\n  s_nop 3 // s_nop 1 is too short\n  ; s_nop 5\n  # s_nop 6; s_nop 2\n  s_nop 7 # note: 2 more",
      "|\n  /* a # b */ s_nop 3\n  s_nop 7 /* c */",
      "\n  s_nop 3 ; wake\n\n  s_nop 7",
      ">\n  s_nop 3 ; wake\n\n  s_nop\n  7",
      `"s_nop 3 ; wake\\n\\\n  s_nop 7"`,
      "\n  - s_nop 3 #wake\n  - s_nop\n    7",
    ]
  ) assert.deepEqual(await added(after(value)), lines, value);
  const dual = "v_dual_mov_b32 v0, v2 ::\n  v_dual_mov_b32 v1, v3";
  await plansOf(define(`summary: one\n  s_nop; two\nmatch: s_sleep\nafter: "${dual}"`));
  await plansOf(`${selecting("name: ['{a,b}_*', '/a, b/']")}name: a long\n  name # of it\n`);
});

Deno.test("a recipe that a YAML library wrapped reads as it was meant, or is rejected", async () => {
  const p = { match: "s_sleep 1", after: "s_nop 3 ; give the wave some time to wake up\ns_nop 7\n" };
  let accepted = 0;
  for (const defaultStringType of ["PLAIN", "QUOTE_DOUBLE", "QUOTE_SINGLE", "BLOCK_FOLDED", "BLOCK_LITERAL"]) {
    for (const lineWidth of [0, 25, 40]) {
      const options = { defaultStringType, defaultKeyType: "PLAIN", lineWidth, minContentWidth: 0 };
      const recipe = stringify({ version: 1, passes: "p", define: { p } }, options);
      const result = await added(recipe).catch((error) => assert.match(error.message, /YAML joins/));
      if (result === undefined) continue;
      assert.deepEqual(result, ["s_nop 3", "s_nop 7"], recipe);
      accepted++;
    }
  }
  assert.ok(accepted >= 5);
});

Deno.test("a glob in a recipe that starts like JSON is no comment", async () => {
  const text = `{ "version": 1, "rules": { skip: clause, kernels: { file: ['/*.so', a/*.co, b/*/c] } } }`;
  await withFiles({ "r.yaml": text }, async (folder) => {
    const { document } = await readRecipe(`${folder}/r.yaml`);
    assert.deepEqual(document.data.rules.kernels.file, ["/*.so", "a/*.co", "b/*/c"]);
  });
});

Deno.test("text that is not UTF-8 is a mistake with its line", async () => {
  const text = "version: 1\r\n\r\nname: café";
  for (
    const [files, expected] of [
      [{ "r.yaml": Buffer.from(text, "latin1") }, /^r\.yaml:3:10: this is not text in UTF-8/],
      [{ "r.yaml": Buffer.from(`\ufeff${text}\ud800!`, "utf16le") }, /^r\.yaml:3:11: this is not text in/],
      [{ "r.ts": Buffer.from(`\nexport default { version: 1, name: "café" };`, "latin1") }, /^r\.ts:2:40: this is not/],
    ]
  ) assert.match(await mistakeIn(files), expected);
  for (const encoding of ["utf8", "utf16le"]) {
    await withFiles({ "r.yaml": Buffer.from(`\ufeff${text}`, encoding) }, async (folder) => {
      assert.equal((await readRecipe(`${folder}/r.yaml`)).name, "café");
    });
  }
});
