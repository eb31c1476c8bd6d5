/**
 * Collects violations, and says where each one is.
 *
 * @module
 */

import type { Code } from "./code.ts";
import type { Fault, Violation } from "../violation.ts";

/** One wrong decision can repeat at every site, and each failed search costs time. */
export const MAX_VIOLATIONS = 100;

export class Findings {
  readonly violations: Violation[] = [];

  constructor(private readonly old: Code, private readonly code: Code) {}

  get isFull(): boolean {
    return this.violations.length >= MAX_VIOLATIONS;
  }

  /** A fault at a position in the new code and one in the old. Either may be 0. */
  inCode(fault: Fault, at: number, oldAt: number, message: string): void {
    this.atAddress(fault, at ? this.code.address(at) : undefined, oldAt ? this.old.address(oldAt) : undefined, message);
  }

  atAddress(fault: Fault, address: number | undefined, oldAddress: number | undefined, message: string): void {
    const home = oldAddress === undefined ? this.code.functionAt(address ?? -1) : this.old.functionAt(oldAddress);
    this.#add({ ...fault, kernel: home?.name, address, oldAddress, message });
  }

  inKernel(fault: Fault, kernel: string | undefined, message: string): void {
    this.#add({ ...fault, kernel, address: undefined, oldAddress: undefined, message });
  }

  #add(violation: Violation): void {
    if (!this.isFull) this.violations.push(violation);
  }
}
