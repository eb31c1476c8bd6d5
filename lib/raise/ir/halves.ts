/**
 * Where two source waves that share a wave64 may part ways. A value "varies" unless it is proved equal in all 64 lanes;
 * after a branch on such a value the halves run one after the other, until the branch's post-dominator.
 *
 * @module
 */

import { DominatorTree } from "./dominators.ts";
import { type Block, FLAT_POINTER, inputsOf, PRIVATE_POINTER, type Value, valuesOf } from "./graph.ts";

function variesByItself({ op, kind, args, access }: Value): boolean {
  if (kind === "lanes" || op.startsWith("amdgcn.workitem.id") || op.startsWith("amdgcn.mbcnt")) return true;
  return op === "load" ? args[0].type === PRIVATE_POINTER || args[0].type === FLAT_POINTER : access !== undefined;
}

/** The blocks that one half may run without the other. The entry's own branch only dismisses a half that is no wave. */
export function blocksRunApart(blocks: readonly Block[], exit: Block): Set<Block> {
  const users = new Map<Value, (Value | Block)[]>();
  const use = (value: Value, user: Value | Block): void => {
    if (value.block !== undefined) users.get(value)?.push(user) ?? users.set(value, [user]);
  };
  const varying = new Set<Value>();
  for (const value of valuesOf(blocks)) {
    for (const input of inputsOf(value)) use(input, value);
    if (variesByItself(value)) varying.add(value);
  }
  for (const block of blocks.slice(1)) if (block.selector) use(block.selector, block);

  const postDominators = DominatorTree.towards(exit);
  const apart = new Set<Block>();
  const part = (branch: Block): void => {
    const meeting = postDominators.parentOf(branch);
    for (const phi of meeting?.phis ?? []) varying.add(phi);
    for (const pending = [...branch.successors]; pending.length > 0;) {
      const block = pending.pop()!;
      if (block === meeting) continue;
      if (apart.has(block)) {
        // All that it reaches short of its own post-dominator is marked already.
        const beyond = postDominators.parentOf(block);
        if (beyond && !(meeting && apart.has(meeting) && apart.has(beyond))) pending.push(beyond);
        continue;
      }
      apart.add(block);
      for (const value of [...block.phis, ...block.values]) {
        if (value.op === "phi" || value.kind !== "pure") varying.add(value);
      }
      pending.push(...block.successors);
    }
  };
  for (const value of varying) {
    for (const user of users.get(value) ?? []) {
      if ("op" in user) varying.add(user);
      else if (!apart.has(user)) part(user);
    }
  }
  return apart;
}
