// A person at the window, in Debian's Chromium.
//
// The test that runs a story gives it WINDOW, the printed address, and KUBECTL. With SCREENSHOTS,
// a picture of each screen goes into that folder.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import net from "node:net";
import { setTimeout } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);
const QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--lang=ru"];
/** What the physical keys give in the Russian layout. */
const RUSSIAN = { KeyF: "а", KeyS: "ы", KeyD: "в", KeyQ: "й", KeyB: "и" };

/** Whether the window is one that a node serves. */
export const isServed = process.env.WINDOW.startsWith("https:");
export const ADMINISTRATOR = ["Сисадмин", "лошадь не ест овса"];
export const RECOVERY_KEY = "ключ-восстановления.pem";

export const kubectl = (words, input) => execFileSync(process.env.KUBECTL, words.split(" "), { input, encoding: "utf8", maxBuffer: Infinity });
export const get = (what) => JSON.parse(kubectl(`get --ignore-not-found -o json ${what}`) || "null");

export async function until(what, holds) {
  for (const end = Date.now() + PATIENCE_MS; !(await holds()); await setTimeout(100)) {
    assert(Date.now() < end, `never seen: ${what}`);
  }
}

/** Passes a loopback port on to another, unless it is cut. */
export async function relay(from, to) {
  let [sockets, isCut] = [[], false];
  const server = net.createServer((near) => {
    if (isCut) return near.destroy();
    const far = net.connect(to, "127.0.0.1");
    sockets.push(near.unref().on("error", () => far.destroy()), far.unref().on("error", () => near.destroy()));
    near.pipe(far).pipe(near);
  });
  await once(server.unref().listen(from, "127.0.0.1"), "listening");
  const setCut = (wanted) => {
    isCut = wanted;
    sockets.splice(0).forEach((socket) => socket.destroy());
  };
  return { port: server.address().port, setCut };
}

/** Runs in the page. A note goes after some seconds, which a busy machine could miss. */
function recordNotes() {
  globalThis.heard = [];
  const record = ({ target, addedNodes }) => target.className === "notes" && globalThis.heard.push(...[...addedNodes].map((it) => it.textContent));
  new globalThis.MutationObserver((changes) => changes.forEach(record)).observe(globalThis.document, { childList: true, subtree: true });
}

export class Window {
  constructor(page) {
    this.page = page;
    /** The tab in front. */
    this.tab = page.locator(".panel:not([hidden])");
    this.entrance = page.locator(".entrance");
  }

  async logIn([name, password] = ADMINISTRATOR) {
    await this.entrance.getByLabel("Пользователь").fill(name);
    await this.entrance.getByLabel("Пароль").fill(password);
    await this.page.keyboard.press("Enter");
    await this.entrance.waitFor({ state: "detached" });
    await this.sees(name, this.page.locator("header"));
  }

  /** Fills in and sends a form of the entrance that takes the recovery key. */
  async enterByKey([name, password] = ADMINISTRATOR) {
    await this.entrance.getByLabel("Ключ восстановления").setInputFiles(RECOVERY_KEY);
    await this.entrance.getByLabel("Пользователь").fill(name);
    await this.entrance.getByLabel("Новый пароль").fill(password);
    await this.entrance.getByLabel("Он же ещё раз").fill(password);
    await this.page.keyboard.press("Enter");
  }

  /** A served window asks for it before it seals or opens a backup. */
  async givesKey() {
    if (!isServed) return;
    await this.field("Ключ восстановления").setInputFiles(RECOVERY_KEY);
    await this.press("Далее");
  }

  async service(name) {
    await this.page.locator("header summary", { hasText: "Сервис" }).click();
    await this.press(name, this.page);
  }

  async enter(cluster, address = process.env.WINDOW) {
    await this.page.goto(address);
    await this.row(cluster).getByRole("link", { name: "1Ж:Предприятие" }).click();
    await this.sees("Монитор руководителя");
  }

  async go(section, link) {
    await this.page.locator(".section > summary", { hasText: section }).click();
    await this.page.locator(".section[open]").getByRole("link", { name: link, exact: true }).click();
    await this.settled();
  }

