/**
 * Holds a built-in replacement to the inputs, the results and the memory effects of the instruction it replaces.
 *
 * @module
 */

import { EXEC_LO, M0, SCC } from "../isa/registers.ts";
import { decodedId } from "../isa/types.ts";
import { counted } from "../text.ts";
import { modeAfter } from "./banks.ts";
import { readsWholeScratchBase } from "./errata.ts";
import { REPLACED } from "./listing.ts";
import { registerName } from "./obligations.ts";
import { Op } from "./opcodes.ts";
import { ACCESS, MEMORY, type SiteRun } from "./site_run.ts";
import { Usage } from "./site_state.ts";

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

/** Finds out who replaces the instruction, and notes what it reads and writes. */
export function prepareReplacement(run: SiteRun, end: number, piece: number): boolean {
  const { isa, pieces, old, ops } = run.listing;
  const id = run.sourceId = decodedId(run.listing.decodeSource(run.source));
  const { name } = isa.opcode(id);
  let hasUser = false;
  for (; piece < pieces.count && pieces.start(piece) < end; piece++) {
    const rules = run.passes[pieces.pass(piece)];
    if (rules.replaces === undefined) hasUser = true;
    else if (run.replacer !== undefined && rules.name === "wmma-hazard") continue;
    else if (rules.name === "flat-scratch-base" && !readsWholeScratchBase(isa, id, old.words, run.source)) continue;
    else if (rules.replaces.test(name)) run.replacer = rules;
  }
  // With a user's pass in the site, either may have replaced the instruction; a built-in one may have come second.
  if (hasUser) run.replacer = undefined;
  run.isReplacedByUser = hasUser;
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
