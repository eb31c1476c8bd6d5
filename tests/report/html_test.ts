import assert from "node:assert/strict";
import {
  assertExit,
  inFolderWith,
  putFiles,
  testIn,
  toolTest,
  UNDECODABLE,
  withErrata,
} from "../scripts/batch_support.ts";
import { hotswap, spawn } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const NAME = `"'></title></svg><img/src=x><script>document.title=1</script>&amp;`;
const FILES = {
  "in/<b>bad.co": UNDECODABLE,
  "in/plain.co": withErrata(0, "plain"),
  "in/tensor.co": buildProgram(`.kernel ${NAME.replace(";", "")} sgprs=48
    tensor_load_to_lds s[4:7], s[8:15]
    s_mov_b32 s0, s8
    s_endpgm`),
};

async function pageFor(at, ...args) {
  assertExit(await hotswap("rewrite", `${at}/in`, "--dry-run", "--report", `${at}/r.json`), 1);
  return assertExit(await hotswap("report", "html", `${at}/r.json`, ...args), 0).stdout;
}

testIn("no text in a report becomes markup", FILES, async (at) => {
  const tags = (page) => page.match(/<[^>]*>/g);
  const page = await pageFor(at);
  const fixed = ["format", "status", "registers"];
  const text = Deno.readTextFileSync(`${at}/r.json`);
  const markedWith = async (mark) => {
    const marking = (key, value) => typeof value === "string" && !fixed.includes(key) ? value + mark : value;
    putFiles(at, { "marked.json": JSON.stringify(JSON.parse(text), marking) });
    return assertExit(await hotswap("report", "html", `${at}/marked.json`), 0).stdout;
  };
  assert.deepEqual(tags(await markedWith(NAME)), tags(await markedWith("plain")));
  assert.doesNotMatch(tags(page).join(), /<script|<img|src=|href=/);
});

testIn("--kernel and --max-kernels choose the charts, and a borrower comes first", FILES, async (at) => {
  const drawn = async (...args) =>
    Array.from((await pageFor(at, ...args)).matchAll(/<h3>(.{5})/g), (match) => match[1]);
  assert.deepEqual(await drawn(), ["plain", "&#34;"]);
  assert.deepEqual(await drawn("--kernel", "pl*"), ["plain"]);
  assert.deepEqual(await drawn("--max-kernels", "1"), ["&#34;"]);
});

toolTest(
  "chromium",
  "Chromium finds totals, causes, charts and names in the page",
  inFolderWith(FILES, async (at) => {
    putFiles(at, { "page.html": await pageFor(at) });
    const flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"];
    const browser = await spawn(["chromium", ...flags, `--user-data-dir=${at}/profile`, `file://${at}/page.html`]);
    const dom = assertExit(browser, 0).stdout;
    assert.match(dom, /<title>hotswap report<\/title>/);
    assert.match(
      dom,
      /<h1>Would NOT be fit to deploy on A0<.*1 object refused.*Cost, over 2.*>2<\/b>objects rewritten.*>1<\/b>object refused.*Refusals by cause.*undecodable-word.*bad\.co: odd at 0x1404/s,
    );
    assert.ok(dom.includes(`<h3>"'&gt;&lt;/title&gt;&lt;/svg&gt;&lt;img/src=x&gt;&lt;script&gt;`));
    assert.doesNotMatch(dom, /<script|<img/);
    assert.equal(dom.match(/<path class="pressure"/g).length, 2);
    assert.match(dom, /<circle class="loan"[^>]*><title>0x\w+: s\d+ \(watermark, scratch\)/);
  }),
);
