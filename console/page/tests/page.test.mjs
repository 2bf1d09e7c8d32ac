// Drives the real page in Chromium. FLUXC names the binary, and SCREENSHOTS a folder to leave pictures in.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { chromium } from "playwright-core";

const FLUXC = resolve(process.env.FLUXC ?? "../../target/release/fluxc");
const CHROMIUM = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
const MARKUP = "<img src=x onerror=document.title=1>";
const EVENTS = `CREATE TABLE events (entity TEXT, ts INTEGER, speed REAL, rpm INTEGER);
  INSERT INTO events VALUES ('van', 1, 0, 800), ('bus', 1, 42.5, 1900), ('van', 2, 30, 2400), ('bus', 2, 0, NULL), ('van', 3, 0, 750);`;

let folder, server, address, browser, page, faults;

const sql = (statements) =>
  execFileSync("sqlite3", ["-cmd", ".timeout 9000", "fleet.db", statements], { cwd: folder, encoding: "utf8" }).trim();
const panel = (own = page) => own.getByRole("tabpanel");
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const sees = (text, within = panel()) => within.getByText(text).first().waitFor();
const type = (label, text, own = page) => panel(own).getByRole("textbox", { name: label }).fill(text);
const column = (number) => panel().locator(`td:nth-child(${number})`).allTextContents();

