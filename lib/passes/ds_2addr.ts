/**
 * `ds-2addr`
 *
 * Trigger: every two-address LDS load, store and exchange. A0 silently corrupts data unless both addresses are aligned
 * to the payload, and the base is known only at run time.
 * Rewrite: two single-address instructions, then `s_wait_dscnt 0`. Later waits stay as they are: raising their counts
 * would weaken them.
 * Source: comgr and rocjitsu.
 * Doubt: with equal offsets the second value is stored last, as in the ISA guide's pseudocode and in both AMD tools.
 * Guides to earlier GPUs say that only the first is stored.
 *
 * @module
 */

import { BANK_SIZE, bankOf, withBank } from "../analysis/banks.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { encode } from "../isa/encode.ts";
import { BankSlot } from "../isa/registers.ts";
import { endsPastLastVgpr, inBanks, mayOverlap, requireKnownBanks, type VgprRange, vgprRange } from "./_banks.ts";
import { type Code, eachSite, type Outcome, type Pass, REBUILD, refuse } from "./pass.ts";

const TWO_ADDRESS = /^ds_(load|store|storexchg)_2addr(_stride64)?(_rtn)?_b(32|64)$/;
const MAX_OFFSET = 0xffff;

interface Half {
  readonly offset: number;
  readonly result: VgprRange | undefined;
  readonly data: VgprRange | undefined;
}

function split(site: Instruction): Outcome {
  const [, operation, strided, returning = "", bits] = TWO_ADDRESS.exec(site.name)!;
  const words = Number(bits) / 32;
  const mode = site.bankMode;
  const address = vgprRange(mode, BankSlot.Src0, site.field("addr"), 1);
  const [first, second] = [0, 1].map((n): Half => ({
    offset: site.field(`offset${n}`) * 4 * words * (strided ? 64 : 1),
    result: operation === "store" ? undefined : vgprRange(mode, BankSlot.Dst, site.field("vdst") + n * words, words),
    data: operation === "load"
      ? undefined
      : vgprRange(mode, n === 0 ? BankSlot.Src1 : BankSlot.Src2, site.field(`data${n}`), words),
  }));

  if (Math.max(first.offset, second.offset) > MAX_OFFSET) {
    return refuse(site, "operand-out-of-range", "an offset is above 65535, the most that one address takes", REBUILD);
  }
  if (second.result !== undefined && endsPastLastVgpr(second.result)) {
    return refuse(site, "operand-out-of-range", "its result ends past v1023", REBUILD);
  }
  if (first.offset === second.offset && operation === "storexchg") {
    return refuse(
      site,
      "operand-overlap",
      "it exchanges twice at one address, which two exchanges cannot copy",
      REBUILD,
    );
  }

  const single = ({ offset, result, data }: Half): Code =>
    encode(site.program.isa, `ds_${operation}${returning}_b${bits}`, {
      addr: address.first % BANK_SIZE,
      offset,
      ...result && { vdst: result.first % BANK_SIZE },
      ...data && { data0: data.first % BANK_SIZE },
    });
  const replaceBy = (...code: Code[]): Outcome => ({ kind: "edit", site, replace: [code, "s_wait_dscnt 0"] });

  // The second half's data moves from the src2 position to src1, and its result may lie in the next bank.
  const crossesBank = second.result !== undefined && site.field("vdst") + words >= BANK_SIZE;
  const dataBank = bankOf(mode, BankSlot.Src2);
  const movesData = second.data !== undefined && (dataBank === undefined || dataBank !== bankOf(mode, BankSlot.Src1));
  const unknownBanks = crossesBank || movesData ? requireKnownBanks(site) : undefined;
  if (unknownBanks !== undefined) return unknownBanks;
  let secondMode = movesData ? withBank(mode, BankSlot.Src1, dataBank!) : mode;
  if (crossesBank) secondMode = withBank(secondMode, BankSlot.Dst, bankOf(mode, BankSlot.Dst)! + 1);
  const secondCode = inBanks(mode, secondMode, single(second));

  // The original reads all its sources before it writes, so a half that overwrites a source of the other goes last.
  const harms = ({ result }: Half, other: Half): boolean =>
    result !== undefined &&
    (mayOverlap(result, address) || (other.data !== undefined && mayOverlap(result, other.data)));
  if (!harms(first, second)) return replaceBy(single(first), secondCode);
  if (!harms(second, first)) return replaceBy(secondCode, single(first));
  return refuse(site, "operand-overlap", "each half overwrites a source of the other", REBUILD);
}

export const ds2addr: Pass = {
  name: "ds-2addr",
  summary: "splits two-address LDS operations, which A0 corrupts when misaligned",
  role: "erratum",
  matches: (opcode) => TWO_ADDRESS.test(opcode.name),
  plan: eachSite(split),
};
