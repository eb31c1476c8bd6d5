/**
 * What comgr's `amd_comgr_hotswap_rewrite_with_options` takes and gives.
 *
 * @module
 */

export const ComgrFlag = { EntryTrampolines: 0x1, StrictMode: 0x2 } as const;
/** Of the C structure: a `size_t`, and the flags. */
export const COMGR_OPTIONS_SIZE = 16;

export interface ComgrRequest {
  readonly input: Uint8Array | undefined;
  readonly source: string | undefined;
  readonly target: string | undefined;
  readonly options: { readonly size: number; readonly flags: number } | undefined;
}

export type ComgrResult =
  /** `log` says what was done, or why not. It is safe for a terminal. */
  & { readonly log: readonly string[] }
  & (
    | { readonly status: "SUCCESS"; readonly output: Uint8Array }
    | { readonly status: "ERROR" | "INVALID_ARGUMENT" | "OUT_OF_RESOURCES" }
  );
