/** LLVM judges that a patched object holds what its listing asked for. */

import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { llvm } from "../support/llvm.ts";
import { FUZZ_SEED } from "../support/seed.ts";
import { testWith } from "../support/tools.ts";
import { editAtRandom } from "./random_edits.ts";
import { compile, listingOf, patchText, replaced } from "./support.ts";

const llvmTest = testWith("llvm-22", "clang-22", "lld-22", "libclc-22");

function run(tool, args, bytes) {
  return inTemporaryFolder((folder) => {
    Deno.writeFileSync(`${folder}/object`, bytes);
    const { code, stdout, stderr } = llvm(tool, [...args, `${folder}/object`]);
    assert.equal(code, 0, stderr);
    return stdout;
  });
}

/** By symbol, the address and text of each instruction. */
async function dump(bytes, flags = []) {
  const [, ...parts] = (await run("llvm-objdump", ["-d", ...flags], bytes)).split(/^\w+ <(.+)>:$/m);
  const code = new Map();
  for (let n = 0; n < parts.length; n += 2) {
    const lines = parts[n + 1].matchAll(/^\t(.*?) *\/\/ (\w+):/gm);
    code.set(parts[n], Array.from(lines, ([, text, address]) => ({ text, address: parseInt(address, 16) })));
  }
  return code;
}

/** Without nops and the addresses `left` out. A branch names the position of its target. */
function comparable(instructions, left = new Set()) {
  const kept = instructions.filter(({ text, address }) => !/^s_(nop|code_end)/.test(text) && !left.has(address));
  return kept.map(({ text, address }) =>
    text.replace(/(?<=^s_c?branch\w* )\d+$/, (offset) => {
      const target = address + 4 + 4 * (offset << 16 >> 16);
      return `#${kept.findIndex((each) => each.address >= target)}`;
    })
  );
}

function assembled(text, flags) {
  return inTemporaryFolder((folder) => {
    const args = ["-triple=amdgcn-amd-amdhsa", ...flags, "-filetype=obj", "-o", `${folder}/object`];
    const { code, stderr } = llvm("llvm-mc", args, text);
    assert.equal(code, 0, stderr);
    return Deno.readFileSync(`${folder}/object`);
  });
}

for (const [processor, waveSize] of [["gfx1250", 32], ["gfx1201", 64], ["gfx90a", 64], ["gfx950", 64]]) {
  llvmTest(`on ${processor}, llvm-objdump finds in the output what llvm-mc makes of the listing`, async () => {
    const features = processor.startsWith("gfx12") ? [`--mattr=+real-true16,+wavefrontsize${waveSize}`] : [];
    const flags = [`--mcpu=${processor}`, ...features];
    const source = await compile("control.cl", { processor, waveSize });
    const listing = await listingOf(source);
    const { text } = editAtRandom(source, listing, new Random(FUZZ_SEED), { sparseness: 1 });
    const { bytes, refusals, additions } = await patchText(source, text);
    assert.deepEqual(refusals, []);
    const hints = new Set(additions.filter(({ kind }) => kind === "hint").map(({ line }) => line - 1));
    const withoutHints = text.split("\n").map((line, n) => hints.has(n) ? line.replace(/s_\w+.*/, "") : line).join(
      "\n",
    );
    const [found, asked] = [await dump(bytes, flags), await dump(await assembled(withoutHints, flags), flags)];
    const waits = new Set(additions.map(({ address }) => address));
    const original = await dump(source, flags);
    let changed = 0;
    for (const [name, code] of asked) {
      const wanted = comparable(code);
      assert.deepEqual(comparable(found.get(name), waits).slice(0, wanted.length), wanted, name);
      if (comparable(original.get(name)).slice(0, wanted.length).join() !== wanted.join()) changed++;
    }
    assert.ok(changed > asked.size / 2, "the source does not pass the same comparison");
  });
}

/** Makes a function that gives the line and column that `llvm-dwarfdump` has for an address. */
async function lineTable(bytes) {
  const rows = [
    ...(await run("llvm-dwarfdump", ["--debug-line"], bytes)).matchAll(/^(0x\w{16}) +(\d+) +(\d+) +(\d+).*/gm),
  ];
  return (address) => {
    const row = rows.findLast(([text, start], n) =>
      !text.includes("end_sequence") && Number(start) <= address && address < Number(rows[n + 1][1])
    );
    return row?.slice(2).join(":");
  };
}

for (const name of ["calls", "data"]) {
  llvmTest(
    `in ${name}, llvm-dwarfdump gives each instruction its old line, and a new one that of the next`,
    async () => {
      const source = Deno.readFileSync(`fixtures/kernels/${name}.debug.co`);
      const text = replaced(await listingOf(source), /^ {2}v_/gm, "  s_sleep 5\n$&");
      const { bytes, additions } = await patchText(source, text);
      await run("llvm-dwarfdump", ["--verify"], bytes);
      const waits = new Set(additions.map(({ address }) => address));
      const [oldLine, newLine] = [await lineTable(source), await lineTable(bytes)];
      const [before, after] = [await dump(source), await dump(bytes)];
      const places = new Set();
      for (const [symbol, code] of before) {
        const old = code.filter(({ text }) => text.startsWith("v_"));
        const now = after.get(symbol).filter(({ text, address }) =>
          /^(v_|s_sleep 5)/.test(text) && !waits.has(address)
        );
        assert.deepEqual(
          now.map(({ text, address }) => `${text} at ${newLine(address)}`),
          old.flatMap(({ text, address }) => ["s_sleep 5", text].map((each) => `${each} at ${oldLine(address)}`)),
          symbol,
        );
        for (const { address } of now) places.add(newLine(address));
      }
      assert.ok(places.size > 10 && !places.has(undefined));
    },
  );
}
