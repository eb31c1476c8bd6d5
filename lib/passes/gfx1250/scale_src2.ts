/**
 * `scale-src2`
 *
 * Trigger: a scaled WMMA whose prefix has anything but 0x100 in its unused third source, bits 58:50. The sequencer takes
 * the field for an SGPR and stalls scalar issue for three cycles.
 * Rewrite: set the field to 0x100, in place.
 * Source: comgr and rocjitsu.
 *
 * @module
 */

import { eachSite, type NamedPass } from "../pass.ts";
import { isScaled, withSpareSourceFixed } from "./_wmma.ts";

export const scaleSrc2: NamedPass = {
  name: "scale-src2",
  summary: "points the unused source of WMMA scale prefixes at v0",
  role: "erratum",
  matches: isScaled,
  mayApply: (words) => withSpareSourceFixed(words[1]) !== words[1],
  plan: eachSite((site) => ({
    kind: "edit",
    site,
    replace: [site.word(0), withSpareSourceFixed(site.word(1)), site.word(2), site.word(3)],
  })),
};
