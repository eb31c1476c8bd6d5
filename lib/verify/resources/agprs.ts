/**
 * Checks how a descriptor divides a file between VGPRs and AGPRs. Every name that the source uses must still reach a
 * register, and two names must reach the same one just if they did before. A callee may be in another object, so
 * a kernel that calls must keep every AGPR that it asked for.
 *
 * @module
 */

import type { Kernel } from "../../object/types.ts";
import type { Graph } from "../program/graph.ts";
import type { KernelPair } from "../program/kernels.ts";
import { namedByAdded } from "../program/named_anywhere.ts";
import { type FileUse, fileUses } from "../program/vector_file.ts";

export function checkDivision(graph: Graph, pair: KernelPair): void {
  const { old, kernel, kernel: { descriptor: { accumOffset } } } = pair;
  if (accumOffset === undefined) return;
  // Each fault needs AGPRs that moved, or added code that names a register among them.
  const added = namedByAdded(graph);
  if (accumOffset === old.descriptor.accumOffset && added.agprs === 0 && added.vgprs <= accumOffset) return;
  const { findings } = graph.listing;
  const use = fileUses(graph).get(kernel)!;
  const moved = moveFault(pair, use);
  if (moved !== undefined) findings.inKernel({ kind: "bad-descriptor" }, kernel.name, moved);
  const missing = additionFault(pair, use);
  if (missing !== undefined) findings.inKernel({ kind: "missing-resource" }, kernel.name, missing);
}

/** The AGPRs that a kernel asks for. The total is rounded to eight and the offset to four, so four may be no more than that. */
function agprsOf({ descriptor: { accumOffset = 0, allocatedVgprs }, vgprCount = Infinity }: Kernel): number {
  const above = allocatedVgprs - accumOffset;
  return above <= 4 && vgprCount <= accumOffset ? 0 : above;
}

function moveFault({ old, kernel }: KernelPair, use: FileUse): string | undefined {
  const [was, is] = [old.descriptor.accumOffset!, kernel.descriptor.accumOffset!];
  if (is === was) return undefined;
  if (is < was) return "its AGPRs start lower than they did";
  const agprs = Math.max(use.agprs, use.calls ? agprsOf(old) : 0);
  if (agprs > 0 && (use.indexes || use.vgprs > was)) return "its AGPRs moved, and its code may reach them as VGPRs";
  const end = is + Math.min(agprs, old.descriptor.allocatedVgprs - was);
  const { allocatedVgprs } = kernel.descriptor;
  if (Math.max(is, end) <= allocatedVgprs) return undefined;
  return `its AGPRs now end at register ${Math.max(is, end)}, and a wave gets ${allocatedVgprs}`;
}

function additionFault({ old, kernel }: KernelPair, use: FileUse): string | undefined {
  const { descriptor: { accumOffset = 0, allocatedVgprs }, vgprCount = Infinity } = kernel;
  if (use.addedVgprs > accumOffset && use.vgprs <= accumOffset) {
    return `added code uses v${use.addedVgprs - 1}, and the AGPRs start at v${accumOffset}`;
  }
  if (use.addedAgprs <= use.agprs) return undefined;
  const uses = `added code uses a${use.addedAgprs - 1}`;
  const end = accumOffset + use.addedAgprs;
  if (end > allocatedVgprs) return `${uses}, and a wave gets ${Math.max(0, allocatedVgprs - accumOffset)} AGPRs`;
  if (end > vgprCount) return `${uses}, which is register ${end - 1}, and .vgpr_count is ${vgprCount}`;
  const vgprs = use.indexes ? old.descriptor.allocatedVgprs : use.vgprs;
  return use.agprs === 0 && vgprs > accumOffset ? `${uses}, and the AGPRs start among the source's VGPRs` : undefined;
}
