/**
 * Text cases: settings, a few instructions, and the exact listing or refusal that they must give. With
 * HOTSWAP_UPDATE=1, expected listings are rewritten in place, to be reviewed as a diff.
 *
 * A case starts with `=== NAME`, and lines of `---` separate its three parts:
 *
 * 1. The settings `passes`, `placement`, `far-jump`, `sgpr-policy`, `processor` and `changes`, as `key: value`.
 * 2. The input, with the labels and directives of `program.ts`, and any edits of `edits.ts`.
 * 3. The listing, or `unchanged`, or `refused CODE: INSTRUCTION`.
 *
 * @module
 */

import { decodeObject } from "../../lib/analysis/decode.ts";
import { printInstruction } from "../../lib/isa/print.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { BUILT_IN_PASSES, DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";

const OWN_KEYS = ["changes", "processor"];
const CHOICE_KEYS = { "placement": "placement", "far-jump": "farJump", "sgpr-policy": "sgprPolicy" };

/** Each case has a name, `settings`, the `input` assembly, and the `expected` text. */
export function parseCases(text) {
  return text.split(/^=== /m).slice(1).map((chunk) => {
    const [head, input, expected] = chunk.split(/^---\n/m);
    const [name, ...lines] = head.trim().split("\n");
    const settings = Object.fromEntries(
      lines.filter((line) => !line.startsWith(";")).map((line) => line.split(/:\s*/)),
    );
    return { name, settings, input, expected: expected.trim() };
  });
}

export function withExpectations(text, expectations) {
  const [preamble, ...chunks] = text.split(/^=== /m);
  return preamble + chunks.map((chunk, n) => {
    const [head, input] = chunk.split(/^---\n/m);
    return `=== ${head}---\n${input}---\n${expectations[n]}\n`;
  }).join("\n");
}

/** `own` is the pass that makes the edits in a case's input, if it has any. It runs first. */
export function planOf(settings, own) {
  const names = settings.passes === "none" ? [] : settings.passes?.split(/,\s*/);
  const unknown = names?.find((name) => !BUILT_IN_PASSES.some((pass) => pass.name === name));
  if (unknown !== undefined) throw new Error(`No pass ${unknown}`);
  const choices = Object.entries(settings).filter(([key]) => key !== "passes" && !OWN_KEYS.includes(key)).map(
    ([key, value]) => {
      if (!(key in CHOICE_KEYS)) throw new Error(`No setting ${key}`);
      return [CHOICE_KEYS[key], value];
    },
  );
  const passes = names === undefined ? DEFAULT_PASSES : BUILT_IN_PASSES.filter(({ name }) => names.includes(name));
  return uniformPlan(own === undefined ? passes : [own, ...passes], Object.fromEntries(choices));
}

/** What a result looks like in a case. */
export function describeResult({ status, bytes, refusals, warnings }, source) {
  const remarks = warnings.map(({ pass, instruction }) => `warning ${pass}: ${instruction}`);
  if (status === "refused") {
    return refusals.map(({ code, instruction, reason, pass }) =>
      `refused ${code}: ${instruction}${pass === "edit" ? `\n  ${reason}` : ""}`
    ).join("\n");
  }
  return [...remarks, ...bytes === source ? ["unchanged"] : [listing(bytes), ...raisedCounts(source, bytes)]].join(
    "\n",
  );
}

function raisedCounts(source, output) {
  const before = readCodeObject(source).kernels;
  const counts = ({ sgprCount, vgprCount, descriptor }) => ({
    sgprs: sgprCount,
    vgprs: vgprCount,
    scratch: descriptor.scratchBytes,
  });
  return readCodeObject(output).kernels.flatMap((kernel, n) =>
    Object.entries(counts(kernel)).filter(([key, value]) => value !== counts(before[n])[key])
      .map(([key, value]) => `${kernel.name}: ${key}=${value}`)
  );
}

/** The reachable code in address order. Labels stand for addresses, and repeats are folded. */
export function listing(bytes) {
  const object = readCodeObject(bytes);
  const { program } = decodeObject(object);
  const { graph, blockStarts, space, isa, at } = program;
  const labels = new Map();
  for (const { name, address, kind } of object.symbols) {
    if (kind === "function") labels.set(graph.blockStartingAt(space.wordAt(address)), name);
  }
  const targets = new Set([...graph.taken, ...graph.callees.values()]);
  for (let block = 0, count = 0; block < graph.blockCount; block++) {
    if (!labels.has(block) && (targets.has(block) || graph.isEntry(block))) labels.set(block, `L${count++}`);
  }

  const runs = [];
  for (let block = 0; block < graph.blockCount; block++) {
    if (labels.has(block)) runs.push({ text: `${labels.get(block)}:`, count: 1, isLabel: true });
    const target = labels.get(graph.callees.get(block) ?? (graph.taken[block] < 0 ? undefined : graph.taken[block]));
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      let text = printInstruction(isa, space.words, at[index]);
      if (target !== undefined && index + 1 === blockStarts[block + 1]) {
        text = /^s_(set|add)_pc/.test(text) ? `${text} ; ${target}` : text.replace(/\S+$/, target);
      }
      if (runs.at(-1)?.text === text) runs.at(-1).count++;
      else runs.push({ text, count: 1 });
    }
  }
  return runs.map(({ text, count, isLabel }) =>
    isLabel ? text : count > 1 ? `  .repeat ${count}, ${text}` : `  ${text}`
  ).join("\n");
}
