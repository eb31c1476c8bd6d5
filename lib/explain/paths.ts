/**
 * Recovers from a rewritten object the path that execution takes through each piece of new code. It follows the bytes
 * themselves, and takes from the provenance only what each one is for, so it shows a wrong route as it is.
 *
 * @module
 */

import { fallsThrough } from "../analysis/reach.ts";
import { SpanKind } from "../object/address_map.ts";
import type { Provenance } from "../object/provenance.ts";
import { Flow } from "../isa/types.ts";
import type { CodeView, Line } from "./code_view.ts";
import { type Origin, originAt } from "./origins.ts";

export interface Step extends Line {
  readonly origin: Origin;
}

/** Where a path is, before anything is decoded. */
export interface PathStart {
  /** The first source instruction that it stands for. */
  readonly source: number;
  readonly address: number;
  readonly isTrampoline: boolean;
}

export interface Path {
  /** From the window to the body. Empty unless it is a trampoline. */
  readonly entry: readonly Step[];
  readonly body: readonly Step[];
  /** From the body back to the original code. */
  readonly exits: readonly (readonly Step[])[];
}

/** In the order in which they run. */
export function stepsOf({ entry, body, exits }: Path): Step[] {
  return [...entry, ...body, ...exits.flat()];
}

export class Paths {
  /** Of every trampoline and every site, in the source's order. */
  readonly starts: readonly PathStart[];

  constructor(readonly view: CodeView, readonly provenance: Provenance) {
    this.starts = this.#findStarts();
  }

  /** The few starts whose paths may stand for a source instruction, or fall back into it. */
  startsNear(source: number): PathStart[] {
    const windows = this.starts.filter((start) => start.isTrampoline && start.source <= source).slice(-2);
    return [...windows, ...this.starts.filter((start) => !start.isTrampoline && start.source === source)];
  }

  /** A site inside one of the trampolines gets no path of its own. */
  *from(starts: readonly PathStart[]): Generator<[PathStart, Path]> {
    const inTrampolines = new Set<number>();
    for (const start of starts) {
      if (!start.isTrampoline && inTrampolines.has(start.source)) continue;
      const path = start.isTrampoline ? this.#trampoline(start.address) : this.#site(start);
      if (start.isTrampoline) {
        for (const { origin } of path.body) if (origin.kind === "added") inTrampolines.add(origin.source);
      }
      yield [start, path];
    }
  }

  #findStarts(): PathStart[] {
    const { map } = this.provenance;
    const starts: PathStart[] = [];
    const sites = new Set<number>();
    for (let span = 0; span < map.count; span++) {
      const source = map.oldAddress(span);
      let address = map.newAddress(span);
      if (!this.view.holdsCode(address)) continue;
      // Only the jump out of a window is on its way to the very instruction that it overwrote.
      if (map.kind(span) === SpanKind.Route && address === source) starts.push({ source, address, isTrampoline: true });
      if (map.kind(span) !== SpanKind.Added || sites.has(source)) continue;
      sites.add(source);
      const before = span - 1;
      if (before >= 0 && map.kind(before) === SpanKind.Copy && map.newAddress(before) + map.size(before) === address) {
        const offset = source - map.oldAddress(before);
        if (offset >= 0 && offset < map.size(before)) address = map.newAddress(before) + offset;
      }
      starts.push({ source, address, isTrampoline: false });
    }
    return starts.sort((a, b) => a.source - b.source || Number(b.isTrampoline) - Number(a.isTrampoline));
  }

  stepAt(address: number): Step | undefined {
    if (!this.view.holdsCode(address)) return undefined;
    return { ...this.view.lineAt(address), origin: originAt(this.provenance, address) };
  }

  #site({ source, address }: PathStart): Path {
    const body: Step[] = [];
    for (let step = this.stepAt(address); step !== undefined; step = this.stepAt(step.address + step.size)) {
      const { origin } = step;
      if (origin.kind === "fill" || origin.kind === "route" || origin.source !== source) break;
      body.push(step);
    }
    return { entry: [], body, exits: [] };
  }

  #trampoline(window: number): Path {
    const entry = this.#route(window);
    const body: Step[] = [];
    const exits: Step[][] = [];
    for (let step = this.#after(entry.at(-1)); step !== undefined; step = this.#nextInBody(step)) {
      if (step.origin.kind === "fill" || this.provenance.map.find(step.address) < 0) break;
      const route = this.#route(step.address);
      if (route.some((each) => this.view.flowAt(each.address) !== Flow.Next)) {
        exits.unshift(route);
        break;
      }
      body.push(step);
      const taken = step.target === undefined ? [] : this.#route(step.target);
      // A branch to another window starts that window's path, not an exit of this one.
      if (taken.length > 0 && !isWindow(taken[0])) exits.push(taken);
    }
    // Several branches may share a way out.
    return { entry, body, exits: [...new Map(exits.map((exit) => [exit[0].address, exit])).values()] };
  }

  /** A site with labels of its own goes on after a jump. */
  #nextInBody({ address, size, origin }: Step): Step | undefined {
    const next = this.stepAt(address + size);
    const isOwn = origin.kind !== "fill" && (next?.origin.kind === "added" || next?.origin.kind === "original") &&
      next.origin.source === origin.source;
    return isOwn || fallsThrough(this.view.flowAt(address)) ? next : undefined;
  }

  /** The route's own instructions from an address on, up to other code or another window. */
  #route(address: number): Step[] {
    const steps = new Map<number, Step>();
    for (let step = this.stepAt(address); step?.origin.kind === "route"; step = this.#after(step)) {
      if (steps.has(step.address) || (steps.size > 0 && isWindow(step))) break;
      steps.set(step.address, step);
    }
    return [...steps.values()];
  }

  #after(step: Step | undefined): Step | undefined {
    if (step === undefined) return undefined;
    if (fallsThrough(this.view.flowAt(step.address))) return this.stepAt(step.address + step.size);
    return step.target === undefined ? undefined : this.stepAt(step.target);
  }
}

function isWindow({ origin, address }: Step): boolean {
  return origin.kind === "route" && origin.source === address;
}
