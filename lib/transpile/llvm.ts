/**
 * Lowers IR to a linked code object with LLVM's `opt`, `llc` and `ld.lld`. No shell is involved.
 *
 * @module
 */

import type { Profile } from "../raise/profile.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { hideConstants } from "./constants.ts";

/** For faults of LLVM 22. */
const WORKAROUNDS = [
  // It drops the masks of 24-bit factors, and then may multiply all 32 bits in a `v_mad_co_u64_u32`.
  "-amdgpu-codegenprepare-mul24=false",
  // It folds DPP into 64-bit instructions that have no such form.
  "-amdgpu-dpp-combine=false",
  // It folds a 16-bit arithmetic shift into an SDWA operand, which extends the sign through the high half too.
  "-amdgpu-sdwa-peephole=false",
  // It moves a load past a barrier or a fence, into the block that uses the result.
  "-disable-machine-sink",
  // It would split the phis that the raiser joined, and then take many minutes over a large GEMM.
  "-amdgpu-codegenprepare-break-large-phis=false",
];

/**
 * `llc` gives each loop one entry. LLVM 22 then loses a phi's input where one branch leads to two of a loop's entries,
 * so that is done first, with a block on every such edge. Those blocks slow other loops down.
 */
const SINGLE_ENTRIES = "lower-switch,break-crit-edges,fix-irreducible";
/** In what `print<cycles>` says of a loop. */
const SEVERAL_ENTRIES = /entries\([^ )]+ /;

/** The IR uses this release's intrinsics, and gfx1250 is unknown to those before it. */
const LLVM_VERSION = 22;
const INSTALL = `Install LLVM ${LLVM_VERSION} and its linker (Debian and Ubuntu: apt install llvm-${LLVM_VERSION} ` +
  `lld-${LLVM_VERSION}), or name the folder that has them with --llvm`;

/** The command of each tool. */
export interface Llvm {
  readonly opt: string;
  readonly llc: string;
  readonly lld: string;
}

/** A tool ran and failed. */
export class LoweringError extends Error {}

const decoder = new TextDecoder();

async function findTool(name: string, folder: string | undefined): Promise<string> {
  let older: string | undefined;
  for (const file of [`${name}-${LLVM_VERSION}`, name]) {
    const command = folder === undefined ? file : `${folder}/${file}`;
    let text: string;
    try {
      text = decoder.decode((await new Deno.Command(command, { args: ["--version"], stdin: "null" }).output()).stdout);
    } catch {
      continue;
    }
    const version = Number(/(?:LLVM version|LLD) (\d+)\./.exec(text)?.[1]);
    if (version >= LLVM_VERSION) return command;
    older = `${command} is ${version ? `from LLVM ${version}` : "not LLVM's"}`;
  }
  const place = folder === undefined ? "on PATH" : `in ${folder}`;
  throw new InputError(printable(`Cannot transpile: ${older ?? `there is no ${name} ${place}`}. ${INSTALL}`));
}

/**
 * Looks in `folder`, or else on PATH, for each tool with and without its version as a suffix.
 *
 * @throws {InputError} If one is missing or too old. The message says what to install.
 */
export async function findLlvm(folder?: string): Promise<Llvm> {
  const searches = await Promise.allSettled(["opt", "llc", "ld.lld"].map((name) => findTool(name, folder)));
  const [opt, llc, lld] = searches.map((search) => {
    if (search.status === "rejected") throw search.reason;
    return search.value;
  });
  return { opt, llc, lld };
}

/** Gives what the tool wrote to standard error. */
async function run(command: string, args: string[]): Promise<string> {
  const { success, code, signal, stderr } = await new Deno.Command(command, { args, stdin: "null" }).output();
  if (success) return decoder.decode(stderr);
  const lines = decoder.decode(stderr).split("\n").filter((line) => line.trim() !== "");
  const cause = lines.find((line) => /error/i.test(line)) ?? lines[0] ?? `it ended with ${signal ?? `status ${code}`}`;
  throw new LoweringError(`${command} failed: ${cause.trim().slice(0, 400)}`);
}

async function inFolder(make: (folder: string) => Promise<string>): Promise<Uint8Array> {
  const folder = await Deno.makeTempDir({ prefix: "hotswap-" });
  try {
    return await Deno.readFile(await make(folder));
  } finally {
    await Deno.remove(folder, { recursive: true });
  }
}

/**
 * Gives an unlinked object.
 *
 * @throws {LoweringError}
 */
export function compile(ir: string, { processor, waveSize }: Profile, llvm: Llvm): Promise<Uint8Array> {
  return inFolder(async (folder) => {
    const [raised, optimised, compiled] = ["ll", "opt.ll", "o"].map((suffix) => `${folder}/kernels.${suffix}`);
    // The source addresses LDS by number, so LLVM must put nothing of its own there.
    const target = [`-mcpu=${processor}`, `-mattr=+wavefrontsize${waveSize}`, "-disable-promote-alloca-to-lds"];
    await Deno.writeTextFile(raised, ir);
    const output = ["-S", "-o", optimised];
    const loops = await run(llvm.opt, ["-passes=default<O2>,function(print<cycles>)", ...target, raised, ...output]);
    if (SEVERAL_ENTRIES.test(loops)) await run(llvm.opt, [`-passes=${SINGLE_ENTRIES}`, optimised, ...output]);
    await Deno.writeTextFile(optimised, hideConstants(await Deno.readTextFile(optimised)));
    await run(llvm.llc, ["-O2", ...target, ...WORKAROUNDS, "-filetype=obj", optimised, "-o", compiled]);
    return compiled;
  });
}

/** @throws {LoweringError} */
export function link(objects: readonly Uint8Array[], llvm: Llvm): Promise<Uint8Array> {
  return inFolder(async (folder) => {
    const inputs = objects.map((_, n) => `${folder}/${n}.o`), linked = `${folder}/kernels.co`;
    for (const [n, path] of inputs.entries()) await Deno.writeFile(path, objects[n]);
    await run(llvm.lld, ["-shared", ...inputs, "-o", linked]);
    return linked;
  });
}

/** @throws {LoweringError} */
export async function lower(ir: string, profile: Profile, llvm: Llvm): Promise<Uint8Array> {
  return await link([await compile(ir, profile, llvm)], llvm);
}
