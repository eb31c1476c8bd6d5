/**
 * Builds a source object and a relocated rewrite of it from one listing, without the engine, so that a test can write
 * down a rewrite that the engine would never make.
 *
 * | Line                    | In the source | In the rewrite                                           |
 * | ----------------------- | ------------- | -------------------------------------------------------- |
 * | `INSTRUCTION`           | yes           | a copy                                                   |
 * | `OLD => NEW`            | `OLD`         | `NEW`, which the map calls a copy                        |
 * | `- INSTRUCTION`         | yes           | no                                                       |
 * | `+PASS INSTRUCTION`     | no            | added in place of the `-` line above, or before the next |
 * | `^PASS INSTRUCTION`     | no            | added after the instruction above                        |
 * | `> INSTRUCTION`         | no            | a route to the next source instruction                   |
 * | `> far PAIR`            | no            | a far jump to the next line                              |
 * | `.function NAME`        | a symbol      | moved                                                    |
 *
 * Branches take labels, and `{a - b + 4}` is a 64-bit value, as are `{lo ...}` and `{hi ...}` its halves; `.` is the
 * instruction's own address and `data` that of 64 bytes of data. Each side works them out for itself.
 *
 * @module
 */

import assert from "node:assert/strict";
import { assemble } from "../../lib/isa/assemble.ts";
import { isaFor } from "../../lib/isa/processors.ts";
import { AddressMap, SpanKind } from "../../lib/object/address_map.ts";
import { encodeProvenance, PROVENANCE_SECTION } from "../../lib/object/provenance.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { nextCodeAddress, writeCodeObject } from "../../lib/object/write.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { buildObject, layoutObject } from "../../lib/object/build.ts";

/** By generation, a word that stops a wave, and how many of them end new code. */
const FILLS = { 9: [0xffffffff, 256], 12: [0xbf9f0000, 96] };

function parse(listing) {
  return listing.split("\n").map((line) => line.trim()).filter(Boolean).flatMap((line) => {
    const [, label] = /^(?:\.function )?(\w+):?$/.exec(line.endsWith(":") || line.startsWith(".f") ? line : "") ?? [];
    if (label) return [{ label, isFunction: line.startsWith(".") }];
    const [, pair] = /^> far (.*)/.exec(line) ?? [];
    if (pair) {
      return [`s_get_pc_i64 ${pair}`, `s_add_nc_u64 ${pair}, ${pair}, 8`, `s_set_pc_i64 ${pair}`]
        .map((text) => ({ marker: ">", new: text }));
    }
    const [, marker, pass, text] = /^(?:([-+^>])(\S*) )?(.*)$/.exec(line);
    const [old, changed = old] = text.split(" => ");
    return [{
      marker,
      pass,
      old: marker && marker !== "-" ? undefined : old,
      new: marker === "-" ? undefined : changed,
    }];
  });
}

/** Gives each line its address and words on one side. */
function lay(isa, lines, side, start, data) {
  const labels = { data };
  let placed;
  for (const isFinal of [false, true]) {
    let address = start;
    placed = lines.map((line) => {
      if (line.label) labels[line.label] = address;
      const valueOf = (term) => term === "." ? address : /^\d/.test(term) ? Number(term) : labels[term] ?? address;
      const text = (line[side] ?? "")
        .replace(
          /^(s_branch|s_cbranch_\w+|s_call_[ib]64 \S+) ([a-z]\w*)$/,
          (_, head, label) => `${head} ${isFinal ? (labels[label] - address - 4) / 4 : 0}`,
        )
        .replace(/\{(lo |hi )?([^}]*)\}/g, (_, half, sum) => {
          const terms = [...sum.matchAll(/([+-]?) *([\w.]+)/g)];
          const value = BigInt(terms.reduce((total, [, sign, term]) => total + Number(`${sign}1`) * valueOf(term), 0));
          return `0x${BigInt.asUintN(half ? 32 : 64, half === "hi " ? value >> 32n : value).toString(16)}`;
        });
      const words = [...assemble(isa, text)];
      return { address: (address += 4 * words.length) - 4 * words.length, words };
    });
  }
  return { placed, labels, words: placed.flatMap(({ words }) => words) };
}

/**
 * `kernel` has `KernelSpec` keys for the source, `changes` has `KernelChanges` for the rewrite, and `table` names a
 * function that a relocation points at. The functions in `globals` have global symbols.
 */
