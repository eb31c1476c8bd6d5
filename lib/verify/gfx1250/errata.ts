/**
 * Looks for the triggers of A0 errata in the new code. Matrix hazards and fences, which span instructions, have their own
 * files.
 *
 * @module
 */

import { operandCode } from "../../isa/fields.ts";
import { INLINE_ZERO, M0 } from "../../isa/registers.ts";
import { Flow, type Isa, Trait } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { checkFences, scopeOf } from "./fences.ts";
import { Block, type Graph } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import { AluCounter, drainsAlu, integerSource, Op, scalarResult, scalarSource } from "../program/opcodes.ts";
import { tableByName, writesMode } from "../program/opcodes.ts";
import { ENTRY_PROLOGUE } from "../passes.ts";

/** Reports a trigger at a position of the new code, unless it may remain. */
export type ReportErratum = (erratum: string, at: number, message: string) => void;

interface Trigger {
  readonly erratum: string;
  readonly names: readonly string[];
  /** Whether this instance is a trigger; without it, all are. */
  readonly applies?: (listing: Listing, at: number) => boolean;
}

const FLAT_SCRATCH_LOW = 230;
const FLAT_SCRATCH_HIGH = 231;
const CLUSTER_BARRIER = -3;
const REPLAY_MODE = 1 << 25;
const CLAMP = 1 << 15;

function product(...parts: readonly (readonly string[])[]): string[] {
  return parts.reduce<string[]>((names, part) => names.flatMap((name) => part.map((text) => name + text)), [""]);
}

const FP8 = ["_fp8", "_bf8"];
const WIDE = ["_f32", "_f16", "_bf16"];
const scaleSelect = (listing: Listing, at: number): number => listing.code.words[at] >>> 11 & 15;

const TRIGGERS: readonly Trigger[] = [
  { erratum: "clause", names: ["s_clause"] },
  {
    erratum: "cluster-load",
    names: [
      ...product(["cluster_load_b"], ["32", "64", "128"]),
      ...product(["cluster_load_async_to_lds_b"], ["8", "32", "64", "128"]),
    ],
    applies: (listing, at) => !clearsLowHalf(listing, before(listing, at), M0),
  },
  {
    erratum: "barrier-isfirst",
    names: ["s_barrier_signal_isfirst"],
    applies: (listing, at) => ((integerSource(listing.code.words, at, 0) ?? 0) | 0) === CLUSTER_BARRIER,
  },
  {
    erratum: "ds-2addr",
    names: [
      ...product(["ds_load", "ds_store"], ["_2addr", "_2addr_stride64"], ["_b32", "_b64"]),
      ...product(["ds_storexchg"], ["_2addr", "_2addr_stride64"], ["_rtn_b32", "_rtn_b64"]),
    ],
  },
  { erratum: "ds-addtid", names: ["ds_load_addtid_b32", "ds_store_addtid_b32"] },
  { erratum: "tensor-multicast", names: ["tensor_load_to_lds"], applies: (listing, at) => !isMasked(listing, at) },
  {
    erratum: "mode-write",
    names: ["s_setreg_b32", "s_setreg_imm32_b32"],
    applies: (listing, at) =>
      writesMode(listing.op(at), listing.code.words[at]) &&
      !(listing.op(before(listing, at)) === Op.VectorNop &&
        listing.op(before(listing, before(listing, at))) === Op.VectorNop),
  },
  { erratum: "add-pc", names: ["s_add_pc_i64"] },
  { erratum: "wmma-prefix", names: ["v_wmma_f32_16x16x128_f8f6f4"] },
  { erratum: "wmma-k128", names: product(["v_wmma_f32_16x16x128", "v_wmma_f16_16x16x128"], FP8, FP8) },
  { erratum: "wmma-m-split", names: product(["v_wmma"], ["", "_scale", "_scale16"], ["_f32_32x16x128_f4"]) },
  {
    erratum: "fp8-e5m3",
    names: ["v_cvt_pk_fp8_f32", "v_cvt_sr_fp8_f32", "v_cvt_f32_fp8"],
    applies: (listing, at) =>
      listing.isa.opcode(listing.ids[at]).format === "VOP3" && (listing.code.words[at] & CLAMP) !== 0,
  },
  {
    erratum: "cvt-scale16",
    names: product(["v_cvt_scale_pk8"], WIDE, FP8),
    applies: (listing, at) => scaleSelect(listing, at) >= 8,
  },
  {
    erratum: "cvt-scale16",
    names: [...product(["v_cvt_scale_pk8"], WIDE, ["_fp4"]), ...product(["v_cvt_scale_pk16"], WIDE, ["_fp6", "_bf6"])],
    applies: (listing, at) => scaleSelect(listing, at) >= 4,
  },
];

const triggersOf: (isa: Isa) => Uint8Array = tableByName(() => TRIGGERS.map(({ names }, index) => [index + 1, names]));

