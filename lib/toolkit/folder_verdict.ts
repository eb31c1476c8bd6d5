/**
 * Adds up the checks of two folders. The verdict comes from the same judge as that of a rewrite's own run.
 *
 * @module
 */

import { type Severity, worseOf } from "../batch/severity.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { Plans } from "../recipe/plans.ts";
import { CostTotals, type TotalCost } from "../report/cost.ts";
import type { Fitness, ObstacleKind } from "../report/fitness.ts";
import { RunFitness } from "../report/run_fitness.ts";
import type { Audit } from "../rewrite/audit.ts";
import { costOfRewrite, type OldAndNew } from "../rewrite/cost.ts";
import { trustedPasses } from "../rewrite/plan.ts";
import { warningsUnder } from "../rewrite/scan.ts";
import { isSameBytes } from "../support/bytes.ts";
import { describeError } from "../support/system/failure.ts";
import { describeNote } from "../verify/execute/types.ts";
import { describeViolation } from "../verify/verify.ts";
import type { FolderCheck, PathCheck } from "./folder_checks.ts";
import type { ObjectCheck } from "./pair_checks.ts";

/** What the user chose to leave unchecked: it keeps the verdict from `fit`, and fails nothing. */
const ACCEPTED: readonly ObstacleKind[] = ["excluded", "trusted"];

export interface FolderVerdict {
  /** `done` only if the new folder is fit, apart from excluded files and passes that were taken on trust. */
  readonly severity: Severity;
  readonly fitness: Fitness;
  /** Of the objects that changed, and passed. */
  readonly cost: TotalCost;
  /** Files and links, in either folder. */
  readonly fileCount: number;
  /** How many objects have each status. */
  readonly statuses: Readonly<Record<Audit["status"], number>>;
  /** How many kernels were to run in the emulator, and how many of them gave results to compare. */
  readonly kernels: { readonly total: number; readonly executed: number };
}

export class FolderTotals {
  readonly #fitness = new RunFitness();
  readonly #cost = new CostTotals();
  readonly #statuses = { passed: 0, untouched: 0, incomplete: 0, failed: 0 };
  readonly #kernels = { total: 0, executed: 0 };
  #severity: Severity = "done";
  #fileCount = 0;
  #objectsBeforeFile = 0;

  constructor(private readonly plans: Plans) {}

  add(check: FolderCheck): void {
    const { path, member } = check;
    if (check.kind === "object") this.#addObject(check);
    else if (check.kind === "path") this.#addPath(check);
    else if (check.kind === "container") this.#fitness.addObstacle("changed", { path, reason: check.differences[0] });
    else {
      const { severity, message: reason } = describeError(check.error);
      this.#severity = worseOf(this.#severity, severity);
      this.#fitness.addObstacle("error", { path, member, reason });
    }
  }

  /** After the checks of a file. */
  endFile(size: OldAndNew): void {
    this.#fileCount++;
    if (this.#cost.objects > this.#objectsBeforeFile) this.#cost.addFile(size);
    this.#objectsBeforeFile = this.#cost.objects;
  }

  finish(): FolderVerdict {
    const fitness = this.#fitness.finish(undefined);
    const isPassing = fitness.obstacles.every(({ kind }) => ACCEPTED.includes(kind)) &&
      this.#statuses.passed + this.#statuses.untouched > 0;
    return {
      severity: worseOf(this.#severity, isPassing ? "done" : "failed"),
      fitness,
      cost: this.#cost,
      fileCount: this.#fileCount,
      statuses: this.#statuses,
      kernels: this.#kernels,
    };
  }

  #addPath({ path, member, status, processor, reason, notices }: PathCheck): void {
    if (status === "missing" || status === "extra" || status === "changed") {
      return this.#fitness.addObstacle(status, { path, reason: status === "changed" ? reason : undefined });
    }
    this.#fitness.add({
      ...{ path, member, reason, notices },
      status: status === "skipped" ? "copied" : status,
      // What is skipped though the recipe is for its processor is no code, as a debug file is.
      processor: this.plans.isFor(processor) ? undefined : processor,
    });
  }

  #addObject({ path, member, audit, plan, old, rewritten }: ObjectCheck): void {
    const { status, execution } = audit;
    const { processor } = old;
    // It has been counted as skipped.
    if (plan === undefined) return;
    this.#statuses[status]++;
    this.#kernels.total += execution?.kernels.total ?? 0;
    this.#kernels.executed += execution?.kernels.executed ?? 0;
    const isCopy = isSameBytes(old.bytes, rewritten.bytes);
    if (status === "failed" || status === "incomplete") {
      const kind = status === "incomplete" ? "unverified" : isCopy ? "not-rewritten" : "failed";
      return this.#fitness.addObstacle(kind, { path, member, reason: firstReason(audit) }, processor);
    }
    const source = readCodeObject(old.bytes);
    const applied = isCopy ? [] : provenanceOf(readCodeObject(rewritten.bytes))?.passes ?? [];
    this.#fitness.add({
      ...{ path, member, processor },
      status: audit.errataLeft ? "partial" : isCopy ? "unchanged" : "rewritten",
      isForA0: plan.targetsA0,
      trusted: audit.patch?.mayRace ? applied : trustedPasses(plan, applied, execution !== undefined),
      warnings: status === "untouched" ? [] : warningsUnder(plan, source),
    });
    if (isCopy) return;
    const cost = costOfRewrite(source, readCodeObject(rewritten.bytes));
    this.#cost.addObject({ path, member, sourceSize: old.bytes.length, outputSize: rewritten.bytes.length, cost });
  }
}

function firstReason({ lineage, static: verdict, execution }: Audit): string | undefined {
  const [violation] = verdict?.violations ?? [];
  const note = execution?.failures[0] ?? execution?.notRun.find(({ isRequired }) => isRequired);
  return lineage ?? (violation && describeViolation(violation)) ?? (note && describeNote(note));
}
