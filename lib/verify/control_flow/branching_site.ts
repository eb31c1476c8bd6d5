/**
 * Reads a site whose code is not straight-line. Each branch in it must lead where the provenance says that its pass
 * meant it to, and each instruction must be reachable from the site's start.
 *
 * @module
 */

import { NO_ENCODING } from "../../isa/encodings.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import type { BranchClaim } from "../../object/provenance.ts";
import { hex } from "../../support/text.ts";
import { type BranchingSite, crossingsOf, type SiteBranch } from "../program/branching.ts";
import type { Listing } from "../program/listing.ts";
import { branchBytes } from "../program/operands.ts";
import type { Fault } from "../violation.ts";

export interface SiteInstruction {
  readonly at: number;
  readonly piece: number;
  readonly id: number;
}

export interface Objection {
  readonly fault: Fault;
  readonly at: number;
  readonly message: string;
}

/** Where the walk is, and where the old instruction there leads if it is a relative jump. */
export interface Place {
  readonly start: number;
  readonly piece: number;
  readonly source: number;
  readonly relativeTarget: number;
}

const GOES_ON: readonly number[] = [Flow.Next, Flow.ConditionalBranch, Flow.Call, Flow.IndirectCall, Flow.Trap];
const BRANCHES: readonly number[] = [Flow.Branch, Flow.ConditionalBranch];
/** What a pass may add, and what it may take the place of. */
const PLAIN: readonly number[] = [...BRANCHES, Flow.Next, Flow.End];

const objection = (
  kind: "bad-replacement" | "wrong-target" | "undecodable",
  at: number,
  message: string,
): Objection => (
  { fault: { kind }, at, message }
);

/** A site that keeps a get-pc is read only as far as that. */
export function readBranchingSite(
  listing: Listing,
  place: Place,
  claims: readonly BranchClaim[],
): { site: BranchingSite; instructions: readonly SiteInstruction[] } | Objection {
  const { isa, old, pieces } = listing;
  const { start, source, relativeTarget } = place;
  const read = decode(listing, place);
  if ("fault" in read) return read;
  const { instructions, end } = read;
  const kept = instructions.find(({ piece }) => pieces.kind(piece) === SpanKind.Copy)?.at ?? 0;
  const added = instructions.filter(({ at }) => at !== kept);
  const stray = added.find(({ id }) =>
    isa.flow[id] === Flow.Next
      ? isa.traits[id] & Trait.ReadsPc && isa.roles[id] !== Role.GetPc
      : !PLAIN.includes(isa.flow[id])
  );
  if (stray) return objection("bad-replacement", stray.at, `${isa.name(stray.id)} cannot be part of this replacement`);
  const branches = followClaims(
    listing,
    instructions,
    added.filter(({ id }) => BRANCHES.includes(isa.flow[id])),
    claims,
  );
  if ("fault" in branches) return branches;

  const id = listing.sourceId(source);
  if (id === 0) return objection("undecodable", start, "this replaces no instruction");
  const following = source + listing.sourceLength(source);
  const target = BRANCHES.includes(isa.flow[id])
    ? old.position(old.address(source) + branchBytes(old.words[source]))
    : relativeTarget;
  const successors = [GOES_ON.includes(isa.flow[id]) ? following : 0, target].filter((to) => to !== 0);
  const last = instructions.at(-1)!;
  const fallsOut = GOES_ON.includes(isa.flow[last.id]);
  const site = { start, end, last: last.at, kept, branches, fallsOut, source, following, successors };

  const isFixed = isa.roles[id] === Role.GetPc ||
    !(PLAIN.includes(isa.flow[id]) || (relativeTarget !== 0 && kept === 0));
  if (isFixed && (kept !== last.at || crossingsOf(site).length > 0)) {
    return objection("bad-replacement", start, `${isa.name(id)} must run once, after all that is added for it`);
  }
  const dead = unreachable(listing, instructions, branches);
  return dead
    ? objection("bad-replacement", dead.at, `nothing leads to this ${isa.name(dead.id)}`)
    : { site, instructions };
}

function decode(
  { pieces, encodings, table, code, isa }: Listing,
  { start, piece, source }: Place,
): { instructions: SiteInstruction[]; end: number } | Objection {
  const instructions: SiteInstruction[] = [];
  let at = start;
  for (let hasCopy = false; piece < pieces.count && pieces.start(piece) <= at;) {
    const isCopy = pieces.kind(piece) === SpanKind.Copy;
    if ((isCopy ? hasCopy : pieces.kind(piece) !== SpanKind.Added) || pieces.origin(piece, at) !== source) break;
    const encoding = encodings.find(code.words, at, pieces.end(piece));
    if (encoding === NO_ENCODING) {
      return objection("undecodable", at, `${hex(code.words[at])} does not start a whole instruction`);
    }
    instructions.push({ at, piece, id: table.ids[encoding] });
    at += table.lengths[encoding];
    hasCopy ||= isCopy;
    if (isCopy && isa.roles[table.ids[encoding]] === Role.GetPc) break;
    if (at === pieces.end(piece)) piece++;
  }
  return { instructions, end: at };
}

function followClaims(
  { code, old }: Listing,
  instructions: readonly SiteInstruction[],
  found: readonly SiteInstruction[],
  claims: readonly BranchClaim[],
): Map<number, SiteBranch> | Objection {
  if (found.length !== claims.length) {
    const message = `its passes added ${claims.length} of the branches in this site, which has ${found.length}`;
    return objection("bad-replacement", instructions[0].at, message);
  }
  const starts = new Set(instructions.map(({ at }) => at));
  const branches = new Map<number, SiteBranch>();
  for (const [n, { at }] of found.entries()) {
    const claim = claims[n];
    const address = code.address(at) + branchBytes(code.words[at]);
    const to = code.position(address);
    const source = "to" in claim ? old.position(claim.to) : 0;
    if ("to" in claim ? source === 0 || to === 0 : to !== at + 1 + claim.by || !starts.has(to)) {
      return objection("wrong-target", at, `this leads to ${hex(address)}, which is not where its label is`);
    }
    branches.set(at, { to, source });
  }
  return branches;
}

function unreachable(
  { isa }: Listing,
  instructions: readonly SiteInstruction[],
  branches: ReadonlyMap<number, SiteBranch>,
): SiteInstruction | undefined {
  const numbers = new Map(instructions.map(({ at }, n) => [at, n]));
  const reached = new Set([0]);
  for (const n of reached) {
    const { at, id } = instructions[n];
    if (GOES_ON.includes(isa.flow[id]) && n + 1 < instructions.length) reached.add(n + 1);
    if (branches.get(at)?.source === 0) reached.add(numbers.get(branches.get(at)!.to)!);
  }
  return instructions.find((_, n) => !reached.has(n));
}
