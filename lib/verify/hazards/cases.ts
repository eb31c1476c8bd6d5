/**
 * Chooses the cases of a table of hazards that have to be followed through a rewrite. Most cannot be broken in any way
 * that counts, and often none can.
 *
 * @module
 */

import type { Timing, Timings } from "../../isa/rules/timing.ts";
import type { Case, Clock, Rule, Track } from "../../isa/rules/types.ts";
import { cached } from "../../support/cached.ts";
import { Block } from "../program/graph.ts";
import { isGapKept } from "./gaps.ts";
import { markersIn } from "./markers.ts";
import type { Survey } from "./survey.ts";
import { clocksOf, tracksOf } from "./wave.ts";

/** A case, and what its outcome depends on. */
interface Row {
  readonly case: Case;
  readonly rule: Rule;
  readonly clocks: readonly Clock[];
  /** The tracks on which one instruction's mark can change how two others fare. */
  readonly sideTracks: readonly Track[];
}

const rowsOf = cached((timings: Timings): Row[] =>
  timings.table.rules.flatMap((rule) =>
    rule.cases.map((each) => {
      const tracks = [...tracksOf(each, timings)];
      const sideTracks = tracks.filter((track) =>
        track !== each.after || track.kind === "count" || (track.companions ?? track.clock.pause) !== undefined
      );
      return { case: each, rule, clocks: tracks.flatMap(clocksOf), sideTracks };
    })
  )
);

export class Cases {
  /** Those that some pair of instructions may break, if they are errata or the rewrite may have a part in that. */
  readonly wanted: Case[] = [];
  /** Those of them that two of the source's instructions may break, since they can only do so as they did before. */
  readonly excused: Set<Case> = new Set();
  /** Those in which two of the source's instructions may fall shorter than they did. */
  readonly mayDeepen: Set<Case> = new Set();
  readonly #hasExits: boolean;
  /** Those of the program's instructions, and what they check and mark. */
  #timings: readonly Timing[] | undefined;
  #used: ReturnType<Timings["partsOf"]> | undefined;

  constructor(private readonly survey: Survey, wantsErrata: boolean) {
    const { graph, timings, passes, checkedByAdded, markedByAdded, exposed } = survey;
    this.#hasExits = (graph.anyFacts & (Block.Calls | Block.Leaves)) !== 0;
    // In other banks, the source's instructions name other registers.
    const changesMode = passes.some((pass) => pass.changesMode);
    for (const row of rowsOf(timings)) {
      const { case: each, rule: { certainty, erratum } } = row;
      const { after, at } = each;
      const mayDeepen = changesMode || this.#isDisturbed(row);
      const isExcused = certainty !== "addresses" && !(wantsErrata && erratum !== undefined) && !mayDeepen;
      const matters = certainty === "addresses"
        ? after !== undefined && exposed.has(after.clock)
        : !isExcused || (at !== undefined && graph.added.length > 0) ||
          (after !== undefined && markedByAdded.has(after)) ||
          // Errata need a walk in any event, and one more case adds less to that than asking costs.
          (checkedByAdded.has(each) && (wantsErrata || this.#mayReachAdded(each)));
      if (!matters || !this.#mayBreak(each)) continue;
      if (after !== undefined && markedByAdded.has(after) && isGapKept(survey, each, this.#timings!)) continue;
      this.wanted.push(each);
      if (isExcused) this.excused.add(each);
      if (mayDeepen) this.mayDeepen.add(each);
    }
  }

  /**
   * Two of the source's instructions fall no shorter than they did if the clocks have lost nothing, and no mark of added
   * code bears on theirs: other code in between only retires a mark sooner.
   */
  #isDisturbed({ clocks, sideTracks }: Row): boolean {
    const { weakened, markedByAdded } = this.survey;
    return (weakened.size > 0 && clocks.some((clock) => weakened.has(clock))) ||
      (markedByAdded.size > 0 && sideTracks.some((track) => markedByAdded.has(track)));
  }

  /** Whether a mark that added code did not make may lie where added code checks for it. */
  #mayReachAdded(each: Case): boolean {
    const { survey, survey: { graph: { copied, listing } } } = this;
    const track = each.after;
    if (track === undefined || this.#mayStartPending(track)) return true;
    const markers = markersIn(listing.isa)(track);
    const isByScalars = survey.checkedByAdded.get(each);
    for (let n = 0; n < copied.length; n++) {
      if (!markers.mayInclude(listing.id(copied[n]))) continue;
      const mark = survey.timingAt(copied[n]).marks.find((other) => other.track === track);
      if (mark !== undefined && (!isByScalars || survey.mayMarkScalarOfAdded(copied[n], mark))) return true;
    }
    return false;
  }

  /** Whether the program has instructions of every kind that the case takes. */
  #mayBreak(each: Case): boolean {
    const { after, also, at } = each;
    if (at !== undefined && !this.#hasExits) return false;
    const used = this.#used ??= this.#findUsed();
    const mayBePending = (track: Track): boolean => used.has(track) || this.#mayStartPending(track);
    return (at !== undefined || used.has(each)) && (after === undefined || mayBePending(after)) &&
      (also === undefined || also.every(mayBePending));
  }

  #mayStartPending({ startsPending }: Track): boolean {
    return startsPending !== undefined &&
      (this.#hasExits || (this.survey.graph.anyFacts & Block.StartsFunction) !== 0 || startsPending.includes("launch"));
  }

  /** This asks for the timing of every encoding, so that a walk finds all their uses. */
  #findUsed(): ReturnType<Timings["partsOf"]> {
    const { survey, survey: { graph, timings } } = this;
    const found = new Set<Timing>();
    for (const at of graph.copied) found.add(survey.timingAt(at));
    for (const at of graph.added) found.add(survey.timingAt(at));
    return timings.partsOf(this.#timings = [...found]);
  }
}
