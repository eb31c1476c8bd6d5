/**
 * The exit status. It only ever rises, so one input's success cannot hide another's failure.
 *
 * @module
 */

export const Exit = {
  done: 0,
  /** An object was refused, or a check failed. */
  failed: 1,
  /** Bad usage, recipe or input, or a file that cannot be read or written. */
  badInput: 2,
  bug: 3,
} as const;

export type ExitStatus = typeof Exit[keyof typeof Exit];

let worst: ExitStatus = Exit.done;

export function raiseStatus(status: ExitStatus): void {
  if (status > worst) worst = status;
}

/** The worst status so far, after which the count starts again. */
export function takeStatus(): ExitStatus {
  const status = worst;
  worst = Exit.done;
  return status;
}
