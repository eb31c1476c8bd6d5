/**
 * Notices that a report keeps, and that its readers must recognise. Their words are part of its format.
 *
 * @module
 */

export const SPLIT_OFF = "Its GPU code was split off into .kpack archives: rewrite those, this file needs no change";

/** Before that, if the file says so, and followed by the name and a full stop. */
export const SPLIT_AS = "Its name in a kpack archive is ";

/** How a notice starts, before the rule's name. */
export const BREAKS_RULE = "It breaks the rule ";

/** Likewise, before the hard links that a rewrite in place did not reach. */
export const OLD_CODE_STAYS = "The old code stays under ";

/** Before the paths of a RECORD's rows that did not fit their files even before the rewrite. */
export const WAS_FALSE = "These files did not match their rows before the rewrite, so the rows stay as they are: ";

/** Whether a notice tells of trouble, and so must be shown where others are left out. */
export function isTroubleNotice(notice: string): boolean {
  return notice.startsWith(OLD_CODE_STAYS) || notice.includes(WAS_FALSE);
}
