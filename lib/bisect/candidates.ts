/**
 * Builds the files that a bisection tests.
 *
 * @module
 */

import { identify } from "../container/identify.ts";
import { notCode, openIfContainer } from "../container/open.ts";
import type { Place } from "../container/place.ts";
import type { AnyContainer } from "../container/types.ts";
import { readCodeObject } from "../object/read.ts";
import type { Plans } from "../recipe/plans.ts";
import type { Plan } from "../rewrite/plan.ts";
import type { RewriteResult } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import type { Refusal } from "../support/refusal.ts";
import { printable } from "../support/text.ts";
import type { Candidate, Subject } from "./bisect.ts";

/** A candidate is only tested, and leaving an erratum may be the very fault that is sought. */
const OPTIONS = { listsSites: false, leftovers: "any" } as const;

export class Candidates {
  /** Most of a container's members are wholly good or wholly bad in any candidate. */
  readonly #ends = new Map<Subject, Map<Plan, RewriteResult>>();

  private constructor(readonly subjects: readonly Subject[], readonly container: AnyContainer | undefined) {
    for (const subject of subjects) this.#ends.set(subject, new Map());
  }

  /** @throws {InputError} If the recipes do not go together, or the file has no code that they are for. */
  static async open(bytes: Uint8Array, place: Place, good: Plans, bad: Plans): Promise<Candidates> {
    const { path } = place;
    const identity = identify(bytes);
    const container = await openIfContainer(bytes, identity);
    if (container === undefined && identity.kind !== "code-object") throw await notCode(bytes, identity);
    const subjects = (container?.members ?? [undefined]).flatMap((each) => {
      const [member, content] = [each?.path ?? place.member, each?.read() ?? bytes];
      const found = identify(content);
      if (found.kind !== "code-object" || !(good.isFor(found.processor) || bad.isFor(found.processor))) return [];
      requireAgreement(found.processor, good, bad);
      const origin = { path, member };
      return { member, object: readCodeObject(content), good: good.planFor(origin), bad: bad.planFor(origin) };
    });
    if (subjects.length === 0) {
      const wanted = [...new Set([...good.namedProcessors, ...bad.namedProcessors])];
      throw new InputError(`${printable(path || "The file")} has no ${wanted.join(" or ")} code`);
    }
    return new Candidates(subjects, container);
  }

  async rewrite(subject: Subject, plan: Plan): Promise<RewriteResult> {
    const ends = this.#ends.get(subject)!;
    const result = ends.get(plan) ?? await rewriteObject(subject.object.bytes, plan, OPTIONS);
    if (plan === subject.good || plan === subject.bad) ends.set(plan, result);
    return result;
  }

  /** The whole file, or the first reason why there is none. */
  async build(candidate: Candidate): Promise<Uint8Array | Refusal> {
    const members = new Map<string, Uint8Array>();
    for (const subject of this.subjects) {
      const { bytes, refusals } = await this.rewrite(subject, candidate.planFor(subject));
      if (bytes === undefined) return refusals[0];
      if (this.container === undefined) return bytes;
      members.set(subject.member!, bytes);
    }
    return wholeOf((await this.container!.rebuild(members)).bytes);
  }
}

/** A candidate mixes the two recipes, so both must rewrite the object, and to the same end. */
function requireAgreement(processor: string, good: Plans, bad: Plans): void {
  if (!good.isFor(processor) || !bad.isFor(processor)) {
    const [side, { recipe }] = good.isFor(processor) ? ["bad", bad] : ["good", good];
    throw new InputError(printable(
      `The ${side} recipe, ${recipe.name}, is not for ${processor}: give one that lists it under "processor"`,
    ));
  }
  if (JSON.stringify(good.conversion) !== JSON.stringify(bad.conversion)) {
    throw new InputError("The two recipes must have the same from and to");
  }
}
