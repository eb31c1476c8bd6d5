/**
 * Looks for the triggers of A0 errata in the new code. Completion waits and fences, which span instructions, have their
 * own files, and the errata in the table of hazards are found with its other rules.
 *
 * @module
 */

import { FIRST_VGPR_OPERAND, M0, NO_REGISTER } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, type Isa, type Opcode, Trait } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { cached } from "../../support/cached.ts";
import { InternalError } from "../../support/errors.ts";
import { Block, type Graph } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import { inlineSource, integerSource, scalarResult, scalarSource } from "../program/operands.ts";
import { Drain } from "../program/rules.ts";
import type { ReportErratum } from "../violation.ts";
import { checkCompletionWaits } from "./completion_wait.ts";
import { checkFences } from "./fences.ts";
import { readsWholeScratchBase, scopeOf, writesMode } from "./fields.ts";
import { ENTRY_PROLOGUE, MEMORY_FENCE } from "./passes.ts";

interface Trigger {
  readonly erratum: string;
  readonly names: readonly string[];
  /** Whether this instance is a trigger; without it, all are. */
  readonly applies?: (listing: Listing, at: number) => boolean;
}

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
      writesMode(listing.role(at), listing.code.words[at]) &&
      !(listing.role(before(listing, at)) === Role.VectorNop &&
        listing.role(before(listing, before(listing, at))) === Role.VectorNop),
  },
  { erratum: "add-pc", names: ["s_add_pc_i64"] },
  { erratum: "wmma-prefix", names: ["v_wmma_f32_16x16x128_f8f6f4"] },
  { erratum: "wmma-k128", names: product(["v_wmma_f32_16x16x128", "v_wmma_f16_16x16x128"], FP8, FP8) },
  { erratum: "wmma-m-split", names: product(["v_wmma"], ["", "_scale", "_scale16"], ["_f32_32x16x128_f4"]) },
  {
    erratum: "fp8-e5m3",
    names: ["v_cvt_pk_fp8_f32", "v_cvt_sr_fp8_f32", "v_cvt_f32_fp8"],
    applies: (listing, at) =>
      listing.isa.opcode(listing.id(at)).format === "VOP3" && (listing.code.words[at] & CLAMP) !== 0,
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

/** By opcode id. A trigger that found no opcode would never fire, so this throws `InternalError` for one. */
const triggersOf: (isa: Isa) => ReadonlyMap<number, Trigger> = cached((isa) => {
  const triggers = new Map<number, Trigger>();
  for (const trigger of TRIGGERS) {
    for (const name of trigger.names) {
      const ids = isa.idsNamed(name);
      if (ids.length === 0) {
        throw new InternalError(`The verifier has a rule for ${name}, which ${isa.processor} lacks`);
      }
      for (const id of ids) triggers.set(id, trigger);
    }
  }
  return triggers;
});

function hasWideScope({ traits }: Opcode, words: Uint32Array, at: number): boolean {
  return (traits & (Trait.Vmem | Trait.Tensor)) !== 0 && scopeOf(words, at) !== 0;
}

function hasScaleSource({ format }: Opcode, words: Uint32Array, at: number): boolean {
  return format === "VOP3PX2" && (words[at + 1] >>> 18 & 0x1ff) !== FIRST_VGPR_OPERAND;
}

/** Picks the encodings that `findErrata` looks at. */
export function suspectsOf(isa: Isa): (id: number, words: Uint32Array, at: number) => boolean {
  const triggers = triggersOf(isa);
  return (id, words, at) => {
    const opcode = isa.opcode(id);
    return triggers.has(id) || hasWideScope(opcode, words, at) || hasScaleSource(opcode, words, at) ||
      readsWholeScratchBase(opcode, words, at);
  };
}

export function findErrata(graph: Graph, report: ReportErratum): void {
  const { listing } = graph;
  const { isa, code: { words } } = listing;
  const triggers = triggersOf(isa);
  const scoped: number[] = [];
  for (const at of graph.suspects) {
    const opcode = isa.opcode(listing.id(at));
    const trigger = triggers.get(opcode.id);
    if (trigger !== undefined && (trigger.applies?.(listing, at) ?? true)) {
      report(trigger.erratum, at, `${opcode.name} is reachable, and not fixed`);
    }
    if (hasWideScope(opcode, words, at)) scoped.push(at);
    if (hasScaleSource(opcode, words, at)) report("scale-src2", at, "the unused source of this scale prefix is not v0");
    if (readsWholeScratchBase(opcode, words, at)) {
      report("flat-scratch-base", at, `${opcode.name} reads src_flat_scratch_base as 64 bits`);
    }
  }
  checkPrologues(graph, report);
  checkFences(graph, scoped, (at, message) => report(MEMORY_FENCE, at, message));
  checkCompletionWaits(graph, report);
}

/** An added prologue has a vector memory instruction, which must not come before the replay mode is set. */
function checkPrologues(graph: Graph, report: ReportErratum): void {
  const { listing } = graph;
  const { pieces, isa, code: { words } } = listing;
  const pass = pieces.passes.indexOf(ENTRY_PROLOGUE);
  for (let piece = 0; pass >= 0 && piece < pieces.count; piece++) {
    const start = pieces.start(piece);
    if (pieces.kind(piece) !== SpanKind.Added || pieces.pass(piece) !== pass || !listing.has(start)) continue;
    const seen = new Set<number>();
    for (let at = pieces.end(piece); listing.has(at) && !seen.has(at);) {
      seen.add(at);
      const isScalar = isa.traits[listing.id(at)] & (Trait.Salu | Trait.Smem) && listing.role(at) !== Role.Clause;
      if (!isScalar && listing.role(at) !== Role.VectorNop) break;
      const field = 2 ** ((words[at] >>> 11 & 31) + 1) - 1 << (words[at] >>> 6 & 31);
      if (writesMode(listing.role(at), words[at]) && field & REPLAY_MODE) {
        report(ENTRY_PROLOGUE, start, "this prologue runs before the replay mode is set");
        break;
      }
      const block = graph.blockOf(at);
      if (isa.flow[listing.id(at)] === Flow.Next) at = listing.next(at);
      else at = graph.taken[block] < 0 || graph.facts[block] & Block.Falls ? 0 : graph.first(graph.taken[block]);
    }
  }
}

/** The instruction that always runs just before the one at `at`, or 0. */
function before(listing: Listing, at: number): number {
  return at === 0 || listing.marks[at] & Mark.Join ? 0 : listing.previous(at);
}

function clearsLowHalf(listing: Listing, at: number, register: number): boolean {
  const word = listing.code.words[at];
  return listing.role(at) === Role.PackHigh && register !== NO_REGISTER &&
    scalarResult(listing.isa, word) === register &&
    inlineSource(word, 0) === 0 && scalarSource(listing.isa, word, 1) === register;
}

/** The SGPR whose low half is a tensor load's multicast mask. */
function multicastRegister({ isa, code: { words } }: Listing, at: number): number {
  return isa.registers.scalarOf(words[at + 2] >>> 8 & 0xff);
}

function isMasked(listing: Listing, load: number): boolean {
  let hasWaited = false;
  let at = before(listing, load);
  for (; listing.role(at) === Role.WaitAlu || listing.role(at) === Role.WaitIdle; at = before(listing, at)) {
    hasWaited ||= (listing.drains(at) & Drain.ScalarResults) !== 0;
  }
  return hasWaited && clearsLowHalf(listing, at, multicastRegister(listing, load));
}
