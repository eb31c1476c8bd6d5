/**
 * From a gfx1250 object to one for another processor: raise, lower, check.
 *
 * @module
 */

import { readCodeObject } from "../object/read.ts";
import { type Finished, finishObject } from "../raise/finish.ts";
import { profileFor } from "../raise/profile.ts";
import { type RaiseOptions, raiseToIR } from "../raise/raise.ts";
import { type Llvm, lower, LoweringError } from "./llvm.ts";
import { mend } from "./mend.ts";

export interface TranspileOptions extends RaiseOptions {
  readonly to: string;
}

export async function transpile(bytes: Uint8Array, options: TranspileOptions, llvm: Llvm): Promise<Finished> {
  const raised = raiseToIR(bytes, options);
  if (!raised.ok) return raised;
  const source = readCodeObject(bytes), profile = profileFor(options.to, options.waveSize)!;
  try {
    const finished = finishObject(source, await lower(raised.ir, profile, llvm), raised.kernels, profile);
    return finished.ok ? { ...finished, bytes: await mend(finished.bytes, profile) } : finished;
  } catch (error) {
    if (!(error instanceof LoweringError)) throw error;
    const between = { source: source.processor, target: profile.name };
    return { ok: false, failures: [{ reason: "lowering-failed", detail: error.message, ...between }] };
  }
}
