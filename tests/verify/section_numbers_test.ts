/** A rewrite renumbers sections, so the verifier compares what each number names. */

import assert from "node:assert/strict";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { parseElf } from "../object/loader_model.ts";
import { grown } from "../support/holes.ts";
import { assembleProgram } from "../support/program.ts";

const { bytes: SOURCE } = assembleProgram(".data 8\n.kernel k\nv_xor_b32 v1, 1, v1\ns_endpgm\n.object v 4\n.words 5");
const REWRITTEN = await grown(SOURCE, "v_xor_b32");

/** What the verifier says once each of the fields that `fieldsOf` gives names the section `name`. */
function naming(name, fieldsOf) {
  const bytes = REWRITTEN.slice();
  const file = parseElf(bytes);
  for (const at of fieldsOf(file)) file.view.setUint16(at, file.sections.indexOf(file.section(name)), true);
  return verifyRewrite(SOURCE, bytes).violations.map(describeViolation).join("\n");
}

Deno.test("a section must link to the section that it did", () => {
  const link = ({ section }) => [section(".hash").at + 40];
  assert.equal(naming(".dynsym", link), "");
  assert.match(naming(".dynstr", link), /section ".hash" links to another section/);
});

Deno.test("a variable must name the section that it did", () => {
  const homes = ({ sections, symbolsOf }) =>
    sections.filter(({ name }) => name === ".symtab" || name === ".dynsym").flatMap(symbolsOf)
      .filter(({ name }) => name === "v").map(({ at }) => at + 6);
  assert.equal(naming(".text", homes), "");
  for (const name of [".rodata", ".text.hotswap"]) {
    assert.match(naming(name, homes), /symbol "v" names another section than it did/);
  }
});