async function shoot(name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

async function openPage() {
  const opened = await browser.newPage({ viewport: { width: 1200, height: 760 } });
  opened.on("pageerror", (error) => faults.push(error.message));
  opened.on(
    "request",
    (request) => request.url().startsWith(address) || request.url().startsWith("data:") || faults.push(request.url()),
  );
  await opened.goto(address);
  return opened;
}

beforeEach(async () => {
  [folder, faults] = [mkdtempSync(join(tmpdir(), "console-")), []];
  mkdirSync(join(folder, "data"));
  for (const name of ["BTC-USD.csv", "trades.csv"])
    copyFileSync(`../../examples/data/${name}`, join(folder, "data", name));
  execFileSync(FLUXC, ["calc", "init", "fleet.db"], { cwd: folder });
  sql(EVENTS);
  server = spawn(FLUXC, ["console", "--db", "fleet.db", "--data", "data"], { cwd: folder });
  address = String(await once(server.stdout, "data")).trim();
  browser = await chromium.launch({ executablePath: CHROMIUM });
  page = await openPage();
});

afterEach(async () => {
  await browser.close();
  server.kill();
  rmSync(folder, { recursive: true });
  assert.deepEqual(faults, []);
});

test("a field is made, previewed, computed, renamed and deleted", async () => {
  await sees("Write a query");
  await shoot("empty");
  await button("New calculated field").click();
  await page.keyboard.type("idle");
  await panel().getByLabel("Type").selectOption("bool");
  await type("Script", "while row.rpm > 0 do end");
  await sees("ErrUnbounded");
  assert.match(await panel().locator(".cm-lintRange-error").first().textContent(), /^while/);
  await shoot("error");

  await type("Script", "-- Standing, with the engine on.\nreturn row.speed == 0 and row.rpm > 0");
  await page.keyboard.press("Control+Enter");
  await sees("attempt to compare");
  assert.deepEqual(await column(5), ["true", "false", "false", "NULL", "true"]);
  assert.equal(sql("SELECT count(*) FROM x_calc_columns"), "0");
  await panel().getByRole("checkbox", { name: "rpm" }).check();
  await page.keyboard.press("Control+s");
  await sees("Saved.");
  await page.locator("nav li.column", { hasText: "idle" }).getByText("fx").waitFor();
  assert.equal(sql("SELECT col, type, trigger_cols FROM x_calc_columns"), 'idle|bool|["rpm"]');
  await sees("Nothing is computing this table. All its rows are waiting.");
  await button("Preview").click();
  await panel().getByText("attempt to compare").waitFor({ state: "hidden" });
  await shoot("field");

  await button("Show rows").click();
  await button("Compute now").click();
  await sees("No changes are waiting");
  await panel().getByRole("cell", { name: "true" }).first().waitFor();
  assert.deepEqual(await column(5), ["true", "NULL", "false", "false", "true"]);
  await shoot("rows");

  await button("Rename idle").click();
  await page.keyboard.type("rpm");
  await page.keyboard.press("Enter");
  await sees("of that name already", page.getByRole("dialog"));
  await page.getByLabel("New name").fill("parked");
  await page.keyboard.press("Enter");
  await page.getByRole("tab", { name: "events › parked" }).waitFor();

  await button("Delete parked").click();
  await shoot("delete");
  await page.keyboard.press("Escape");
  assert.equal(sql("SELECT col FROM x_calc_columns"), "parked");
  await button("Delete parked").click();
  await button("Delete", page.getByRole("dialog")).click();
  await page.locator("nav").getByText("fx", { exact: true }).waitFor({ state: "hidden" });
  assert.equal(sql("SELECT count(*) FROM x_calc_columns; SELECT sum(parked) FROM events"), "0\n2");
});

test("a query is checked, run, drawn and cancelled", async () => {
  await type("Query", 'let bars = series("BTC-USD")\nbars.close + bars.volume');
  await sees("ErrDim");
  await panel().locator(".cm-lintRange-error").first().waitFor();
  await type("Query", 'read("trades.csv")\n  .groupBy(symbol, maxGroups: 10)\n  .agg({ shares: sum(size) })');
  await sees("Table<{ symbol: str, shares: int }>[10]");
  await sees(/Needs at most [\d.]+ .iB of 1 GiB/);
  await button("Run").click();
  await sees("CEDR");
  await shoot("table");
  await button("Chart").click();
  await panel().getByRole("img").waitFor();

  await page.emulateMedia({ colorScheme: "dark" });
  await type(
    "Query",
    '// The price, with its average.\nviz.line(series("BTC-USD").select({ time, close, average: ema(close, 50) }))',
  );
  await page.keyboard.press("Control+Enter");
  await sees("1,000 rows");
  const chart = panel().getByRole("img");
  assert.ok((await chart.evaluate((image) => image.decode().then(() => image.naturalWidth))) > 0);
  assert.match(decodeURIComponent(await chart.getAttribute("src")), /average/);
  await shoot("chart");

  await type("Query", "sum(sin(table({ i: range(1000000000000) }).i))");
  await button("Run").click();
  await sees("Running…");
  await button("Cancel").click();
  await sees("Cancelled");
  await type("Query", "6 * 7");
  await button("Run").click();
  await panel().getByRole("cell", { name: "42" }).waitFor();
});

test("two editors of one field are told of each other", async () => {
  sql("INSERT INTO x_calc_columns (target_table, col, script, type) VALUES ('events', 'twice', 'return 1', 'int')");
  const other = await openPage();
  for (const [own, script] of [
    [page, "return 2"],
    [other, "return 3"],
  ]) {
    await button("Edit twice", own).click();
    await type("Script", script, own);
  }
  await button("Save", other).click();
  await sees("Saved.", panel(other));
  await button("Save").click();
  await sees("return 3", panel().getByRole("alert"));
  assert.equal(sql("SELECT script FROM x_calc_columns"), "return 3");
  await shoot("conflict");
  await button("Replace it with mine").click();
  await sees("return 2", panel(other).getByRole("textbox", { name: "Script" }));
});

test("the status follows a watching run, and a console that has gone", async () => {
  sql("INSERT INTO x_calc_columns (target_table, col, script, type) VALUES ('events', 'one', 'return 1', 'int')");
  await button("Show rows").click();
  const watcher = spawn(FLUXC, ["calc", "run", "fleet.db", "--watch"], { cwd: folder });
  await sees("--watch is computing this table. No changes").finally(() => watcher.kill("SIGKILL"));
  await once(watcher, "exit");
  sql("INSERT INTO events (entity, ts) VALUES ('cab', 9)");
  await sees("Nothing is computing this table. Waiting: 1 change.");
  server.kill();
  await sees("The console does not answer", page.getByRole("alert"));
});

test("markup in names, cells and errors stays text", async () => {
  sql(
    `DROP TABLE events; CREATE TABLE "${MARKUP}" ("${MARKUP}c" TEXT); INSERT INTO "${MARKUP}" VALUES ('${MARKUP}cell')`,
  );
  writeFileSync(join(folder, "data", `${MARKUP}.csv`), `${MARKUP}h,n\n${MARKUP}a,1\n${MARKUP}b,2\n`);
  await button(`${MARKUP}.csv`).click();
  await button("Run").click();
  await sees(`${MARKUP}b`);
  await button("Chart").click();
  assert.match(decodeURIComponent(await panel().getByRole("img").getAttribute("src")), /&lt;img/);
  await type("Query", `\`${MARKUP}\``);
  await sees(MARKUP, panel().locator(".problems"));
  await panel().locator(".cm-lintRange-error").first().hover();
  await sees(MARKUP, page.locator(".cm-tooltip"));

  await button("New calculated field").click();
  await type("Name", `${MARKUP}f`);
  await panel().getByLabel("Type").selectOption("string");
  await type("Script", `return row["${MARKUP}c"] .. "!"`);
  await button("Preview").click();
  await sees(`${MARKUP}cell!`);
  await button("Save").click();
  await button(`Delete ${MARKUP}f`).click();
  await sees(`Delete ${MARKUP}f?`, page.getByRole("dialog"));
  assert.deepEqual([await page.locator("img[src=x]").count(), await page.title()], [0, "Flux console"]);
});