export function pair(listing, options = {}) {
  const { kernel = {}, changes, revision, table, globals = [], processor = "gfx1250", waveSize = 32 } = options;
  const isa = isaFor(processor, waveSize);
  const [fill, endWords] = FILLS[isa.generation];
  const lines = parse(listing);
  const specFor = ({ words, labels }, text) => ({
    processor,
    waveSize,
    code: [...words, ...Array(8).fill(fill)],
    kernels: [{ name: "k", sgprCount: 106, vgprCount: isa.registers.vgprCount, maxWorkgroupSize: 128, ...kernel }],
    functions: lines.filter((line) => line.isFunction).map(({ label }) => ({
      name: label,
      isGlobal: globals.includes(label),
      offset: labels[label] - text,
    })),
    data: 64,
    relocations: table &&
      [{ at: { section: ".data", offset: 0 }, target: { section: ".text", offset: labels[table] - text } }],
  });
  const layout = layoutObject(specFor(lay(isa, lines, "old", 0, 0), 0));
  const old = lay(isa, lines, "old", layout.text, layout.data);
  const source = buildObject(specFor(old, layout.text));
  const object = readCodeObject(source);
  const [text] = object.codeSections;
  const address = nextCodeAddress(object);
  const now = lay(isa, lines, "new", address, layout.data);

  const map = new AddressMap();
  map.add(text.address, text.size, 0, SpanKind.Fill);
  const passes = [...new Set(lines.map(({ pass }) => pass).filter(Boolean))];
  const starts = new Map([[text.address, address]]);
  let last;
  lines.forEach(({ label, marker, pass }, index) => {
    const { address: oldAddress } = old.placed[index];
    const { address, words } = now.placed[index];
    if (label) starts.set(oldAddress, address);
    if (marker !== "+" && marker !== "^") last = { oldAddress, isReplaced: marker === "-" };
    if (words.length === 0) return;
    const belongsToLast = marker === "^" || (marker === "+" && last?.isReplaced);
    const kind = marker === ">" ? SpanKind.Route : pass ? SpanKind.Added : SpanKind.Copy;
    map.add(
      address,
      4 * words.length,
      belongsToLast ? last.oldAddress : oldAddress,
      kind,
      pass ? passes.indexOf(pass) : 0,
    );
  });
  const bytesOf = (words) => new Uint8Array(Uint32Array.from(words).buffer);
  const { bytes: rewritten } = writeCodeObject(object, {
    sections: new Map([[text.index, bytesOf(Array(text.size / 4).fill(fill))]]),
    appended: { address, bytes: bytesOf([...now.words, ...Array(endWords).fill(fill)]), symbols: [] },
    moves: { start: (from) => starts.get(from), size: () => undefined },
    kernels: changes && new Map([[object.kernels[0], changes]]),
    revision,
    attachments: new Map([[
      PROVENANCE_SECTION,
      encodeProvenance({ sourceHash: "", recipe: "", recipeHash: "", passes, map }),
    ]]),
  });
  return { source, rewritten, labels: now.labels, oldLabels: old.labels };
}

/** The violations of a listing. `declares` is what the pass named `user` declares. */
export function violationsOf(listing, options = {}) {
  const { source, rewritten } = pair(listing, options);
  const declaredChanges = new Map([["user", options.declares ?? []]]);
  return verifyRewrite(source, rewritten, { declaredChanges, mayRemain: options.mayRemain }).violations;
}

function judges(violationsOf) {
  return {
    violationsOf,
    accepts(listing, options) {
      assert.deepEqual(violationsOf(listing, options).map(describeViolation), [], listing);
    },
    /** Passes only if there is a violation, and the description of every one matches `pattern`. */
    rejects(listing, pattern, options) {
      const lines = violationsOf(listing, options).map(describeViolation);
      assert.notEqual(lines.length, 0, `accepted:${listing}`);
      for (const line of lines) assert.match(line, pattern, `${line}\nin:${listing}`);
    },
  };
}

export const { accepts, rejects } = judges(violationsOf);

/** For the tests of other checks, whose listings leave out waits and padding. Those checks must find the fault alone. */
export const hazardsAside = judges((...given) => violationsOf(...given).filter(({ kind }) => kind !== "hazard"));
