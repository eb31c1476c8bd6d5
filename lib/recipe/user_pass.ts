/**
 * Makes an engine pass of a user's, in either language, and keeps its mistakes from looking like ours.
 *
 * @module
 */

import { isJumpedTo } from "../analysis/entries.ts";
import { Instruction as EngineInstruction } from "../analysis/instruction.ts";
import { AssemblyError } from "../isa/assemble.ts";
import { Role } from "../isa/roles.ts";
import type { Isa, Opcode } from "../isa/types.ts";
import type { Instruction } from "../passes/instruction.ts";
import { type Code, type NamedPass, type Outcome, type Pass, type PassContext, refuseAs } from "../passes/pass.ts";
import { assembleWithLabels } from "../rewrite/labels.ts";
import { InputError } from "../support/errors.ts";
import { passRules } from "../verify/passes.ts";
import { nearest } from "./names.ts";

const NAMED_STATE = [
  "scc",
  "vcc",
  "vcc_lo",
  "vcc_hi",
  "exec",
  "exec_lo",
  "exec_hi",
  "m0",
  "mode",
  "memory",
  "waits",
  "order",
  "races",
  "flow",
  "results",
];

/** One entry of `changes`, as the verifier spells it. */
export function stateName(text: string): string {
  const name = String(text).toLowerCase().replaceAll("-", "_").replaceAll(" ", "");
  try {
    passRules("", new Map([["", [name]]]));
    return name;
  } catch {
    const guess = nearest(name, NAMED_STATE);
    const hint = guess ? `did you mean ${guess}?` : `expected ${NAMED_STATE.join(", ")}, or registers such as s[4:5]`;
    throw new InputError(`unknown state "${text}"; ${hint}`);
  }
}

/** Whether anything but a launch leads to a kernel's first instruction. */
function isReentered(entry: Instruction): boolean {
  const { block, entries, program } = entry as EngineInstruction;
  return isJumpedTo(program, block) || entries.includes("call");
}

/** Text with labels stays text, for the editor to resolve. */
function assembled(isa: Isa, code: Code | undefined): Code | undefined {
  if (code === undefined || code instanceof Uint32Array || Number.isInteger(code)) return code;
  if (typeof code === "string") {
    const { words, labels } = assembleWithLabels(isa, code);
    return labels.length === 0 ? words : code;
  }
  if (Array.isArray(code)) return code.map((part) => assembled(isa, part) ?? []);
  throw new TypeError("code must be text, a word, a Uint32Array, or a list of those");
}

function checked(outcome: Outcome, entries: readonly Instruction[]): Outcome {
  if (!["edit", "refusal", "warning"].includes(outcome?.kind) || !(outcome.site instanceof EngineInstruction)) {
    throw new TypeError('plan() must give outcomes that have a site and a kind: "edit", "refusal" or "warning"');
  }
  if (outcome.kind !== "edit") return outcome;
  const { site } = outcome;
  const isAt = (entry: Instruction): boolean =>
    site.position === entry.position ||
    (site.position === entry.position + 1 && (entry.opcode as Opcode).role === Role.Version);
  if (entries.some((entry) => isAt(entry) && isReentered(entry))) {
    const reason =
      "code jumps back to the kernel's entry, or runs on into it, so what is added there would run more than once";
    return refuseAs(site, "unsupported-edit", reason, "Keep the pass from this kernel, or insert at block starts.");
  }
  try {
    const { isa } = (site as EngineInstruction).program;
    const before = assembled(isa, outcome.before);
    const replace = assembled(isa, outcome.replace);
    const after = assembled(isa, outcome.after);
    const isSame = before === outcome.before && replace === outcome.replace && after === outcome.after;
    return isSame ? outcome : { ...outcome, before, replace, after };
  } catch (error) {
    if (!(error instanceof AssemblyError)) throw error;
    return refuseAs(site, "unsupported-edit", `the new code does not assemble: ${error.message}`, "Change the pass.");
  }
}

/** Words what the user's code threw, for a message that is no stack trace of ours. */
export type Blame = (error: unknown) => string;

/** Without `blame`, the code is ours, and what it throws is our bug. */
export function userPass(
  name: string,
  pass: Pass,
  blame?: Blame,
): NamedPass {
  function guarded<T>(run: () => T): T {
    try {
      return run();
    } catch (error) {
      throw blame === undefined ? error : new InputError(`The pass ${name} failed: ${blame(error)}`);
    }
  }
  return {
    name,
    summary: pass.summary ?? "defined by the recipe",
    changes: pass.changes?.map(stateName),
    isVerbatim: pass.isVerbatim,
    mends: pass.mends,
    matches: pass.matches && ((opcode) => guarded(() => pass.matches!(opcode))),
    mayApply: pass.mayApply && ((words) => guarded(() => pass.mayApply!(words))),
    mustTouch: pass.mustTouch && ((previous, instruction) => guarded(() => pass.mustTouch!(previous, instruction))),
    plan: (sites, context) =>
      guarded(() => {
        const entries: Instruction[] = [];
        const kernelEntries: PassContext["kernelEntries"] = () => {
          const found = context.kernelEntries();
          entries.push(...found.map(({ entry }) => entry));
          return found;
        };
        const watched = new Proxy(context, {
          get(target, key) {
            const member = key === "kernelEntries" ? kernelEntries : Reflect.get(target, key);
            return typeof member === "function" ? member.bind(target) : member;
          },
        });
        return [...pass.plan(sites, watched)].map((outcome) => checked(outcome, entries));
      }),
  };
}
