import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { compareReports } from "../../lib/report/compare.ts";
import { reportText } from "../../lib/report/format.ts";
import { describeKernels } from "../../lib/report/kernels.ts";
import { mergeReports } from "../../lib/report/merge.ts";
import { parseReport } from "../../lib/report/parse.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { assertExit, putFiles, testIn, UNDECODABLE, withErrata } from "../scripts/batch_support.ts";
import { hotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const entry = (name, status, outputHash = undefined) => ({ path: `in/${name}`, name, status, outputHash });
const report = (entries, shards = undefined) => ({ hotswap: "1", shards, entries });
const encode = (text) => new TextEncoder().encode(text);

Deno.test("describeKernels() counts the SGPRs that are live before each word", () => {
  const object = readCodeObject(buildProgram(`
    s_mov_b32 s4, 1
    s_mov_b32 s105, 0x12345
    s_add_co_i32 s40, s4, s105
    v_mov_b32 v0, s40
    s_endpgm`));
  const [{ name, size, pressure }] = describeKernels(decodeObject(object), uniformPlan(), [], true);
  assert.deepEqual({ name, size, pressure }, { name: "k", size: 24, pressure: { step: 4, live: [0, 1, 1, 2, 1, 0] } });
});

Deno.test("describeKernels() keeps a brief peak in a long kernel", () => {
  const text = ".repeat 5001, s_nop 0\ns_mov_b64 s[4:5], 0\nv_mov_b64 v[0:1], s[4:5]\n.repeat 5000, s_nop 0\ns_endpgm";
  const [{ pressure: { step, live } }] = describeKernels(
    decodeObject(readCodeObject(buildProgram(text))),
    uniformPlan(),
    [],
    true,
  );
  assert.ok(live.length <= 256);
  assert.deepEqual(live.flatMap((count, n) => count > 0 ? [[n, count]] : []), [[Math.floor(4 * 5002 / step), 2]]);
});

Deno.test("compareReports() sorts every kind of difference, and ignores the rest", () => {
  const pairs = {
    same: [["rewritten", "1"], ["rewritten", "1"]],
    stillFails: [["refused"], ["error"]],
    mended: [["refused"], ["rewritten", "1"]],
    broke: [["rewritten", "1"], ["refused"]],
    nowPartial: [["rewritten", "1"], ["partial", "2"]],
    differs: [["rewritten", "1"], ["rewritten", "2"]],
    gone: [["unchanged", "1"], undefined],
    hidden: [["refused"], ["excluded"]],
    fresh: [undefined, ["rewritten", "1"]],
    freshBad: [undefined, ["unopened"]],
  };
  const side = (n) => report(Object.entries(pairs).flatMap(([name, pair]) => pair[n] ? [entry(name, ...pair[n])] : []));
  assert.deepEqual(compareReports(side(0), side(1)).map(({ change, name }) => `${change} ${name}`), [
    "newly-fails broke",
    "newly-fails nowPartial",
    "newly-fails freshBad",
    "changed differs",
    "removed gone",
    "removed hidden",
    "newly-passes mended",
    "added fresh",
  ]);
});

Deno.test("compareReports() tells files of one name apart by their paths", () => {
  const side = (status) =>
    report([{ ...entry("k", status), path: "a/k" }, { ...entry("k", "unchanged"), path: "b/k" }]);
  assert.deepEqual(compareReports(side("unchanged"), side("refused")).map(({ name }) => name), ["a/k"]);
});

Deno.test("mergeReports() merges in stages, and rejects overlaps and mixed splits", () => {
  const [a, b, c] = ["a", "b", "c"].map((name, n) =>
    report([entry(name, "unchanged")], { count: 3, covered: [n + 1] })
  );
  assert.deepEqual(mergeReports([c, a]).shards, { count: 3, covered: [1, 3] });
  assert.deepEqual(mergeReports([mergeReports([c, a]), b]), report([...a.entries, ...b.entries, ...c.entries]));
  assert.throws(() => mergeReports([a, report(a.entries)]), /in\/a is in two/);
  assert.throws(() => mergeReports([a, report([], { count: 2, covered: [2] })]), /shards of 3 with shards of 2/);
});

Deno.test("parseReport() reads any layout, keeps unknown keys, and names what is wrong", () => {
  const entries = [{ path: "a", name: "a", status: "copied", later: 1 }, { path: "b", name: "b", status: "refused" }];
  const text = [...reportText({ hotswap: "1" }, entries.map((one) => JSON.stringify(one)))].join("");
  assert.deepEqual(parseReport(encode(text)).entries, entries);
  assert.deepEqual(parseReport(encode(JSON.stringify(JSON.parse(text), null, 2))).entries, entries);
  assert.throws(() => parseReport(encode(text.slice(0, -4))), /cut short/);
  assert.throws(() => parseReport(encode("null")), /not a report/);
  assert.throws(() => parseReport(encode(text.replace('"version":1', '"version":2'))), /has version 2/);
  assert.throws(() => parseReport(encode(text.replace("refused", "fine"))), /damaged at entries\.1\.status/);
});

testIn("report compare is a gate for a corpus, wherever that lies", {}, async (at) => {
  const run = async (name, object) => {
    putFiles(at, { [`${name}/lib/k.co`]: object });
    await hotswap("rewrite", `${at}/${name}`, "--dry-run", "--report", `${at}/${name}.json`);
    return `${at}/${name}.json`;
  };
  const [old, same] = [await run("old", withErrata()), await run("same", withErrata())];
  const [other, bad] = [await run("other", withErrata(1)), await run("bad", UNDECODABLE)];
  const compare = async (code, ...args) => assertExit(await hotswap("report", "compare", ...args), code).stdout;
  assert.match(await compare(0, old, same), /^No differences/);
  assert.match(await compare(1, old, other), /different output \(1\):\n {2}lib\/k\.co: .*the input differs too/);
  await compare(0, old, other, "--allow-changes");
  assert.match(
    await compare(1, old, bad, "--allow-changes"),
    /Newly fails.*rewritten -> refused \[undecodable-word\]/s,
  );
  assert.match(await compare(0, bad, old), /^Newly passes/);
});