export function findErrata(graph: Graph, report: ReportErratum): void {
  const { listing } = graph;
  const { ids, marks, isa: { traits }, code: { words } } = listing;
  const triggers = triggersOf(listing.isa);
  const scoped: number[] = [];
  for (let block = 0; block < graph.count; block++) {
    for (let at = graph.first(block), last = graph.last(block), length; at <= last; at += length) {
      const id = ids[at];
      length = marks[at] & Mark.Length;
      if (triggers[id] !== 0) checkTrigger(listing, TRIGGERS[triggers[id] - 1], at, report);
      if (traits[id] & (Trait.Vmem | Trait.Tensor) && scopeOf(words, at) !== 0) scoped.push(at);
      if (length === 4 && traits[id] & Trait.Matrix && (words[at + 1] >>> 18 & 0x1ff) !== 0x100) {
        report("scale-src2", at, "the unused source of this scale prefix is not v0");
      }
      // Every place that a source field can have, whatever the encoding.
      const first = words[at];
      const second = length > 1 ? words[at + 1] : 0;
      const mayNameBase = (first & 0xfe) === FLAT_SCRATCH_LOW || (first >>> 8 & 0xfe) === FLAT_SCRATCH_LOW ||
        (second & 0x1fe) === FLAT_SCRATCH_LOW || (second >>> 9 & 0x1fe) === FLAT_SCRATCH_LOW ||
        (second >>> 18 & 0x1fe) === FLAT_SCRATCH_LOW;
      if (mayNameBase && readsWholeScratchBase(listing.isa, id, words, at)) {
        report("flat-scratch-base", at, `${listing.name(at)} reads src_flat_scratch_base as 64 bits`);
      }
    }
  }
  checkPrologues(graph, report);
  checkFences(graph, scoped, (at, message) => report("memory-fence", at, message));
}

/** An added prologue has a vector memory instruction, which must not come before the replay mode is set. */
function checkPrologues(graph: Graph, report: ReportErratum): void {
  const { listing } = graph;
  const { pieces, ids, isa, code: { words } } = listing;
  const pass = pieces.passes.indexOf(ENTRY_PROLOGUE);
  for (let piece = 0; pass >= 0 && piece < pieces.count; piece++) {
    const start = pieces.start(piece);
    if (pieces.kind(piece) !== SpanKind.Added || pieces.pass(piece) !== pass || ids[start] === 0) continue;
    const seen = new Set<number>();
    for (let at = pieces.end(piece); ids[at] !== 0 && !seen.has(at);) {
      seen.add(at);
      const isScalar = isa.traits[ids[at]] & (Trait.Salu | Trait.Smem) && listing.op(at) !== Op.Clause;
      if (!isScalar && listing.op(at) !== Op.VectorNop) break;
      const field = 2 ** ((words[at] >>> 11 & 31) + 1) - 1 << (words[at] >>> 6 & 31);
      if (writesMode(listing.op(at), words[at]) && field & REPLAY_MODE) {
        report(ENTRY_PROLOGUE, start, "this prologue runs before the replay mode is set");
        break;
      }
      const block = graph.blockOf(at);
      if (isa.flow[ids[at]] === Flow.Next) at = listing.next(at);
      else at = graph.taken[block] < 0 || graph.facts[block] & Block.Falls ? 0 : graph.first(graph.taken[block]);
    }
  }
}

function checkTrigger(listing: Listing, { erratum, applies }: Trigger, at: number, report: ReportErratum): void {
  if (applies?.(listing, at) ?? true) report(erratum, at, `${listing.name(at)} is reachable, and not fixed`);
  if (listing.op(at) === Op.Clause) checkClause(listing, at);
}

/** A clause that stays must still cover memory instructions of one kind, with nothing of ours between them. */
function checkClause(listing: Listing, clause: number): void {
  const { ids, marks, isa, findings, pieces } = listing;
  const kindOf = (id: number): number => isa.traits[id] & (Trait.Valu | Trait.Smem | Trait.Vmem | Trait.Lds);
  const source = pieces.originOf(clause);
  let at = listing.next(clause);
  for (let left = (listing.code.words[clause] & 63) + 1; left > 0 && ids[at] !== 0; left--, at = listing.next(at)) {
    if (!(marks[at] & (Mark.Added | Mark.Route))) continue;
    const oldAt = pieces.originOf(at);
    const isAlone = pieces.originOf(listing.previous(at)) !== oldAt &&
      (!(marks[listing.next(at)] & Mark.Added) || pieces.originOf(listing.next(at)) !== oldAt);
    if (marks[at] & Mark.Added && isAlone && kindOf(ids[at]) === kindOf(listing.decodeSource(oldAt) & 0xffff)) continue;
    return findings.inCode({ kind: "broken-clause" }, clause, source, `this clause now covers ${listing.name(at)}`);
  }
}

/** The instruction that always runs just before the one at `at`, or 0. */
function before(listing: Listing, at: number): number {
  return at === 0 || listing.marks[at] & Mark.Join ? 0 : listing.previous(at);
}

function clearsLowHalf(listing: Listing, at: number, register: number): boolean {
  const word = listing.code.words[at];
  return listing.op(at) === Op.PackHigh && scalarResult(word) === register && scalarSource(word, 0) === INLINE_ZERO &&
    scalarSource(word, 1) === register;
}

/** The SGPR whose low half is a tensor load's multicast mask. */
function multicastRegister(words: Uint32Array, at: number): number {
  return words[at + 2] >>> 8 & 0xff;
}

function isMasked(listing: Listing, load: number): boolean {
  const { words } = listing.code;
  let hasWaited = false;
  let at = before(listing, load);
  for (; listing.op(at) === Op.WaitAlu || listing.op(at) === Op.WaitIdle; at = before(listing, at)) {
    hasWaited ||= drainsAlu(listing.op(at), words[at], AluCounter.SaSdst);
  }
  return hasWaited && clearsLowHalf(listing, at, multicastRegister(words, load));
}

export function readsWholeScratchBase(isa: Isa, id: number, words: Uint32Array, at: number): boolean {
  const isScalar = (isa.traits[id] & Trait.Salu) !== 0;
  return isa.opcode(id).operands.some((operand) => {
    if (operand.kind !== "source" || operand.words !== 2) return false;
    const code = operandCode(operand, words, at);
    return code === FLAT_SCRATCH_HIGH || (code === FLAT_SCRATCH_LOW && !isScalar);
  });
}
