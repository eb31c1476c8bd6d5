/**
 * The processors and modes in which LLVM judges the tables of hazards, and how its tools are run for them.
 *
 * @module
 */

import { spawnSync } from "node:child_process";
import type { FeatureSetting } from "../../../lib/object/processor.ts";

export interface Machine {
  readonly processor: string;
  readonly waveSize: 32 | 64;
  readonly xnack?: FeatureSetting;
  /** Whether the code runs under expert scheduling. */
  readonly isExpert?: boolean;
}

export const MACHINES: readonly Machine[] = [
  { processor: "gfx1250", waveSize: 32 },
  { processor: "gfx1250", waveSize: 32, isExpert: true },
  { processor: "gfx1201", waveSize: 32 },
  { processor: "gfx1201", waveSize: 64 },
  { processor: "gfx90a", waveSize: 64 },
  { processor: "gfx942", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
  { processor: "gfx942", waveSize: 64, xnack: "off" },
];

export const isCdna = ({ processor }: Machine): boolean => processor.startsWith("gfx9");

export function machineName({ processor, waveSize, xnack, isExpert }: Machine): string {
  const wave = processor === "gfx1201" ? ` in waves of ${waveSize}` : "";
  return `${processor}${wave}${xnack === "off" ? " without XNACK" : ""}${isExpert ? " in expert mode" : ""}`;
}

/**
 * Gives its output. Both tools complain of an instruction that they find illegal and go on, so the caller must see that
 * the output is whole.
 *
 * @throws {Error} If it crashes, or gives nothing.
 */
export function runLlvm(tool: string, machine: Machine, args: readonly string[], input: string): string {
  const features = [
    `+wavefrontsize${machine.waveSize}`,
    ...isCdna(machine) ? [] : ["+real-true16"],
    ...machine.xnack === "off" ? ["-xnack"] : [],
  ];
  const target = [`-mcpu=${machine.processor}`, `-mattr=${features.join(",")}`];
  const { status, stdout, stderr, error } = spawnSync(`${tool}-22`, [...target, ...args], {
    input,
    encoding: "utf8",
    maxBuffer: 1 << 30,
  });
  if (status === null || (status !== 0 && stdout === "")) {
    throw new Error(`${tool}-22 failed: ${error?.message ?? stderr.slice(0, 2000)}`);
  }
  return stdout;
}
