/**
 * What every handler works with while one kernel is lifted.
 *
 * @module
 */

import { EXEC_LO } from "../isa/registers.ts";
import type { Kernel } from "../object/types.ts";
import { type RaiseReason, Unraisable } from "./failure.ts";
import { type FlatScratch, withoutScratch } from "./flat_scratch.ts";
import { Builder } from "./ir/builder.ts";
import type { Block, Value } from "./ir/graph.ts";
import { Modes } from "./modes.ts";
import type { Profile } from "./profile.ts";
import { project, type Projection } from "./projection.ts";
import { RegisterFile } from "./registers.ts";
import type { Source } from "./source.ts";

export class RaiseContext {
  readonly b: Builder = new Builder();
  readonly entry: Block = this.b.block;
  readonly registers: RegisterFile = new RegisterFile(this.b, this.entry);
  /** EXEC at entry. */
  readonly launched: Value = this.b.emit("launched", "i32", [], "", "lanes");
  readonly projection: Projection;
  /** The source's private segment, if it has one. */
  scratch: Value | undefined;
  flatScratch: FlatScratch = withoutScratch(this.b);
  /** An instruction reads lanes whatever EXEC says, so those without a work-item must run too. */
  readsIdleLanes = false;
  /** The output changes the rounding mode, which LLVM must not set back. */
  setsRounding = false;
  /** Set by a handler to have the lifter put the workgroup's barrier after its instruction. */
  waitsForWorkgroup = false;
  /** The blocks that end after a signal and before its wait. */
  readonly signallingBlocks: Set<Block> = new Set();
  /** Flags that must turn out to be the same constant on every path, each with the refusal if it does not. */
  readonly obligations: [flag: Value, expected: boolean, otherwise: Unraisable][] = [];
  /** The spans of data that the kernel refers to, by index. */
  readonly data: Set<number> = new Set();
  /** The definitions of the globals that are this kernel's alone. */
  readonly globals: string[] = [];
  readonly modes: Modes = new Modes();
  #pending: [register: number, value: Value][] = [];
  #on: Value | undefined;

  constructor(readonly source: Source, readonly kernel: Kernel, readonly profile: Profile) {
    this.projection = project(this.b, profile);
  }

  get exec(): Value {
    return this.registers.read(EXEC_LO);
  }

  on(mask: Value): Value {
    mask.isExec = true;
    if (this.#on?.args[0] !== mask || this.#on.block !== this.b.block) this.#on = this.b.on(mask);
    return this.#on;
  }

  /** Takes effect at `commit`, so that an instruction reads all its operands as they were before it. */
  write(register: number, value: Value): void {
    if (register === EXEC_LO) value.isExec = true;
    this.#pending.push([register, value]);
  }

  commit(): void {
    for (const [register, value] of this.#pending) this.registers.write(register, value);
    this.#pending = [];
  }

  /** Refuses the kernel because of the current instruction. */
  refuse(reason: RaiseReason, detail: string): never {
    throw new Unraisable(reason, detail, this.b.site);
  }

  requireGfx1250(what: string): void {
    if (!this.profile.isGfx1250) this.refuse("unsupported-on-target", `only gfx1250 has ${what}`);
  }

  /** For what each target spells in its own way. Says whether the target is a gfx12 one. */
  requireTarget(what: string): boolean {
    if (this.profile.processor === undefined) this.refuse("unsupported-on-target", `${what} differs between targets`);
    return this.profile.isGfx12;
  }

  /** Stands for what cannot be reproduced. The kernel is refused only if it uses the value. */
  unknown(detail: string): Value {
    return this.b.emit("unknown", "i32", [], detail);
  }
}
