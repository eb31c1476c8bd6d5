/**
 * CDNA's buffer, flat, global and scratch instructions, those that copy to and from LDS included.
 *
 * @module
 */

import { findOperand, operandWords } from "../../isa/fields.ts";
import { M0 } from "../../isa/registers.ts";
import { Trait } from "../../isa/types.ts";
import { Addresses, isInLds, type Locate, storeToLds } from "../access.ts";
import { signExtend } from "../arithmetic.ts";
import { Counter } from "../common/counters.ts";
import { type Shape, shapeOf } from "../common/transfers.ts";
import {
  atomicAccess,
  counts,
  plainAccess,
  pointerAddresses,
  type Router,
  scratchAddresses,
  setOwnScratch,
} from "../common/vector_memory.ts";
import type { Instruction } from "../instruction.ts";
import type { AccessSize } from "../memory.ts";
import type { Compile, Semantics } from "../semantics.ts";
import { memoryAtomic } from "./atomics.ts";
import { bufferAddresses } from "./buffers.ts";
import { setThroughRegister } from "./scratch.ts";
import type { Variant } from "./variant.ts";

function offsetOf(instruction: Instruction): number {
  const { format } = instruction.opcode, bits = instruction.field("offset");
  return format === "GLOBAL" || format === "SCRATCH" ? signExtend(bits, 13) : bits & 0xfff;
}

function addressesOf(instruction: Instruction, { hasArchitectedScratch }: Variant): Locate {
  const { opcode, words } = instruction, saddr = findOperand(opcode, "saddr");
  if (opcode.format === "MUBUF") return bufferAddresses(instruction);
  const base = saddr && operandWords(saddr, words, 0) > 0 ? saddr : undefined;
  const addressing = { base, offset: offsetOf(instruction), scale: 1, isSigned: false };
  const setScratch = hasArchitectedScratch ? setOwnScratch : setThroughRegister;
  if (opcode.format === "SCRATCH") return scratchAddresses(instruction, addressing, setScratch);
  return pointerAddresses(instruction, addressing, opcode.format === "FLAT" ? setScratch : undefined);
}

const memorySide = new Addresses();

/** Each lane has a word of LDS, or four if it moves more than one. The instruction's offset counts on both sides. */
function ldsCopy(isStore: boolean, { bytes, isSigned }: Shape, variant: Variant): Compile {
  const size = Math.min(bytes, 4) as AccessSize, spacing = bytes > 4 ? 16 : 4;
  const m0Bits = 2 ** Math.ceil(Math.log2(variant.largestLds)) - 4;
  return (instruction) => {
    const locate = addressesOf(instruction, variant), offset = offsetOf(instruction);
    return (wave) => {
      const lanes = wave.activeLanes(), first = (wave.readScalar(M0) & m0Bits) + offset;
      locate(wave, lanes, memorySide);
      wave.issueCopy(Counter.Load, isStore ? "out" : "in");
      for (const lane of lanes) {
        const start = first + spacing * lane >>> 0;
        if (isStore) memorySide.store(wave, lane, 0, size, wave.lds.load(0, start, size) ?? 0);
        else if (isInLds(wave, start)) {
          for (let at = 0; at < bytes; at += size) {
            const value = memorySide.load(wave, lane, at, size);
            storeToLds(wave, start + at, 4, isSigned ? signExtend(value, 8 * size) : value);
          }
        }
      }
    };
  };
}

/** With ECC, a load into half of a VGPR sets the other half to 0. */
export function vectorMemory(variant: Variant, hasEcc: boolean): Semantics {
  const routeOf: Router = (instruction) => ({
    locate: addressesOf(instruction, variant),
    counters: instruction.opcode.format === "FLAT" ? [Counter.Load, Counter.Lds] : [Counter.Load],
  });
  return ({ name, traits }) => {
    const [, verb, rest] = /^(?:buffer|flat|global|scratch)_([a-z]+)_?(.*)/.exec(name) ?? [];
    if (verb === "atomic") {
      const operation = memoryAtomic(rest);
      return operation && atomicAccess(operation, routeOf);
    }
    if (/^(inv|wb)/.test(verb)) return counts(Counter.Load);
    const shape = verb && shapeOf(name), isStore = verb === "store";
    if (!shape) return undefined;
    if (traits & Trait.LdsDma) return ldsCopy(isStore, shape, variant);
    return plainAccess(isStore, { ...shape, clearsRest: hasEcc }, routeOf);
  };
}
