/** A recipe puts random instructions into compiled kernels, and LLVM's passes find nothing to add around them. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { Flow, Trait } from "../../lib/isa/types.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { Random } from "../../lib/support/random.ts";
import { rewrite } from "../../mod.ts";
import { beyondCaution } from "../../scripts/dev/hazards/caution.ts";
import { additionsTo, textOf } from "../../scripts/dev/hazards/compiled.ts";
import { isCdna, machineName } from "../../scripts/dev/hazards/machines.ts";
import { isPadding, paddingOf } from "../../scripts/dev/hazards/oracle.ts";
import { unexplained } from "./differences.ts";
import { BUILD_MACHINES, compiledFor } from "./oracle_builds.ts";
import { oracleTest } from "./oracle_compare.ts";
import { Probes, rangesOf } from "./oracle_probes.ts";

const ROUNDS = Number(Deno.env.get("HOTSWAP_ROUNDS") ?? 2);
const SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);
const SITES = 25;
/** How far back a listed difference may have its first instruction. */
const WINDOW = 24;

/** Control, and what LLVM treats in a way of its own from there to the end of the kernel. Probes cover these. */
const LEFT_OUT = /^s_(setreg|barrier|sendmsg|movrel|cbranch|trap|sethalt|\w*(store|atomic))|^tensor|^ds_gws/;

const programOf = (bytes) => decodeObject(readCodeObject(bytes)).program;

function instructionAt(program, index) {
  const words = program.space.words.slice(program.at[index], program.at[index] + program.wordCount(index));
  return { opcode: program.isa.opcode(program.ids[index]), words, text: textOf(program, index) };
}

/** By address, an instruction that shares a register with the one there, or with one just before it. */
function insertionsFor(program, random) {
  const generator = new Probes(program.isa, random);
  const insertions = new Map();
  while (insertions.size < SITES) {
    const index = 2 + random.below(program.length - 2);
    const ranges = rangesOf(program.isa, instructionAt(program, index - random.below(3)));
    const { opcode, text } = generator.instruction(undefined, ranges);
    const isFree = program.isa.flow[program.ids[index]] !== Flow.Fault && !(opcode.traits & Trait.ReadsPc);
    if (ranges.length > 0 && isFree && !LEFT_OUT.test(text)) insertions.set(program.addressOf(index), text);
  }
  return insertions;
}

async function insert(bytes, machine, insertions) {
  const pass = {
    changes: [
      `s[0:${isCdna(machine) ? 101 : 105}]`,
      "v[0:255]",
      ...isCdna(machine) ? ["a[0:255]"] : [],
      "vcc",
      "exec",
      "scc",
      "m0",
      "memory",
      "mode",
    ],
    matches: () => true,
    plan: (sites) =>
      sites.filter(({ address }) => insertions.has(address))
        .map((site) => ({ kind: "edit", site, before: insertions.get(site.address) })),
  };
  const stepping = machine.processor === "gfx1250" ? { to: "gfx1250-b0" } : {};
  const { processor } = machine;
  const recipe = { version: 1, processor, ...stepping, placement: "relocate", passes: "p", define: { p: pass } };
  const result = await rewrite(bytes, { recipe });
  assert.deepEqual(result.refusals, []);
  return result.bytes;
}

/** What LLVM would add, other than by a listed difference. */
function complaintsAbout(machine, program) {
  const functions = program.graph.functions.filter(({ kernels }) => kernels.length > 0);
  const additions = additionsTo(machine, functions.map((code) => [program, code]));
  assert.ok(additions.filter(Boolean).length > functions.length / 2, "LLVM judges most kernels");
  return additions.flatMap((each) => each ?? []).flatMap((addition) => {
    const { index, padding: llvm } = addition;
    const window = Array.from({ length: Math.min(index, WINDOW) }, (_, n) => instructionAt(program, index - 1 - n));
    const ours = paddingOf(window.slice(0, window.findIndex(({ text }) => !isPadding(text))).map(({ text }) => text));
    const earlier = window.filter(({ text }) => !isPadding(text)).reverse();
    const found = { machine, at: instructionAt(program, index), earlier, ours, llvm, more: [], rules: [] };
    const left = earlier.reduce(
      (less, first) => unexplained({ ...found, first, less })?.less ?? [],
      beyondCaution(program, addition),
    );
    const context = window.slice(0, 8).reverse().map(({ text }) => text).join("\n");
    return left.length === 0 ? [] : { what: `${left} before ${found.at.text}`, context };
  });
}

for (const machine of BUILD_MACHINES) {
  oracleTest(`LLVM finds nothing to add around random instructions on ${machineName(machine)}`, async () => {
    const random = new Random(SEED);
    let padding = 0;
    for (const { bytes } of await compiledFor(machine, ["lds.cl", "float.cl", "control.cl"])) {
      const source = programOf(bytes);
      const known = complaintsAbout(machine, source).map(({ what }) => what);
      for (let round = 0; round < ROUNDS; round++) {
        const insertions = insertionsFor(source, random);
        const output = programOf(await insert(bytes, machine, insertions));
        padding += output.length - source.length - SITES;
        const fresh = complaintsAbout(machine, output).filter(({ what }) => !known.includes(what));
        assert.equal(fresh.map(({ what, context }) => `${context}\nLLVM adds ${what}`).join("\n\n"), "");
      }
    }
    assert.ok(padding > 0, "the engine had to add waits and gaps");
  });
}
