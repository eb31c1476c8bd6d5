/** The rules of docs/development.md about what may import and name what. */

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** From the top. A folder imports from the rows below its own. */
const ROWS = [
  ["scripts"],
  ["mod.ts", "lib/toolkit"],
  ["lib/batch", "lib/bisect", "lib/comgr", "lib/hook", "lib/patch"],
  ["lib/explain", "lib/transpile"],
  ["lib/recipe", "lib/report"],
  ["lib/rewrite"],
  ["lib/layout", "lib/profile"],
  ["lib/passes", "lib/verify", "lib/raise"],
  ["lib/hazard"],
  ["lib/analysis", "lib/emulate"],
  ["lib/target", "lib/container"],
  ["lib/isa", "lib/object"],
  ["lib/support"],
];
const GENERIC = /^lib\/(analysis|hazard|layout|rewrite|recipe|patch)\//;
const FAMILY_FOLDER = /\/(gfx\d+|rdna\d|cdna)\//;
/** Semantics of instructions that the emulator's families share. */
const SHARED_SEMANTICS = /^lib\/emulate\/common\//;
const PROCESSOR_OR_MNEMONIC = /gfx\d\w*|\b(?:s|v|ds|buffer|global|flat|scratch|tensor|cluster)_[a-z]\w*/g;

function readSources() {
  const paths = ["lib", "scripts"].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name))
  );
  return Object.fromEntries(
    ["mod.ts", ...paths].filter((path) => path.endsWith(".ts")).map((path) => [
      path,
      Deno.readTextFileSync(join(ROOT, path)),
    ]),
  );
}

const withoutComments = (text) => text.replace(/^\s*\/\*[^]*?\*\/|(^|\s)\/\/ .*/gm, "");

/** Imports of types and those made at run time count too. */
function importsOf(path, text) {
  const found = withoutComments(text).matchAll(/\b(?:from |import ?\(?\s*)"(\.[^"]+\.ts|hotswap)"/g);
  return [...found].map(([, name]) => name === "hotswap" ? "mod.ts" : join(dirname(path), name));
}

const edgesOf = (sources) =>
  Object.entries(sources).flatMap(([from, text]) => importsOf(from, text).map((to) => [from, to]));

const forbidden = (sources, isForbidden) =>
  edgesOf(sources).filter(([from, to]) => isForbidden(from, to)).map(([from, to]) => `${from} imports ${to}`);

function circlesIn(sources) {
  const circles = [];
  const done = new Set();
  const visit = (path, chain) => {
    if (chain.includes(path)) circles.push([...chain.slice(chain.indexOf(path)), path].join(" > "));
    else if (!done.has(path)) {
      for (const next of importsOf(path, sources[path] ?? "")) visit(next, [...chain, path]);
      done.add(path);
    }
  };
  for (const path in sources) visit(path, []);
  return circles;
}

/** `mod.ts`, and the files that it hands on whole. A command imports those that it needs, and so starts sooner. */
function publicFiles(sources, path = "mod.ts") {
  const handedOn = [...sources[path].matchAll(/^export \* from "(.+)";$/gm)].map(([, to]) => join(dirname(path), to));
  return [path, ...handedOn.flatMap((to) => publicFiles(sources, to))];
}

const isEmulatorCore = (path) =>
  /^lib\/emulate\/(?!families\.ts)/.test(path) && !FAMILY_FOLDER.test(path) && !SHARED_SEMANTICS.test(path);

const namesIn = (sources, isHeld) =>
  Object.entries(sources).filter(([path]) => isHeld(path)).flatMap(([path, text]) =>
    (withoutComments(text).match(PROCESSOR_OR_MNEMONIC) ?? []).map((name) => `${path} names ${name}`)
  );

const folderOf = (path) => path.startsWith("lib/") ? path.split("/", 2).join("/") : path.split("/")[0];
const rowOf = (path) => ROWS.findIndex((row) => row.includes(folderOf(path)));

