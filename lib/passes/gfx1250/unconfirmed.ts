/**
 * `unconfirmed`
 *
 * Trigger: instructions that have been reported to misbehave on A0, where no AMD tool has shipped a fix.
 * Rewrite: none; a warning.
 * Source: proposals for comgr and rocjitsu that were not merged.
 *
 * @module
 */

import { eachSite, type NamedPass } from "../pass.ts";

const DOUBTS: Readonly<Record<string, string>> = {
  s_monitor_sleep: "its unbounded form may need a guard on A0",
  s_get_barrier_state: "on A0 its result may lack a count for some barriers",
  s_sethalt: "on A0 a halt may separate a WMMA from its scale prefix",
};

export const unconfirmed: NamedPass = {
  name: "unconfirmed",
  summary: "warns of instructions that are suspected, but not known, to misbehave on A0",
  role: "warning",
  matches: (opcode) => Object.hasOwn(DOUBTS, opcode.name),
  plan: eachSite((site) => ({ kind: "warning", site, message: DOUBTS[site.name] })),
};