  /** Waits until the tab has all that it has asked for. */
  async settled() {
    await this.tab.locator(".view, .failure:not([hidden])").first().waitFor();
    await this.tab.locator("[data-part] > p", { hasText: "подождите" }).filter({ visible: true }).first().waitFor({ state: "hidden" });
    await this.tab.locator("[inert]").waitFor({ state: "detached" });
  }

  sees(text, where = this.tab) {
    return where.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Waits for a note, or for the end of a command that has had more to say and is then closed. */
  async hears(text) {
    const verdict = this.tab.locator(".job .verdict.well", { hasText: text });
    await until(text, async () => (await this.page.evaluate("heard.splice(0).join()")).includes(text) || verdict.isVisible());
    if (await verdict.isVisible()) await this.press("Закрыть");
  }

  row(text) {
    return this.tab.locator("tr", { hasText: text }).first();
  }

  select(text) {
    return this.row(text).locator("td").nth(1).click({ position: { x: 2, y: 2 } });
  }

  field(label) {
    return this.tab.getByLabel(label).and(this.tab.locator("input, select, textarea")).filter({ visible: true }).first();
  }

  async press(name, where = this.tab) {
    await where.getByRole("button", { name, exact: true }).filter({ visible: true }).last().click();
    await this.page.locator("[inert]").waitFor({ state: "detached" });
  }

  async choose(menu, name) {
    await this.tab.locator("summary", { hasText: menu }).first().click();
    await this.press(name);
  }

  async answer(name) {
    await this.page.locator("dialog").getByRole("button", { name, exact: true }).click();
    await this.page.locator("dialog").waitFor({ state: "detached" });
  }

  /** Ctrl with a letter's key, as the Russian layout sends it. */
  async control(code, shift = false) {
    const session = await this.page.context().newCDPSession(this.page);
    for (const type of ["rawKeyDown", "keyUp"]) {
      await session.send("Input.dispatchKeyEvent", { type, code, key: RUSSIAN[code], modifiers: shift ? 10 : 2 });
    }
  }

  /** The name and the bytes of the file that `act` makes the browser save. */
  async saved(act) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), act()]);
    const path = await download.path();
    return { name: download.suggestedFilename(), buffer: await readFile(path), path };
  }

  save() {
    return this.saved(() => this.tab.getByRole("link", { name: /^Сохранить/ }).click());
  }

  /** Requires that a screen fits its width, and that axe finds nothing serious. */
  async screen(name) {
    if (await this.entrance.isHidden()) await this.settled();
    if (process.env.SCREENSHOTS) await this.page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
    const overflow = await this.page.evaluate("document.documentElement.scrollWidth - innerWidth");
    assert(overflow <= 0, `${name} is too wide by ${overflow}`);
    if (!(await this.page.evaluate("'axe' in window"))) await this.page.evaluate(axe.source);
    const { violations } = await this.page.evaluate("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`), []);
  }
}

/** Runs the steps in order, or those that STEPS names. No script may fail, and none may break the content policy. */
export async function tell(steps) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: QUIET });
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "ru-RU", ignoreHTTPSErrors: isServed });
  context.setDefaultTimeout(PATIENCE_MS);
  await context.addInitScript(recordNotes);
  const [window, faults] = [new Window(await context.newPage()), []];
  window.page.on("pageerror", (error) => faults.push(error.stack));
  window.page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  try {
    for (const step of steps.filter(({ name }) => process.env.STEPS?.split(",").includes(name) ?? true)) {
      const started = Date.now();
      await step(window);
      console.log(`${step.name}: ${Date.now() - started} ms`);
      assert.deepEqual(faults, []);
    }
  } catch (error) {
    console.log(faults.join("\n"), (await window.page.locator(".entrance, main").last().innerText({ timeout: 1000 }).catch(String)).slice(0, 2000));
    if (process.env.SCREENSHOTS) await window.page.screenshot({ path: `${process.env.SCREENSHOTS}/failure.png` });
    throw error;
  } finally {
    await browser.close();
  }
}
