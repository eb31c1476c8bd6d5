/**
 * Follows layout's own code, which may only jump and take time.
 *
 * @module
 */

import { VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { hex } from "../../support/text.ts";
import { readSum, type Sum } from "../addresses/sums.ts";
import { Fact } from "../program/encodings.ts";
import { Mark } from "../program/listing.ts";
import { branchBytes, scalarResult, scalarSource } from "../program/operands.ts";
import { Drain } from "../program/rules.ts";
import type { Cursor } from "./cursor.ts";

/** Follows a route to the first instruction that is not part of one. */
export function followRoute(cursor: Cursor): boolean {
  const trail: number[] = [];
  const goesOn = follow(cursor, trail);
  for (const at of trail) cursor.listing.marks[at] |= Mark.Resolved;
  return goesOn;
}

function follow(cursor: Cursor, trail: number[]): boolean {
  const { pieces, code, marks, isa, jumps } = cursor.listing;
  while (pieces.kind(cursor.piece) === SpanKind.Route && !(marks[cursor.at] & Mark.Resolved)) {
    const at = cursor.at;
    if (cursor.listing.has(at)) {
      return cursor.fail({ kind: "bad-route" }, at, "this route goes round, or into a far jump");
    }
    const id = cursor.list(Mark.Route);
    if (id === 0) return false;
    trail.push(at);
    let target: number | undefined;
    if (isa.flow[id] === Flow.Branch) target = code.address(at) + branchBytes(code.words[at]);
    else if (isa.roles[id] === Role.GetPc) {
      if ((target = farJump(cursor, at)) === undefined) return false;
    } else if (!(cursor.listing.facts(at) & Fact.OnlyTakesTime)) {
      return cursor.fail({ kind: "bad-route" }, at, `a route holds ${isa.name(id)}`);
    }
    if (target !== undefined) {
      if ((cursor.at = code.position(target)) === 0) {
        return cursor.fail({ kind: "wrong-target" }, at, `this leads to ${hex(target)}, where there is no code`);
      }
      jumps.add(cursor.from, cursor.at);
      cursor.land(cursor.at);
      cursor.piece = pieces.find(cursor.at);
    } else if (cursor.at === pieces.end(cursor.piece) && !pieces.startsAt(++cursor.piece, cursor.at)) {
      return cursor.fail({ kind: "wrong-target" }, at, "execution runs off the end of the code");
    }
    if (!cursor.isDue()) return false;
  }
  return pieces.kind(cursor.piece) !== SpanKind.Route;
}

/** The target of the get-pc, sum and set-pc that start at `start`. */
function farJump(cursor: Cursor, start: number): number | undefined {
  const { code, isa, farJumps, encodings, pieces } = cursor.listing;
  const pair = scalarResult(isa, code.words[start]);
  const end = pieces.end(cursor.piece);
  const sum = readSum(encodings, code.words, cursor.at, end, pair);
  const isWhole = sum !== undefined && listRoute(cursor, sum.end) && sum.end < end && !cursor.listing.has(sum.end) &&
    isa.flow[cursor.list(Mark.Route)] === Flow.IndirectJump && scalarSource(isa, code.words[sum.end], 0) === pair;
  if (!isWhole || pair % 2 !== 0 || (pair >= isa.registers.sgprCount && pair !== VCC_LO)) {
    cursor.fail({ kind: "bad-route" }, start, "a far jump is not a get-pc, an add and a set-pc of one aligned pair");
    return undefined;
  }
  requireWaits(cursor, sum, start);
  farJumps.add(start, sum.end, sum.carry);
  return code.address(start) + 4 + sum.amount;
}

export function requireWaits(cursor: Cursor, { hasWaits }: Sum, getPc: number): void {
  if (hasWaits) return;
  const wait = cursor.listing.rules.waitNames[Drain.ScalarResults];
  cursor.fail({ kind: "bad-route" }, getPc, `the sum after this get-pc needs a ${wait} on each side`);
}

/** Records a route's instructions up to `end`. False if another path has entered them. */
export function listRoute(cursor: Cursor, end: number): boolean {
  while (cursor.at < end) if (cursor.listing.has(cursor.at) || cursor.list(Mark.Route) === 0) return false;
  return true;
}
