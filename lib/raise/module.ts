/**
 * The text around the kernels' bodies: signatures, attributes and the module's header.
 *
 * @module
 */

import { globalName } from "./names.ts";
import type { Profile } from "./profile.ts";

const DATA_LAYOUT = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-" +
  "p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-" +
  "v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

const LARGEST_WORKGROUP = 1024;

/** By a two-bit field of MODE, as LLVM names what becomes of results and of inputs. */
const DENORMAL_MODES = ["preserve-sign,preserve-sign", "preserve-sign,ieee", "ieee,preserve-sign", "ieee,ieee"];

/** What a launch needs to know of a kernel. */
export interface KernelMetadata {
  readonly name: string;
  readonly kernargBytes?: number;
  readonly ldsBytes?: number;
  /** Default: 1024. */
  readonly maxWorkgroupSize?: number;
}

export interface Signature extends KernelMetadata {
  /** Bits 7:0 of MODE. Default: denormals are kept. */
  readonly mode?: number;
  readonly setsRounding?: boolean;
  /** LLVM's SLP vectoriser would take minutes over it. */
  readonly isCrowded?: boolean;
  readonly clusterDims?: readonly number[];
}

export const EMPTY_BODY = "entry:\n  ret void";

/**
 * The arguments are one block of bytes, hidden ones included, which the body reads at the source's offsets. LLVM must
 * add no hidden arguments of its own.
 */
export function defineKernel(signature: Signature, profile: Profile, body: string): string {
  const { name, kernargBytes = 0, ldsBytes = 0, maxWorkgroupSize, mode = 0xf0, clusterDims } = signature;
  const attributes = {
    "amdgpu-flat-work-group-size": `1,${Math.min(maxWorkgroupSize || LARGEST_WORKGROUP, LARGEST_WORKGROUP)}`,
    "amdgpu-lds-size": ldsBytes > 0 ? `${ldsBytes},${ldsBytes}` : undefined,
    "amdgpu-cluster-dims": profile.isGfx1250 ? clusterDims?.join(",") : undefined,
    "denormal-fp-math-f32": DENORMAL_MODES[mode >> 4 & 3],
    "denormal-fp-math": DENORMAL_MODES[mode >> 6 & 3],
    "target-cpu": profile.processor,
    // A source workgroup has one cache, so it acquires from its own waves with a mere wait. RDNA4 would give it two.
    "target-features": profile.processor ? `+cumode,+wavefrontsize${profile.waveSize}` : "+cumode",
  };
  const listed = Object.entries(attributes).flatMap(([key, value]) => value ? [` "${key}"="${value}"`] : []).join("");
  const parameter = kernargBytes > 0 ? `ptr addrspace(4) byref([${kernargBytes} x i8]) align 16 %arguments` : "";
  const flags = ["nounwind", signature.setsRounding && "strictfp", signature.isCrowded && "noimplicitfloat"];
  return `define protected amdgpu_kernel void ${globalName(name)}(${parameter}) ${flags.filter(Boolean).join(" ")} ` +
    `"amdgpu-no-implicitarg-ptr"${listed} {\n${body}\n}`;
}

/** `version` is the code object version: 4, 5 or 6. */
export function printModule(version: number, globals: readonly string[], kernels: readonly string[]): string {
  return [
    `target datalayout = "${DATA_LAYOUT}"\ntarget triple = "amdgcn-amd-amdhsa"`,
    ...globals.length > 0 ? [globals.join("\n")] : [],
    ...kernels,
    `!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 ${100 * version}}\n`,
  ].join("\n\n");
}