/** Each rule lists what breaks it, and comes with a change that must. */
const RULES = {
  "commands use only the public API": {
    faults(sources) {
      const doors = publicFiles(sources);
      return forbidden(
        sources,
        (from, to) => /^scripts\/(?!dev\/)/.test(from) && /^lib\//.test(to) && !doors.includes(to),
      );
    },
    broken: { "scripts/scan.ts": 'const { decode } = await import("../lib/analysis/decode.ts");' },
  },
  "a folder imports only from the rows below its own": {
    faults: (sources) =>
      forbidden(sources, (from, to) => folderOf(from) !== folderOf(to) && (rowOf(from) < 0 || rowOf(to) <= rowOf(from)))
        .filter((fault) => !fault.startsWith("mod.ts imports lib/toolkit/")),
    broken: { "lib/isa/print.ts": 'import type { Target } from "../target/target.ts";' },
  },
  "no files import each other in a circle": {
    faults: circlesIn,
    broken: { "lib/isa/types.ts": 'import type {\n  A,\n} from "./print.ts";' },
  },
  "analysis, hazard, layout, rewrite, recipe and patch name no mnemonic or processor": {
    faults: (sources) => namesIn(sources, (path) => GENERIC.test(path)),
    broken: { "lib/layout/layout.ts": 'const jump = opcode.name === "s_branch"; // one word' },
  },
  "they import from no family's folder": {
    faults: (sources) => forbidden(sources, (from, to) => GENERIC.test(from) && FAMILY_FOLDER.test(to)),
    broken: { "lib/analysis/banks.ts": 'import { modes } from "../target/rdna4/target.ts";' },
  },
  "the emulator's core names no mnemonic or processor": {
    faults: (sources) => namesIn(sources, isEmulatorCore),
    broken: { "lib/emulate/hazards/steps.ts": 'const ends = opcode.name === "s_endpgm";' },
  },
  "only the emulator's families import the semantics that they share": {
    faults: (sources) =>
      forbidden(
        sources,
        (from, to) =>
          SHARED_SEMANTICS.test(to) && !SHARED_SEMANTICS.test(from) &&
          !(from.startsWith("lib/emulate/") && FAMILY_FOLDER.test(from)),
      ),
    broken: { "lib/emulate/wave.ts": 'import { Counter } from "./common/counters.ts";' },
  },
  "layout knows no pass": {
    faults: (sources) =>
      forbidden(sources, (from, to) => /^lib\/layout\//.test(from) && /^lib\/passes\/(?!pass\.ts)/.test(to)),
    broken: { "lib/layout/layout.ts": 'import { passesFor } from "../passes/list.ts";' },
  },
  "the errata use only what a user's pass can": {
    faults: (sources) =>
      forbidden(
        sources,
        (from, to) => /^lib\/passes\/\w+\//.test(from) && !/^lib\/(passes|support)\//.test(to),
      ),
    broken: { "lib/passes/gfx1250/clause.ts": 'import { Role } from "../../isa/roles.ts";' },
  },
  "the profiler's pass uses only what a user's pass can": {
    faults: (sources) =>
      forbidden(
        sources,
        (from, to) => /^lib\/profile\/(pass|crossings)\.ts/.test(from) && !/^lib\/(passes|profile|support)\//.test(to),
      ),
    broken: { "lib/profile/pass.ts": 'import { targetFor } from "../target/targets.ts";' },
  },
  "the verifier imports no engine or target code": {
    faults: (sources) =>
      forbidden(
        sources,
        (from, to) =>
          /^lib\/(verify|emulate)\//.test(from) && !/^lib\/(verify|emulate|container|isa|object|support)\//.test(to),
      ),
    broken: { "lib/verify/verify.ts": 'import { targetFor } from "../target/targets.ts";' },
  },
  "the raiser and the emulator share no semantics": {
    faults: (sources) => forbidden(sources, (from, to) => /^lib\/raise\//.test(from) && /^lib\/emulate\//.test(to)),
    broken: { "lib/raise/raise.ts": 'import { add } from "../emulate/arithmetic.ts";' },
  },
  "nothing outside the tests imports from them": {
    faults: (sources) => forbidden(sources, (_, to) => to.startsWith("tests/")),
    broken: { "scripts/dev/bench/main.ts": 'import { runCase } from "../../../tests/support/kernels.ts";' },
  },
};

const sources = readSources();

for (const [name, { faults, broken }] of Object.entries(RULES)) {
  Deno.test(name, () => {
    assert.deepEqual(faults(sources), []);
    assert.notDeepEqual(faults({ ...sources, ...broken }), [], "the rule can fail");
  });
}
