/**
 * The load hook's C source as text, so that the single binary carries it, and how to compile it.
 *
 * @module
 */

import apiTableHeader from "./api_table.h" with { type: "text" };
import buffers from "./buffers.c" with { type: "text" };
import child from "./child.c" with { type: "text" };
import hook from "./hook.c" with { type: "text" };
import hookHeader from "./hook.h" with { type: "text" };
import rewrites from "./rewrites.c" with { type: "text" };

/** By file name. */
export const HOOK_SOURCES: Readonly<Record<string, string>> = {
  "api_table.h": apiTableHeader,
  "buffers.c": buffers,
  "child.c": child,
  "hook.c": hook,
  "hook.h": hookHeader,
  "rewrites.c": rewrites,
};

/** What the library prints when it is loaded with `HOTSWAP_HOOK_PROBE=1`. */
export const HOOK_PROBE_ANSWER = "hotswap hook 4\n";

/** For a C compiler in a folder that holds the sources. */
export const HOOK_COMPILER_ARGUMENTS: readonly string[] = [
  "-std=gnu11",
  "-O2",
  "-shared",
  "-fPIC",
  "-pthread",
  "-fvisibility=hidden",
  "-Wl,-z,nodelete",
  ...Object.keys(HOOK_SOURCES).filter((name) => name.endsWith(".c")),
];
