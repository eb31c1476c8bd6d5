/**
 * Turns an edited program into bytes. A replacement that fits is written in place. A function that must grow is
 * relocated if that is allowed and proven safe, and otherwise gets trampolines. Data never moves.
 *
 * The appended code is the trampoline pool, then the relocated functions, then the padding that instruction prefetch
 * may run into. What those functions vacate is wiped, and mostly left out of the file.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough } from "../analysis/reach.ts";
import { branchReaches } from "../isa/scalar_operands.ts";
import type { AddressMap } from "../object/address_map.ts";
import { alignUp } from "../object/elf.ts";
import type { AppendedSymbol, CodeMoves, Hole, ObjectChanges } from "../object/types.ts";
import { nextCodeAddress } from "../object/write.ts";
import { entryOf } from "../support/cached.ts";
import { Corrections } from "./corrections.ts";
import { DebugLimits } from "./debug_data.ts";
import { findPadding, FreeSpace, type Room } from "./free_space.ts";
import { chooseHoles } from "./holes.ts";
import { Image, type RouteCode } from "./image.ts";
import { Mobility } from "./mobility.ts";
import { MovedCode } from "./moved_code.ts";
import { explainFailure, pinnedObstacle } from "./obstacles.ts";
import {
  addressAfter,
  branchesIn,
  isInside,
  type MustFollow,
  type Obstacle,
  type Patch,
  type Placed,
} from "./patches.ts";
import { Relocation } from "./relocation.ts";
import { RESERVE_SPACING, Router, type Trampoline } from "./routes.ts";
import type { LentSgprs, SgprLender } from "./sgpr_policy.ts";
import { writeTrampoline } from "./trampolines.ts";
import { Windows } from "./windows.ts";

/** Deltas are held in 32 signed bits in several places. */
const ADDRESS_LIMIT = 2 ** 31;
/** An edit in place needs no delta, but the address map has 32 bits. */
const IN_PLACE_LIMIT = 2 ** 32;

const NO_FUNCTION = -1;

const IN_PLACE: Placed = { placement: "in-place", jumpRegisters: [] };
const RELOCATED: Placed = { placement: "relocated", jumpRegisters: [] };

export interface LayoutRequest {
  readonly decoded: DecodedObject;
  readonly edited: Program;
  readonly patches: readonly Patch[];
  readonly lender: SgprLender;
  readonly mustFollow: MustFollow;
  /** Whether a function without sites must keep its addresses all the same. */
  mustStay(functionIndex: number): boolean;
}

export interface Layout {
  /** Makes the new code and its map. Like the rest, it outlives the programs. */
  finish(): { changes: Pick<ObjectChanges, "sections" | "appended" | "holes" | "moves" | "map">; map: AddressMap };
  readonly routes: readonly RouteCode[];
  /** By patch. */
  readonly placed: readonly Placed[];
  /** The pairs that far jumps use, each with a block of its function. Most repeats are left out. */
  readonly jumpRegisters: readonly { block: number; pair: LentSgprs }[];
}

export function layOut(request: LayoutRequest): Layout | { obstacles: Obstacle[] } {
  const stranded = new Map<number, string>();
  for (;;) {
    const result = new Placer(request, stranded).place();
    if (result !== undefined) return result;
  }
}

class Placer {
  readonly #request: LayoutRequest;
  readonly #program: Program;
  readonly #debugLimits: DebugLimits;
  readonly #mobility: Mobility;
  readonly #moved: MovedCode;
  readonly #obstacles: Obstacle[] = [];
  readonly #poolStart: number;

  /** `stranded` has the functions that have turned out not to be relocatable, with the reason; it may gain some. */
  constructor(request: LayoutRequest, readonly stranded: Map<number, string>) {
    this.#request = request;
    this.#program = request.edited;
    this.#debugLimits = new DebugLimits(request.decoded.program);
    this.#mobility = this.#newMobility();
    this.#moved = new MovedCode(request.decoded, request.edited, request.patches);
    this.#poolStart = nextCodeAddress(request.edited.object);
  }

