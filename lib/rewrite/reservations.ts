/**
 * Reserves registers for a pass, for the whole life of a wave.
 *
 * They are registers that no code which shares the wave names, and that have not been lent there before. Nothing gets
 * them afterwards. A function that neither calls nor is called has its wave to itself; all others count as one.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, emptySet } from "../analysis/scalar_set.ts";
import { VGPR_SET_WORDS } from "../analysis/vector_liveness.ts";
import { scalarName, tupleName } from "../isa/registers.ts";
import type { SgprLender } from "../layout/sgpr_policy.ts";
import type { VgprLender } from "../layout/vgpr_policy.ts";
import type { Reservation } from "../object/provenance.ts";
import type { Reserved } from "../passes/data.ts";
import type { Loan } from "../passes/pass.ts";
import { vgprName } from "../passes/vgprs.ts";
import { entryOf } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { counted, printable } from "../support/text.ts";

export interface ReservationRequest {
  readonly pass: string;
  readonly name: string;
  readonly file: Loan["file"];
  readonly count: number;
  readonly bank: number;
}

/** The registers of one wave. */
class WaveRegisters {
  /** Those that have been lent or reserved. */
  readonly used = { sgpr: emptySet(), vgpr: new Int32Array(VGPR_SET_WORDS) };
  readonly reservedVgprs = new Int32Array(VGPR_SET_WORDS);
  readonly granted = new Map<string, { readonly request: ReservationRequest; readonly registers: Reserved }>();
}

const EVERY_SGPR = emptySet().fill(-1);
const EVERY_VGPR = new Int32Array(VGPR_SET_WORDS).fill(-1);

export class Reservations {
  /** For the verifier. */
  readonly claims: Reservation[] = [];
  readonly #waves = new Map<CodeFunction | undefined, WaveRegisters>();

  constructor(
    private readonly source: Program,
    private readonly sgprs: SgprLender,
    private readonly vgprs: VgprLender,
  ) {}

  noteLoan(code: CodeFunction, { file, first, count }: Loan): void {
    addRegisters(this.#waveOf(code).used[file], first, count);
  }

  reservedVgprs(code: CodeFunction): Int32Array {
    return this.#waveOf(code).reservedVgprs;
  }

  /** The registers, or why there are none. Equal requests within a wave get the same ones. */
  reserve(code: CodeFunction, request: ReservationRequest): Reserved | string {
    const { pass, name, file, count, bank } = request;
    const obstacle = this.#obstacle(code, file);
    if (obstacle !== undefined) return obstacle;
    const wave = this.#waveOf(code);
    const key = JSON.stringify([pass, name]);
    if (!wave.granted.has(key)) {
      const first = this.#find(code, request, wave.used[file]);
      if (first === undefined) return `its kernel cannot have ${counted(count, file.toUpperCase())} that it never uses`;
      addRegisters(wave.used[file], first, count);
      if (file === "sgpr") this.sgprs.claimFor(code, first, count);
      else addRegisters(wave.reservedVgprs, first, count);
      const spelling = file === "sgpr" ? scalarName(first, count) : vgprName(first, count);
      wave.granted.set(key, { request, registers: { kind: "reserved", first, count, name: spelling } });
    }
    const { request: earlier, registers } = wave.granted.get(key)!;
    if (earlier.file !== file || earlier.count !== count || earlier.bank !== bank) {
      throw new InputError(`The registers "${printable(name)}" are reserved in two shapes`);
    }
    this.#claim(code, pass, tupleName(file[0], registers.first, count));
    return registers;
  }

  #claim({ blocks }: CodeFunction, pass: string, registers: string): void {
    const address = this.source.addressOf(this.source.blockStarts[blocks[0]]);
    for (let n = this.claims.length - 1; this.claims[n]?.address === address; n--) {
      if (this.claims[n].pass === pass && this.claims[n].registers === registers) return;
    }
    this.claims.push({ pass, registers, address });
  }

  #obstacle(code: CodeFunction, file: Loan["file"]): string | undefined {
    const { object, target } = this.source;
    const kernels = this.vgprs.ownersOf(code);
    if (kernels.length === 0) return "no kernel of the object calls its function";
    if (!code.isSelfContained && object.relocations.some(({ target }) => target === undefined)) {
      return "a call may lead into another object, whose code may use any register";
    }
    const isDynamic = file === "vgpr" && kernels.some((kernel) => target.limits(kernel).hasDynamicVgprs);
    return isDynamic ? "its waves allocate their VGPRs as they run" : undefined;
  }

  #find(code: CodeFunction, { file, count, bank }: ReservationRequest, held: Int32Array): number | undefined {
    // What one caller can spare, another that shares the callee may not, so all of them are asked.
    const owners = code.isSelfContained
      ? [code]
      : this.source.graph.functions.filter((each) => !each.isSelfContained && this.vgprs.ownersOf(each).length > 0);
    if (file === "sgpr") {
      const everything = (): Int32Array => EVERY_SGPR;
      return this.sgprs.lend({
        owner: code,
        origin: undefined,
        count,
        policy: "dead-pair",
        held,
        live: everything,
        outstanding: everything,
      })
        ?.first;
    }
    const lowestFor = (owner: CodeFunction, held: Int32Array): number | undefined => {
      const lent = this.vgprs.lend({
        owner,
        exposed: undefined,
        count,
        banks: [bank],
        held,
        spilledBytes: 0,
        spillObstacle: "it is for the whole kernel",
        touchesInactiveLanes: true,
        owned: () => 0,
        live: () => EVERY_VGPR,
      });
      return lent.source === "unnamed" || lent.source === "growth" ? lent.first : undefined;
    };
    const first = lowestFor(code, held);
    if (first === undefined) return undefined;
    const allOthers = new Int32Array(VGPR_SET_WORDS);
    addRegisters(allOthers, first, count);
    allOthers.forEach((bits, word) => allOthers[word] = ~bits);
    return owners.every((owner) => lowestFor(owner, allOthers) === first) ? first : undefined;
  }

  #waveOf(code: CodeFunction): WaveRegisters {
    return entryOf(this.#waves, code.isSelfContained ? code : undefined, () => new WaveRegisters());
  }
}
