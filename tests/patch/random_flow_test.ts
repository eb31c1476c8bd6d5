import assert from "node:assert/strict";
import { Random } from "../../lib/support/random.ts";
import { listing } from "../support/cases.ts";
import { buildProgram } from "../support/program.ts";
import { FUZZ_SEED } from "../support/seed.ts";
import { listingOf, patchText } from "./support.ts";

const ROUNDS = Number(Deno.env.get("HOTSWAP_PATCH_ROUNDS") ?? 2) * 100;
const BRANCHES = ["s_branch", "s_branch", "s_cbranch_scc0", "s_cbranch_scc1", "s_cbranch_vccz"];

const isLabel = (line) => line.endsWith(":");
const targetOf = (line) => /^s_c?branch\S* (\S+)/.exec(line)?.[1];
const fallsThrough = (line) => !/^s_(branch|endpgm)/.test(line);
const pick = (random, list) => list[random.below(list.length)];
const linesOf = (text) =>
  text.split("\n").map((line) => line.replace(/;.*/, "").replace(/0x\w+/, Number).trim()).filter((line) => line !== "");

function randomLine(random, labels) {
  const kind = random.below(10);
  if (kind < 5) return `${pick(random, ["s_sleep", "s_sleep", "s_wait_kmcnt"])} ${random.below(20)}`;
  return kind < 9 ? `${pick(random, BRANCHES)} ${pick(random, labels)}` : "s_endpgm";
}

/** Without the lines that nothing leads to. */
function pruned(lines) {
  const reached = new Set([0]);
  for (const at of reached) {
    if (fallsThrough(lines[at])) reached.add(at + 1);
    if (targetOf(lines[at])) reached.add(lines.indexOf(`${targetOf(lines[at])}:`));
  }
  return lines.filter((_, at) => reached.has(at));
}

function randomProgram(random) {
  const labels = ["a", "b", "c", "d"];
  const lines = Array.from({ length: 14 }, () => randomLine(random, labels));
  for (const label of labels) lines.splice(random.below(lines.length), 0, `${label}:`);
  return pruned([...lines, "s_endpgm"]).join("\n");
}

function editedAtRandom(random, [entry, ...lines]) {
  for (let count = 1 + random.below(4); count > 0; count--) {
    const labels = [entry, ...lines].filter(isLabel).map((line) => line.slice(0, -1));
    const [at, to] = [random.below(lines.length), random.below(lines.length)];
    const retargeted = (line) => line.replace(/(branch\S*) \S+/, `$1 ${pick(random, labels)}`);
    pick(random, [
      () => lines.splice(at, 0, `new${count}:`),
      () => lines.splice(at, 0, randomLine(random, labels)),
      () => lines.splice(at, 0, ...lines.splice(to, 1 + random.below(4))),
      () => lines = lines.filter((line, n) => n !== at || isLabel(line)),
      () => lines = lines.map((line) => random.below(3) === 0 ? retargeted(line) : line),
      () => lines = lines.map((line) => line.replace(/ \d+$/, () => ` ${random.below(20)}`)),
    ])();
  }
  return pruned([entry, ...lines, "s_endpgm"]);
}

/** The next line that does something, or undefined in a loop that does nothing. */
function settled(lines, at) {
  for (let steps = 0; steps <= lines.length; steps++) {
    if (lines[at].startsWith("s_branch")) at = lines.indexOf(`${targetOf(lines[at])}:`);
    else if (isLabel(lines[at]) || lines[at].startsWith("s_nop")) at++;
    else return at;
  }
  return undefined;
}

/** Whether the two run the same instructions, whichever way each branch goes. */
function runAlike(...programs) {
  const pairs = new Set(["0,0"]);
  for (const pair of pairs) {
    const places = pair.split(",").map((at, n) => settled(programs[n], Number(at)));
    const lines = places.map((at, n) => programs[n][at] ?? "");
    if (new Set(lines.map((line) => line.replace(/(branch\S*).*/, "$1"))).size > 1) return false;
    if (lines[0] !== "" && fallsThrough(lines[0])) pairs.add(places.map((at) => at + 1).join());
    if (targetOf(lines[0])) pairs.add(lines.map((line, n) => programs[n].indexOf(`${targetOf(line)}:`)).join());
  }
  return true;
}

const outputLines = (bytes) =>
  linesOf(listing(bytes)).flatMap((line) => {
    const [, count = 1, text] = /^(?:\.repeat (\d+), )?(.*)/.exec(line);
    return Array(Number(count)).fill(text);
  });

Deno.test("after random edits of branches and labels, the output runs what the listing says", async () => {
  let different = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const random = new Random(FUZZ_SEED * 100_000 + round);
    const source = buildProgram(randomProgram(random));
    const [identity, ...old] = linesOf(await listingOf(source));
    const wanted = editedAtRandom(random, old);
    const placement = pick(random, ["auto", "trampoline"]);
    const { bytes, refusals } = await patchText(source, [identity, ...wanted].join("\n"), { placement });
    assert.deepEqual(refusals, [], `round ${round}`);
    const output = outputLines(bytes);
    assert(runAlike(wanted, output), [old, wanted, output].map((lines) => lines.join("; ")).join("\n"));
    different += Number(!runAlike(old, output));
  }
  assert(different > ROUNDS / 4, "the comparison tells the output from its source");
});
