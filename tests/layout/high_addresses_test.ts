/** Objects that are linked far from address zero. */

import assert from "node:assert/strict";
import { rewrite } from "../../mod.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";

const SOURCE = ".globl f\n.type f,@function\nf:\ns_sleep 1\ns_setpc_b64 s[30:31]\n.fill 64, 4, 0xbf800000\n";

const linkedAt = (base) =>
  inTemporaryFolder((folder) => {
    llvm("llvm-mc", ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", "-o", `${folder}/f.o`], SOURCE);
    llvm("ld.lld", ["-shared", `--image-base=${base}`, `${folder}/f.o`, "-o", `${folder}/f.co`]);
    return Deno.readFileSync(`${folder}/f.co`);
  });

async function outcomeOf(base, edit, placement) {
  const recipe = { version: 1, processor: "gfx942", passes: "p", define: { p: { match: "s_sleep 1", ...edit } } };
  const { status, refusals } = await rewrite(await linkedAt(base), { recipe, placement });
  return refusals.map(({ code, reason }) => `${code} ${reason.match(/\d GiB/)}`).join() || status;
}

llvmTest("code that grows is refused from 2 GiB on, however far it lies", async () => {
  for (const placement of ["auto", "trampoline"]) {
    assert.equal(await outcomeOf(2 ** 30, { after: "s_nop 0" }, placement), "rewritten");
    for (const base of [2 ** 31, 2 ** 47]) {
      assert.equal(await outcomeOf(base, { after: "s_nop 0" }, placement), "growth-limit 2 GiB");
    }
  }
});

llvmTest("an edit in place is refused from 4 GiB on", async () => {
  assert.equal(await outcomeOf(2 ** 31, { replace: "s_sleep 2" }), "rewritten");
  for (const base of [2 ** 32, 2 ** 47]) {
    assert.equal(await outcomeOf(base, { replace: "s_sleep 2" }), "growth-limit 4 GiB");
  }
});
