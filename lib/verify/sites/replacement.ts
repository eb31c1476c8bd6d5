/**
 * Holds a built-in replacement to the inputs, the results and the memory effects of the instruction it replaces.
 *
 * @module
 */

import { EXEC_LO, M0, SCC } from "../../isa/registers.ts";
import { decodedId } from "../../isa/types.ts";
import { counted } from "../../support/text.ts";
import { modeAfter } from "../program/banks.ts";
import { readsWholeScratchBase } from "../gfx1250/errata.ts";
import { scopeOf } from "../gfx1250/fences.ts";
import { REPLACED } from "../program/listing.ts";
import { registerName } from "../program/obligations.ts";
import { Op } from "../program/opcodes.ts";
import { MEMORY_FENCE, type PassRules } from "../passes.ts";
import { ACCESS, MEMORY, type SiteRun } from "./run.ts";
import { Usage } from "./state.ts";

const SCALE_SRC2_BITS = 0x1ff << 18;

/** Where built-in code has the old instruction word for word, or `scale-src2` has it but for its field. */
export function findRepeat(run: SiteRun, end: number, piece: number): number {
  const listing = run.listing;
  const { pieces, code: { words }, old: { words: oldWords } } = listing;
  const source = run.source;
  for (let at = run.start; at < end; at = listing.next(at)) {
    if (at === pieces.end(piece)) piece++;
    const { name, replaces } = run.passes[pieces.pass(piece)];
    if (replaces === undefined || words[at] !== oldWords[source]) continue;
    const length = listing.next(at) - at;
    const ignored = name === "scale-src2" && length === 4 ? SCALE_SRC2_BITS : 0;
    let same = 1;
    while (same < length && ((words[at + same] ^ oldWords[source + same]) & ~(same === 1 ? ignored : 0)) === 0) {
      same++;
    }
    if (same === length) return at;
  }
  return REPLACED;
}

/** These passes also add code around an instruction that stays, so only such an instruction shows a replacement. */
const REPLACEMENT_SIGNS: ReadonlyMap<string, RegExp> = new Map([
  ["cluster-load", /^global_load_/],
  ["tensor-multicast", /^tensor_/],
  ["tensor-mask-b0", /^tensor_/],
  [MEMORY_FENCE, /^global_inv$/],
  ["wmma-hazard", /^v_s?wmma/],
]);

function holdsReplacement({ listing }: SiteRun, { name }: PassRules, start: number, end: number): boolean {
  const sign = REPLACEMENT_SIGNS.get(name);
  if (sign === undefined) return true;
  for (let at = start; at < end && listing.ids[at] !== 0; at = listing.next(at)) {
    if (sign.test(listing.name(at))) return true;
  }
  return false;
}

/** Finds out who replaces the instruction, and notes what it reads and writes. */
export function prepareReplacement(run: SiteRun, end: number, piece: number): boolean {
  const { isa, pieces, old, ops } = run.listing;
  const id = run.sourceId = decodedId(run.listing.decodeSource(run.source));
  const { name } = isa.opcode(id);
  let hasUser = false;
  let builtIn: PassRules | undefined;
  let isBuiltInWork = false;
  for (; piece < pieces.count && pieces.start(piece) < end; piece++) {
    const rules = run.passes[pieces.pass(piece)];
    if (rules.replaces === undefined) hasUser = true;
    else if (rules.name === "flat-scratch-base" && !readsWholeScratchBase(isa, id, old.words, run.source)) continue;
    else if (rules.replaces.test(name)) {
      if (builtIn === undefined || rules.name !== "wmma-hazard") builtIn = rules;
      isBuiltInWork ||= holdsReplacement(run, rules, Math.max(run.start, pieces.start(piece)), pieces.end(piece));
    }
  }
  // What a built-in pass makes of a user's instruction is the user's, so its own work stands for the source.
  run.isReplacedByUser = hasUser && !isBuiltInWork;
  run.replacer = run.isReplacedByUser ? undefined : builtIn;
  if (!hasUser && run.replacer === undefined) return run.fail(`no pass of this site may replace ${name}`);
  if (run.replacer?.name === "scale-src2") return run.fail("scale-src2 changed more than its field");
  const operands = run.operands;
  operands.load(isa, id, old.words, run.source, run.mode);
  for (let index = 0; index < operands.readCount; index++) run.state.mark(operands.reads[index], Usage.SourceReads);
  for (let index = 0; index < operands.writeCount; index++) {
    run.state.mark(operands.writes[index], Usage.SourceWrites);
  }
  run.expectedMode = modeAfter(run.mode, ops[id], old.words, run.source);
  return true;
}

function widensInvalidate({ listing: { code, old }, lastAccess, source }: SiteRun): boolean {
  return code.words[lastAccess] === old.words[source] && scopeOf(code.words, lastAccess) > scopeOf(old.words, source);
}

/** Call when the site has run. `onward` is the first instruction after it. */
export function checkReplacement(run: SiteRun, onward: number): void {
  const { isa, ops } = run.listing;
  const state = run.state;
  const pass = run.replacer!.name;
  const id = run.sourceId;
  run.at = run.start;
  if (ops[id] >= Op.PrefetchCode && ops[id] <= Op.PrefetchData && run.effects === 0) return;
  const effects = pass === "ds-2addr" ? 2 : isa.traits[id] & MEMORY || pass === "barrier-isfirst" ? 1 : 0;
  if (run.effects !== effects || run.effectTraits !== (isa.traits[id] & (MEMORY | ACCESS))) {
    const made = counted(run.effects, "access", "accesses");
    return void run.fail(`the replacement makes ${made}, which do not stand for the ${effects} of ${isa.name(id)}`);
  }
  if (pass === MEMORY_FENCE && !widensInvalidate(run)) return void run.fail("the replacement is no wider invalidate");
  if (effects > 1 && run.ldsIsOutstanding) return void run.fail("the split does not end with s_wait_dscnt 0");
  for (let index = 0; index < state.listedCount; index++) {
    const register = state.listed[index];
    const usage = state.usage[register];
    const isUsed = (usage & Usage.UsedByReplacement) !== 0;
    if (usage & Usage.SourceWrites && !(usage & Usage.WrittenByReplacement)) {
      if (pass === "barrier-isfirst" && register === SCC) run.obligations.clobbers.add(SCC, run.start, onward, 0);
      else return void run.fail(`the replacement does not write ${registerName(register)}`);
    }
    if (register === EXEC_LO || (register === M0 && pass === "cluster-load")) continue;
    if (usage & Usage.SourceReads && !isUsed) {
      return void run.fail(`the replacement does not read ${registerName(register)}`);
    }
    if (isUsed && !(usage & (Usage.SourceReads | Usage.SourceWrites))) {
      return void run.fail(`the replacement reads ${registerName(register)}, and ${isa.name(id)} does not`);
    }
  }
}