  /** Without the pins that choices put in. */
  #newMobility(): Mobility {
    const mobility = new Mobility(this.#request.decoded, this.#program);
    for (const [index, reason] of this.stranded) mobility.pin(index, reason);
    this.#debugLimits.apply(mobility);
    return mobility;
  }

  /** Undefined if more functions turn out to be stranded, so that placing must start again. */
  place(): Layout | { obstacles: Obstacle[] } | undefined {
    const { patches } = this.#request;
    const growing = patches.filter((patch) => !this.#fitsInPlace(patch));
    const relocations = this.#chooseRelocations(growing);
    const detours = growing.filter(({ block }) => !this.#moved.isRelocated(block));
    const rooms = growing.length > 0 ? [...this.#vacated(), ...findPadding(this.#request.decoded)] : [];
    const router = detours.length > 0 ? this.#planTrampolines(detours, rooms) : undefined;
    const poolEnd = router?.poolEnd ?? this.#poolStart;
    let end = poolEnd;
    const known = this.stranded.size;
    for (const relocation of relocations) {
      const failure = relocation.plan(end);
      if (failure !== undefined) this.stranded.set(this.#program.graph.functionOf[failure.block], failure.reason);
      end = relocation.end;
    }
    if (this.stranded.size > known) return undefined;
    this.#checkLimits(growing, end);
    if (this.#obstacles.length > 0) {
      return { obstacles: this.#obstacles.map((obstacle) => this.#debugLimits.explain(obstacle)) };
    }

    const padding = this.#program.target.emit.end;
    const appendedEnd = end === this.#poolStart ? end : alignUp(end, padding.alignment) + padding.bytes;
    const image = new Image(this.#program, this.#poolStart, patches);
    const placed = patches.map(({ block }) => this.#moved.isRelocated(block) ? RELOCATED : IN_PLACE);
    const jumpRegisters = router === undefined ? [] : this.#record(router.trampolines, placed);
    for (let n = 0; n < patches.length; n++) if (placed[n] === IN_PLACE) this.#writeInPlace(image, patches[n]);
    for (const trampoline of router?.trampolines ?? []) {
      writeTrampoline(image, this.#program, this.#moved, router!.windows, trampoline);
    }
    for (const relocation of relocations) relocation.write(image);
    const moves = relocations.length > 0 ? this.#moved.moves() : undefined;
    const holes = this.#wipe(image, router?.free.rooms() ?? rooms, moves);
    if (appendedEnd > end) image.seek(end).fill(appendedEnd - end);
    const imageEnd = appendedEnd > end ? appendedEnd : this.#program.object.imageEnd;
    new Corrections(this.#request.decoded, this.#program, this.#moved).write(image, imageEnd);

    const [address, size] = [this.#poolStart, appendedEnd - this.#poolStart];
    const symbols = this.#labels(poolEnd, relocations);
    const hasGrown = growing.length > 0;
    this.#moved.release();
    return {
      finish() {
        const map = image.map();
        const appended = size > 0 ? { address, bytes: image.appendedCode(size), symbols } : undefined;
        const sections = image.sections(holes);
        image.release();
        return { changes: { sections, appended, holes, moves, map: hasGrown ? map : undefined }, map };
      },
      routes: image.routes,
      placed,
      jumpRegisters,
    };
  }

  /** `end` is that of the new code. */
  #checkLimits(growing: readonly Patch[], end: number): void {
    const refuse = (patch: Patch, reason: string, advice: string): void => {
      this.#obstacles.push({ patch, code: "growth-limit", reason, advice });
    };
    const last = this.#request.patches.at(-1);
    if (growing.length > 0 && end >= ADDRESS_LIMIT) {
      refuse(growing[0], "the new code would lie more than 2 GiB into the object", "Split the object.");
    } else if (last !== undefined && addressAfter(this.#program, last.end - 1) > IN_PLACE_LIMIT) {
      refuse(last, "the site lies more than 4 GiB into the object", "Link its code at a lower address.");
    }
  }

  /** Each branch of a patch, with its address and that of its target if the patch stands in place. */
  #branchesInPlace(patch: Patch): { index: number; from: number; to: number }[] {
    const program = this.#program;
    const branches = branchesIn(program, patch);
    if (branches.length === 0) return [];
    const addresses = [program.space.addressOf(patch.origin)];
    for (let index = patch.first; index < patch.end; index++) {
      addresses.push(addresses.at(-1)! + 4 * program.wordCount(index));
    }
    return branches.map((branch) => ({
      index: branch.index,
      from: addresses[branch.index - patch.first],
      to: isInside(patch, branch) ? addresses[branch.to - patch.first] : program.addressOf(branch.to),
    }));
  }

  #fitsInPlace(patch: Patch): boolean {
    return patch.growth <= 0 && this.#branchesInPlace(patch).every(({ from, to }) => branchReaches(from, to));
  }

  #writeInPlace(image: Image, patch: Patch): void {
    const program = this.#program;
    image.seek(program.space.addressOf(patch.origin)).instructions(patch.first, patch.end);
    const { address } = image;
    if (fallsThrough(program.isa.flow[program.ids[patch.end - 1]])) image.nops(-patch.growth, address - patch.growth);
    else image.fill(-patch.growth);
    for (const { index, from, to } of this.#branchesInPlace(patch)) {
      this.#moved.aimBranch(image, index, from, to);
    }
  }

  #chooseRelocations(growing: readonly Patch[]): Relocation[] {
    const { graph } = this.#program;
    const mobility = this.#mobility;
    const { decoded, patches, mustStay } = this.#request;
    const stays = "its recipe, or that of a function that must move with it, asks for trampolines";
    const patched = new Set<number>();
    let last = NO_FUNCTION;
    for (const patch of patches) {
      const owner = graph.functionOf[patch.block];
      if (owner !== last) patched.add(last = owner);
      if (patch.choices.placement === "trampoline") mobility.pin(owner, stays);
      const pin = mobility.fixedOrigins.size > 0 ? mobility.fixedOrigins.get(patch.origin) : undefined;
      if (pin !== undefined) this.#obstacles.push(pinnedObstacle(patch, pin, false));
    }
    const wanted = new Set<number>();
    last = NO_FUNCTION;
    for (const { block } of growing) {
      if (graph.functionOf[block] !== last) wanted.add(mobility.groupOf(last = graph.functionOf[block]));
    }
    const candidates = graph.functions.filter(({ index }) => wanted.has(mobility.groupOf(index)));
    for (const { index } of candidates) if (!patched.has(index) && mustStay(index)) mobility.pin(index, stays);

    const refused = new Set<number>();
    for (const patch of growing) {
      const owner = graph.functionOf[patch.block];
      const pin = patch.choices.placement === "relocate" ? mobility.pinOf(owner) : undefined;
      if (pin !== undefined && !refused.has(owner)) this.#obstacles.push(pinnedObstacle(patch, pin, true));
      if (pin !== undefined) refused.add(owner);
    }
    const movable = candidates.filter(({ index }) => mobility.pinOf(index) === undefined);
    for (const { index } of movable) this.#moved.relocate(index, mobility.groupOf(index));
    return [...Map.groupBy(movable, ({ index }) => mobility.groupOf(index)).values()].map((group) => {
      const blocks = group.length === 1 ? group[0].blocks : group.flatMap(({ blocks }) => blocks).sort((a, b) => a - b);
      return new Relocation(decoded, this.#program, this.#moved, blocks, this.#request.mustFollow);
    });
  }

  #planTrampolines(patches: readonly Patch[], rooms: readonly Room[]): Router {
    const { decoded, lender } = this.#request;
    for (let reserveBytes = 0;; reserveBytes = Math.max(64, 4 * reserveBytes)) {
      const free = new FreeSpace();
      for (const { start, end, isStale } of rooms) free.add(start, end, isStale);
      const windows = new Windows(decoded, this.#program, this.#moved, this.#mobility, this.#request.mustFollow);
      const router = new Router(
        this.#program,
        windows,
        free,
        lender,
        this.#poolStart,
        reserveBytes,
        this.#debugLimits.pin !== undefined,
      );
      router.plan(patches);
      if (router.wantsMoreReserve && reserveBytes < 2 * RESERVE_SPACING) continue;

      const mobility = router.failures.length > 0 ? this.#newMobility() : this.#mobility;
      for (const failure of router.failures) {
        // A site that is itself fixed has been refused already.
        if (mobility.fixedOrigins.has(failure.patch.origin)) continue;
        const canMove = mobility.pinOf(this.#program.graph.functionOf[failure.patch.block]) === undefined;
        this.#obstacles.push(explainFailure(this.#program, failure, canMove));
      }
      return router;
    }
  }

  /** The old instructions of relocated functions. Whatever lies between them may be data, and stays. */
  #vacated(): Room[] {
    const { program: source } = this.#request.decoded;
    const rooms: Room[] = [];
    for (let block = 0; block < source.graph.blockCount; block++) {
      if (!this.#moved.hasRelocated(source.graph.functionOf[block])) continue;
      const start = source.addressOf(source.blockStarts[block]);
      while (source.graph.next[block] === block + 1) block++;
      rooms.push({ start, end: addressAfter(source, source.blockStarts[block + 1] - 1), isStale: true });
    }
    return rooms;
  }

  /** Fills the old code that nothing has replaced, and gives what the file can do without. */
  #wipe(image: Image, rooms: readonly Room[], moves: CodeMoves | undefined): Hole[] {
    const hasMoved = (address: number): boolean => (moves!.start(address) ?? this.#moved.start(address)) !== undefined;
    const inOldCode = rooms.filter(({ start }) => start < this.#poolStart);
    const { holes, padding } = moves !== undefined
      ? chooseHoles(this.#program.object, inOldCode, hasMoved)
      : { holes: [], padding: [] };
    for (const { start, end } of [...rooms.filter(({ isStale }) => isStale), ...padding]) {
      image.seek(start).fill(end - start);
    }
    return holes;
  }

  /** Notes how the patches in each window were placed, and gives the pairs of the far jumps. */
  #record(trampolines: readonly Trampoline[], placed: Placed[]): { block: number; pair: LentSgprs }[] {
    const { patches } = this.#request;
    const jumpRegisters: { block: number; pair: LentSgprs }[] = [];
    const seen = new Map<number, Set<Placed>>();
    for (const { first, end, block, routes } of trampolines) {
      for (let n = this.#moved.sizes.patchFrom(first, block); n < patches.length && patches[n].first < end; n++) {
        placed[n] = routes;
      }
      const inFunction = entryOf(seen, this.#program.graph.functionOf[block], () => new Set());
      if (inFunction.has(routes)) continue;
      inFunction.add(routes);
      for (const pair of routes.jumpRegisters) jumpRegisters.push({ block, pair });
    }
    return jumpRegisters;
  }

  /** So that LLVM's tools show all the new code, with or without symbols of its own. */
  #labels(poolEnd: number, relocations: readonly Relocation[]): AppendedSymbol[] {
    const { graph, object, space } = this.#program;
    const labels: AppendedSymbol[] = [];
    if (poolEnd > this.#poolStart) {
      labels.push({ name: "hotswap.trampolines", address: this.#poolStart, size: poolEnd - this.#poolStart });
    }
    const unnamed = new Set(relocations.map(({ blocks }) => space.addressOf(graph.firstWords[blocks[0]])));
    for (let n = 0; n < object.symbols.length && unnamed.size > 0; n++) unnamed.delete(object.symbols[n].address);
    for (const { blocks: [first], end } of relocations) {
      const word = graph.firstWords[first];
      const address = this.#moved.blockAddress(first);
      if (unnamed.has(space.addressOf(word))) {
        labels.push({ name: ownerName(this.#program, word), address, size: end - address });
      }
    }
    return labels;
  }
}
