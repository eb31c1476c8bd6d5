/**
 * Writes `recipe.schema.json` from the recipe's one definition.
 *
 * @module
 */

import { recipeJsonSchema } from "../../lib/recipe/schema.ts";

Deno.writeTextFileSync("recipe.schema.json", `${JSON.stringify(recipeJsonSchema(), undefined, 2)}\n`);
