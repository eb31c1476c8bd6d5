/**
 * `ds-2addr`
 *
 * Trigger: every two-address LDS load, store and exchange. A0 silently corrupts data unless both addresses are aligned
 * to the payload, and the base is known only at run time.
 * Rewrite: two single-address instructions, then `s_wait_dscnt 0`. Later waits stay as they are: raising their counts
 * would weaken them. An offset that one address cannot take, or a source that the other half overwrites, goes through
 * scratch VGPRs.
 * Source: comgr and rocjitsu. comgr does not switch banks for the second data.
 * Doubt: with equal offsets the second value is stored last, as in the ISA guide's pseudocode and in both AMD tools.
 * Guides to earlier GPUs say that only the first is stored.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { type Instruction, memoize } from "../instruction.ts";
import { type Code, eachSite, type NamedPass, type Outcome, type PassContext, refuseAs } from "../pass.ts";
import { mayOverlap, requireKnownBanks, VectorCode, type VgprRange } from "../vgprs.ts";
import { REBUILD } from "./_advice.ts";
import { BANK_SIZE, endsPastLastVgpr, partOf } from "./_encoding.ts";
import { transcendentalGap, VALU_WAIT } from "./_sequences.ts";

const TWO_ADDRESS = /^ds_(load|store|storexchg)_2addr(_stride64)?(_rtn)?_b(32|64)$/;
/** One address takes offsets below this, and two take less than twice as much. */
const FAR = 0x10000;

interface Half {
  readonly address: VgprRange;
  readonly offset: number;
  readonly result: VgprRange | undefined;
  readonly data: VgprRange | undefined;
}

function single(site: Instruction, { address, offset, result, data }: Half, context: PassContext): Code {
  return context.encode(site.name.replace(/_2addr(_stride64)?/, ""), {
    addr: address.first % BANK_SIZE,
    offset,
    ...result && { vdst: result.first % BANK_SIZE },
    ...data && { data0: data.first % BANK_SIZE },
  });
}

function areInOneBank(a: VgprRange, b: VgprRange): boolean {
  return a.isPhysical && b.isPhysical && Math.floor(a.first / BANK_SIZE) === Math.floor(b.first / BANK_SIZE);
}

function overwrites({ result }: Half, source: VgprRange | undefined): boolean {
  return result !== undefined && source !== undefined && mayOverlap(result, source);
}

/** The original reads all its sources before it writes, so a half that harms the other cannot go first. */
function harms(half: Half, other: Half): boolean {
  return overwrites(half, other.address) || overwrites(half, other.data);
}

/** Runs the halves in order, with copies in place of the sources that are out of reach or would be overwritten. */
function throughScratch(site: Instruction, halves: readonly Half[], context: PassContext): Outcome {
  const [first, second] = halves;
  const dataWords = overwrites(first, second.data) ? second.data!.count : 0;
  const addressWords = second.offset < FAR && overwrites(first, second.address) ? 1 : 0;
  const farWords = halves.some(({ offset }) => offset >= FAR) ? 1 : 0;
  const loan = context.borrowVgprs(site, dataWords + addressWords + farWords);
  if (loan.kind === "refusal") return loan;
  const scratch = (skip: number, count: number): VgprRange => ({ first: loan.first + skip, count, isPhysical: true });
  const data = scratch(0, dataWords);
  const address = scratch(dataWords, addressWords);
  const far = scratch(dataWords + addressWords, farWords);

  const code = new VectorCode(site.bankMode).add(transcendentalGap(site, context));
  for (let n = 0; n < dataWords; n++) code.valu("v_mov_b32", data.first + n, second.data!.first + n);
  if (addressWords > 0) code.valu("v_mov_b32", address.first, second.address.first);
  if (farWords > 0) code.valu("v_add_nc_u32", far.first, hex(FAR), first.address.first);
  code.add(VALU_WAIT);
  for (const near of [first, { ...second, ...dataWords > 0 && { data }, ...addressWords > 0 && { address } }]) {
    const half = near.offset < FAR ? near : { ...near, address: far, offset: near.offset - FAR };
    code.select(half.result?.first, half.address.first, half.data?.first).add(single(site, half, context));
  }
  return { kind: "edit", site, replace: [code.finish(), "s_wait_dscnt 0"], borrowed: [loan] };
}

/** For each distinct instruction, its replacement, once one has been made that borrows nothing. */
const knownSplit = memoize((): { code?: Code } => ({}));

function split(site: Instruction, context: PassContext): Outcome {
  const known = knownSplit(site);
  if (known.code !== undefined) return { kind: "edit", site, replace: known.code };
  const [, operation, strided, , bits] = TWO_ADDRESS.exec(site.name)!;
  const words = Number(bits) / 32;
  const { addr, vdst, data0, data1 } = site.operands;
  const [first, second] = [0, 1].map((n): Half => ({
    address: addr,
    offset: site.field(`offset${n}`) * 4 * words * (strided ? 64 : 1),
    result: operation === "store" ? undefined : partOf(vdst, n * words, words),
    data: operation === "load" ? undefined : [data0, data1][n],
  }));

  if (second.result !== undefined && endsPastLastVgpr(second.result)) {
    return refuseAs(site, "operand-out-of-range", "its result ends past v1023", REBUILD);
  }
  if (first.offset === second.offset && operation === "storexchg") {
    return refuseAs(
      site,
      "operand-overlap",
      "it exchanges twice at one address, and what that returns is not known",
      REBUILD,
    );
  }
  if (Math.max(first.offset, second.offset) >= FAR || (harms(first, second) && harms(second, first))) {
    return throughScratch(site, [first, second], context);
  }

  // The second half's data moves from the src2 position to src1, and its result may lie in the next bank.
  const crossesBank = second.result !== undefined && site.field("vdst") + words >= BANK_SIZE;
  const movesData = second.data !== undefined && !areInOneBank(data0, data1);
  const unknownBanks = crossesBank || movesData ? requireKnownBanks(site) : undefined;
  if (unknownBanks !== undefined) return unknownBanks;
  const secondCode = new VectorCode(site.bankMode)
    .select(crossesBank ? second.result!.first : undefined, undefined, movesData ? data1.first : undefined)
    .add(single(site, second, context));
  const code = [single(site, first, context), secondCode.finish()];
  known.code = [harms(first, second) ? code.reverse() : code, "s_wait_dscnt 0"];
  return { kind: "edit", site, replace: known.code };
}

export const ds2addr: NamedPass = {
  name: "ds-2addr",
  summary: "splits two-address LDS operations, which A0 corrupts when misaligned",
  role: "erratum",
  matches: (opcode) => TWO_ADDRESS.test(opcode.name),
  plan: eachSite(split),
};
