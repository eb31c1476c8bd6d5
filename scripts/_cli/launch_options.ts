/**
 * The options that describe a kernel's launch, shared by `exec`, `verify` and `transpile`.
 *
 * @module
 */

import type { Command, OptionValues } from "@commander-js/extra-typings";
import { InputError } from "../../lib/toolkit/errors.ts";
import type { Launch } from "../../lib/toolkit/execution.ts";
import { type KernelArguments, readKernelArguments } from "./kernel_arguments.ts";
import { parseCount, parseDimensions } from "./number_options.ts";

export type LaunchFlags = {
  kernel?: string;
  groups?: number[];
  groupSize?: number[];
  clusterSize?: number[];
  arg?: string[];
  dynamicLds?: number;
  stack?: number;
};

export function addLaunchOptions<Args extends unknown[], Options extends OptionValues>(
  command: Command<Args, Options>,
): Command<Args, Options & LaunchFlags> {
  command.option("--kernel <glob>", "the kernel to launch, by real or demangled name; not needed if there is only one");
  return addShapeOptions(command) as Command<Args, Options & LaunchFlags>;
}

/** All but the kernel's name. */
export function addShapeOptions<Args extends unknown[], Options extends OptionValues>(
  command: Command<Args, Options>,
): Command<Args, Options & Omit<LaunchFlags, "kernel">> {
  command
    .option("--groups <x[,y,z]>", "the number of workgroups; every launch needs it", parseDimensions)
    .option("--group-size <x[,y,z]>", "the work-items of each; every launch needs it", parseDimensions)
    .option("--cluster-size <x[,y,z]>", "workgroups per cluster (default: as the metadata says)", parseDimensions)
    .option("--arg <arguments...>", "the kernel's arguments; see below")
    .option("--dynamic-lds <bytes>", "LDS beyond what the kernel declares", (text) => parseCount(text))
    .option("--stack <bytes>", "scratch per lane for a dynamic stack (default: 4096)", (text) => parseCount(text));
  return command as Command<Args, Options & Omit<LaunchFlags, "kernel">>;
}

export function hasLaunch({ kernel, groups, groupSize, clusterSize, arg, dynamicLds, stack }: LaunchFlags): boolean {
  return (kernel ?? groups ?? groupSize ?? clusterSize ?? arg ?? dynamicLds ?? stack) !== undefined;
}

/** Reads the files of the arguments, and writes none. */
export function readLaunch(flags: LaunchFlags): { launch: Launch; outputs: KernelArguments["outputs"] } {
  const { kernel, groups, groupSize, clusterSize, arg = [], dynamicLds, stack: stackBytes } = flags;
  if (groups === undefined || groupSize === undefined) throw new InputError("A launch needs --groups and --group-size");
  const { values: args, outputs } = readKernelArguments(arg);
  return { launch: { kernel, groups, groupSize, clusterSize, args, dynamicLds, stackBytes }, outputs };
}
