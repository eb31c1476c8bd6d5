/**
 * Where an object is.
 *
 * @module
 */

export interface Place {
  readonly path: string;
  /** Its path inside a container. */
  readonly member?: string;
}

/** `libfoo.so(0/hipv4-amdgcn-amd-amdhsa--gfx1250)`, not yet escaped. */
export function placeName({ path, member }: Place): string {
  return member === undefined ? path : `${path}(${member})`;
}
