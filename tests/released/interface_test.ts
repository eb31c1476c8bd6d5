import assert from "node:assert/strict";
import released from "../../fixtures/released/0.1/interface.json" with { type: "json" };
import * as api from "../../mod.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";

const missing = (promised, present) => promised.filter((name) => !present.includes(name));

Deno.test("mod.ts exports every value and type that release 0.1 did", () => {
  assert.deepEqual(missing(released.values, Object.keys(api)), []);
  // Types leave nothing at run time, so they are read from the documentation.
  const { stdout } = new Deno.Command(Deno.execPath(), { args: ["doc", "--json", repositoryPath("mod.ts")] })
    .outputSync();
  const [{ symbols }] = Object.values(JSON.parse(new TextDecoder().decode(stdout)).nodes);
  const types = symbols.filter(({ declarations }) => declarations[0].declarationKind === "export").map(({ name }) =>
    name
  );
  assert.deepEqual(missing(released.types, types), []);
});

for (const [command, flags] of Object.entries(released.commands)) {
  Deno.test(`hotswap ${command} has every flag that it had in release 0.1`, async () => {
    const { stdout } = await hotswap(...command.split(" "), "--help");
    // An unknown command gets its parent's help.
    assert.ok(stdout.startsWith(`Usage: hotswap ${command} `), stdout);
    const listed = stdout.match(/^ {2}(-\w, )?--[\w-]+/gm).flatMap((row) => row.trim().split(", "));
    assert.deepEqual(missing(flags.match(/\S+/g) ?? [], listed), []);
  });
}
