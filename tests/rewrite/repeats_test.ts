import assert from "node:assert/strict";
import { eachSite, open, rewrite, verify } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

const SOURCE = buildProgram(".kernel k\ns_clause 0x1\ns_sleep 1\ns_clause 0x1\ns_endpgm");

const recipeWith = (name, pass) => ({
  version: 1,
  extends: "gfx1250-b0-to-a0",
  passes: name,
  define: { [name]: pass },
});
const padding = (name, count) => recipeWith(name, { match: "s_sleep", after: `s_nop ${count}` });
const scripted = (count) =>
  recipeWith("pad", {
    matches: ({ name }) => name === "s_sleep",
    plan: eachSite((site) => ({ kind: "edit", site, after: `s_nop ${count}` })),
  });

async function pads(bytes) {
  const texts = (await open(bytes)).kernels[0].blocks.flatMap((block) => block.instructions).map((each) => each.text());
  return texts.filter((text) => /^s_nop [1-9]/.test(text));
}

const codesOf = ({ refusals }) => refusals.map(({ code, pass }) => `${code} ${pass}`);

for (const placement of ["relocate", "trampoline"]) {
  Deno.test(`a recipe leaves its own output as it is, and says so (${placement})`, async () => {
    for (const recipe of [padding("pad", 5), scripted(5)]) {
      const once = await rewrite(SOURCE, { recipe, placement });
      const twice = await rewrite(once.bytes, { recipe, placement });
      assert.deepEqual([twice.status, twice.bytes, await pads(twice.bytes)], ["unchanged", once.bytes, ["s_nop 5"]]);
      assert.match(twice.notices[0], /rewritten it before/);
    }
  });
}

Deno.test("a pass is refused on its own output under other options, another definition or other inputs", async () => {
  const { bytes } = await rewrite(SOURCE, { recipe: padding("pad", 5) });
  for (const options of [{ recipe: padding("pad", 5), placement: "trampoline" }, { recipe: padding("pad", 6) }]) {
    assert.deepEqual(codesOf(await rewrite(bytes, options)), ["already-applied pad"]);
  }
  const byScript = await rewrite(SOURCE, { recipe: scripted(5) });
  assert.deepEqual(codesOf(await rewrite(byScript.bytes, { recipe: scripted(6) })), ["already-applied pad"]);
});

Deno.test("another pass runs on top, and the object remembers both", async () => {
  const first = await rewrite(SOURCE, { recipe: padding("pad", 5) });
  const second = await rewrite(first.bytes, { recipe: padding("more", 6) });
  assert.deepEqual(await pads(second.bytes), ["s_nop 6", "s_nop 5"]);
  assert.deepEqual((await verify(first.bytes, second.bytes, { recipe: padding("more", 6) })).violations, []);
  assert.deepEqual(codesOf(await rewrite(second.bytes, { recipe: padding("pad", 5) })), ["already-applied pad"]);
});

Deno.test("a pass that finds nothing to do in its output runs under any options", async () => {
  const recipe = recipeWith("pad", { match: "s_sleep", "unless-followed-by": "s_nop 5", after: "s_nop 5" });
  const { bytes } = await rewrite(SOURCE, { recipe });
  assert.equal((await rewrite(bytes, { recipe, placement: "trampoline" })).status, "unchanged");
});

Deno.test("a skipped site stays skipped in a second run, though its offset has changed", async () => {
  const recipe = { ...padding("pad", 5), rules: [{ at: "k+8", skip: "clause" }] };
  const once = await rewrite(SOURCE, { recipe });
  const twice = await rewrite(once.bytes, { recipe });
  assert.deepEqual([twice.status, twice.remaining.length, twice.bytes], ["partial", 1, once.bytes]);
});

for (const placement of ["relocate", "trampoline"]) {
  Deno.test(`a script that now picks other kernels is refused, not skipped (${placement})`, async () => {
    const source = buildProgram(
      ["a", "b"].map((name) => `.kernel ${name}\ns_clause 0x1\ns_sleep ${name === "a" ? 1 : 2}\ns_endpgm`).join("\n"),
    );
    let wanted;
    const recipe = recipeWith("pad", {
      matches: ({ name }) => name === "s_sleep",
      plan: eachSite((site) => wanted.includes(site.text()) ? { kind: "edit", site, after: "s_nop 5" } : undefined),
    });
    for (const first of [[], ["s_sleep 1"]]) {
      wanted = first;
      const { bytes } = await rewrite(source, { recipe, placement });
      assert.equal((await rewrite(bytes, { recipe, placement })).status, "unchanged");
      wanted = [...first, "s_sleep 2"];
      assert.deepEqual([...new Set(codesOf(await rewrite(bytes, { recipe, placement })))], ["already-applied pad"]);
    }
  });
}
