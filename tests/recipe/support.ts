import { dirname } from "node:path";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { InputError } from "../../lib/support/errors.ts";
import { loadPlans } from "../../lib/toolkit/plans.ts";
import { listing } from "../support/cases.ts";
import { inTemporaryFolder } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

/** Writes files, by relative path, to a folder that lasts as long as `use`. */
export function withFiles(files, use) {
  return inTemporaryFolder((folder) => {
    for (const [name, content] of Object.entries(files)) {
      Deno.mkdirSync(dirname(`${folder}/${name}`), { recursive: true });
      Deno.writeFileSync(
        `${folder}/${name}`,
        typeof content === "string" ? new TextEncoder().encode(content) : content,
      );
    }
    return use(folder);
  });
}

/** `recipe` is the text of `r.yaml`, or several files of which the first is the recipe. */
export function plansOf(recipe, options = {}) {
  const files = typeof recipe === "string" ? { "r.yaml": recipe } : recipe;
  return withFiles(files, async (folder) => {
    try {
      return await loadPlans({ ...options, recipe: `${folder}/${Object.keys(files)[0]}` });
    } catch (error) {
      if (error instanceof InputError) error.message = error.message.replaceAll(`${folder}/`, "");
      throw error;
    }
  });
}

export async function mistakeIn(recipe, options = {}) {
  try {
    await plansOf(recipe, options);
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
  throw new Error("The recipe was accepted");
}

export async function rewriteWith(recipe, program, options = {}, origin = { path: "k.co" }) {
  const plans = await plansOf(recipe, options);
  const source = typeof program === "string" ? buildProgram(program) : program;
  const result = await rewriteObject(source, plans.planFor(origin));
  return { ...result, plans, source };
}

/** A recipe that runs only the pass `p`, whose definition is given as data. */
export function onePass(definition, others = {}) {
  return JSON.stringify({ version: 1, passes: "p", define: { p: definition }, ...others });
}

/** What `p` makes of a kernel's lines, without the last `s_endpgm`; or its refusals. */
export async function edited(definition, lines, head = ".kernel k") {
  const { bytes, refusals } = await rewriteWith(onePass(definition), [head, ...lines, "s_endpgm"].join("\n"));
  if (bytes === undefined) return refusals.map(({ code, reason }) => `${code}: ${reason}`).join("\n");
  return listing(bytes).split("\n").map((line) => line.trim()).filter((line) => !line.endsWith(":")).slice(0, -1);
}
