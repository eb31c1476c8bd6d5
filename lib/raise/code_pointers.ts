/**
 * Addresses of code. The source's functions do not exist in the output, so their addresses only have to be told apart,
 * from each other and from those of every other object that is loaded, even a copy of this one.
 *
 * So the output has a variable as long as the source's code, and an address of code is that far into it. It is then
 * moved to where no memory is, so that whatever reads it or jumps to it faults.
 *
 * @module
 */

import type { CodeObject } from "../object/types.ts";
import type { Builder } from "./ir/builder.ts";
import { GLOBAL_POINTER, type Value } from "./ir/graph.ts";

export const CODE_VARIABLE = "hotswap.code";
/** The operation that makes such an address. */
export const CODE_ADDRESS = "code_address";

const NO_MEMORY = 2 ** 52;
/** No address of a function has these top bits. */
const RETURN_MARK = 0x7an << 56n;

export function defineCodeVariable({ codeSections }: CodeObject): string {
  const size = codeSections.reduce((end, { address, size }) => Math.max(end, address + size), 0);
  return `@${CODE_VARIABLE} = private addrspace(1) externally_initialized global [${size} x i8] zeroinitializer, align 256`;
}

/** As a constant, for a pointer in the object's data. */
export function codePointer(address: number): string {
  return `getelementptr (i8, ${GLOBAL_POINTER} @${CODE_VARIABLE}, i64 ${NO_MEMORY + address})`;
}

export function codeAddress(b: Builder, address: number): Value {
  return b.emit(CODE_ADDRESS, "i64", [], `ptrtoint ${GLOBAL_POINTER} ${codePointer(address)} to i64`);
}

/** Stands for the address that a call returns to. `copy` tells the copies of one call apart. */
export function returnAddress(b: Builder, address: number, copy: number): Value {
  return b.number("i64", RETURN_MARK | BigInt(copy) << 32n | BigInt(address));
}
