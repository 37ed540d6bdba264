// The open windows. Each keeps its page while another is in front, so nothing that was typed is lost.

import { all, causeOf, make, one, parse, recall, remember } from "./dom.js";
import { keep, note } from "./frame.js";
import { standing } from "./grid.js";
import { follow, post } from "./server.js";

const JOB_POLL_MS = 500;
const RETRY_MS = 5000;

/** @type {Tab[]} The one in front is last. */
const tabs = [];
let following = new AbortController();

/** @type {WeakMap<Element, string>} What the server last gave for a live region or a part. */
const served = new WeakMap();
/** @type {WeakMap<Element, boolean>} The parts that are being fetched, and whether to fetch them again. */
const fetching = new WeakMap();

const frame = () => one(document, ".frame")?.dataset ?? {};

/** @param {string} address */
const isCommand = (address) => address.startsWith("/do/");

export const front = () => tabs.at(-1);

/** @param {Element} element */
export const tabOf = (element) => tabs.find((tab) => tab.panel.contains(element) || tab.label.contains(element));

export const hasUnsaved = () => tabs.some((tab) => tab.isDirty);

/** @param {HTMLElement} part */
async function loadPart(part) {
  if (fetching.has(part)) return void fetching.set(part, true);
  do {
    fetching.set(part, false);
    const refusal = (/** @type {unknown} */ error) => make("p", { class: "warning" }, causeOf(error)).outerHTML;
    const html = await post(part.dataset.part ?? "").catch(refusal);
    if (served.get(part) !== html) {
      served.set(part, html);
      const restore = standing(part);
      part.replaceChildren(parse(html));
      restore(part);
    }
  } while (fetching.get(part));
  fetching.delete(part);
}

/**
 * Fetches the parts that are in sight.
 * @param {ParentNode} root
 */
export const loadParts = (root) => all(root, "[data-part]").filter((it) => it.checkVisibility()).forEach(loadPart);

function followFront() {
  following.abort();
  following = new AbortController();
  const [tab, banner] = [front(), one(document, ".offline")];
  if (document.hidden || !tab || !banner) return;
  const show = (/** @type {string} */ cause) => Object.assign(banner, { textContent: cause, hidden: !cause });
  follow(tab.view?.dataset.changes ?? frame().changes ?? "", following.signal, () => tab.keepUp(), show);
}

function rememberTabs() {
  const open = all(document, ".tabs > *").flatMap((label) => tabOf(label) ?? []);
  const lasting = open.filter((tab) => !isCommand(tab.address));
  remember("tabs", lasting.map((tab) => [tab.address, tab.title]), sessionStorage);
}

export class Tab {
  panel = make("div", { class: "panel", hidden: "" });
  caption = make("button", { type: "button", "data-act": "activate" });
  label = make("div", {}, this.caption, make("button", { type: "button", class: "icon", "data-act": "close", "aria-label": "Закрыть вкладку" }, "×"));
  isDirty = false;
  /** Whether it has seen its command before the end. */
  followsJob = false;
  /** @type {AbortController | undefined} */
  request;
  isStale = false;
  timer = 0;

  /**
   * @param {string} address
   * @param {string} title
   * @param {URLSearchParams} [body] Of the first request.
   */
  constructor(address, title, body) {
    this.openedAs = this.address = address;
    this.title = title;
    this.body = body;
    this.followsJob = isCommand(address);
    tabs.unshift(this);
    one(document, ".tabs")?.append(this.label);
    one(document, ".views")?.append(this.panel);
    this.setDirty(false);
  }

  get view() {
    return /** @type {HTMLFormElement | null} */ (one(this.panel, ".view"));
  }

  /** What its form would send. */
  fields() {
    const entries = [...new FormData(this.view ?? undefined)];
    return new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
  }

  /** @param {boolean} isDirty */
  setDirty(isDirty) {
    this.isDirty = isDirty;
    this.caption.textContent = this.caption.title = this.title + (isDirty ? " *" : "");
    if (front() === this && !this.panel.hidden) document.title = `${this.caption.textContent} / 1Ж:Предприятие`;
  }

  /** @param {unknown} error Empty takes the last one away. */
  fail(error) {
    const line = one(this.panel, ".failure");
    if (line) Object.assign(line, { textContent: causeOf(error), hidden: !error });
  }

  activate(isFromHistory = false) {
    tabs.push(...tabs.splice(tabs.indexOf(this), 1));
    for (const tab of tabs) {
      tab.panel.hidden = tab !== this;
      tab.caption.ariaCurrent = tab === this ? "page" : null;
    }
    this.label.scrollIntoView({ block: "nearest" });
    const isHere = location.pathname + location.search === this.address;
    if (!isFromHistory && !isHere) history.pushState(null, "", isCommand(this.address) ? location.href : this.address);
    this.setDirty(this.isDirty);
    followFront();
    this.keepUp();
  }

  /** Brings it up to date unasked. A query runs only when a person says so. */
  keepUp() {
    if (this.request) this.isStale = true;
    else if (!this.view) this.load();
    else if (!one(this.panel, ".console")) this.refresh();
  }

  /**
   * Makes a request in place of any that is under way, and gives its answer to `take`.
   * @param {URLSearchParams | undefined} body
   * @param {(html: string) => void} take
   */
  async fetch(body, take, address = this.address) {
    this.request?.abort();
    clearTimeout(this.timer);
    const request = (this.request = new AbortController());
    this.panel.ariaBusy = "true";
    let pause = 0;
    try {
      const html = await post(address, body, request.signal);
      if (request.signal.aborted) return;
      this.fail("");
      take(html);
    } catch (error) {
      if (request.signal.aborted) return;
      this.fail(error);
      pause = isCommand(address) ? 0 : RETRY_MS;
    }
    [this.request, this.panel.ariaBusy] = [undefined, null];
    this.schedule(pause);
  }

  /** @param {number} pause Until a retry; 0 if none is due. */
  schedule(pause) {
    const isWorking = one(this.panel, "[data-step=working]") !== null;
    const every = this.isStale ? 1 : pause || (isWorking ? JOB_POLL_MS : Number(this.view?.dataset.every ?? 0));
    const isDue = () => isWorking || (front() === this && !document.hidden);
    this.isStale = false;
    clearTimeout(this.timer);
    if (every && tabs.includes(this)) this.timer = setTimeout(() => isDue() && this.keepUp(), every);
  }

  /** Fetches the whole page anew. */
  load() {
    if (!this.view && !this.panel.firstChild) {
      const failure = make("p", { class: "failure", role: "alert", hidden: "" });
      this.panel.append(make("div", { class: "loading" }, failure, make("p", { class: "quiet" }, "Пожалуйста, подождите…")));
    } else if (isCommand(this.address)) {
      return Promise.resolve();
    }
    return this.fetch(this.body, (html) => this.show(html));
  }

  /** @param {string} html A whole page. */
  show(html) {
    this.panel.replaceChildren(parse(html));
    this.body = undefined;
    all(this.panel, "[data-live]").forEach((region) => served.set(region, region.outerHTML));
    this.isDirty = false;
    this.adopt(this.view?.dataset ?? {});
    if (!one(this.panel, ".job")) keep("history", this.title, this.address);
    if (front() === this) {
      followFront();
      this.focus();
    }
    this.panel.dispatchEvent(new Event("shown", { bubbles: true }));
    loadParts(this.panel);
    this.followJob();
  }

  focus() {
    const first = ".fields input:not([readonly], [type=hidden]), .fields select, textarea, .list .scroller";
    all(this.panel, first).find((it) => it.checkVisibility())?.focus({ preventScroll: true });
  }

  /** @param {DOMStringMap} page */
  adopt({ title = this.title, address = this.address }) {
    [this.title, this.address] = [title, address];
    this.setDirty(this.isDirty);
    if (front() === this) {
      history.replaceState(null, "", address);
      this.label.scrollIntoView({ block: "nearest" });
    }
    rememberTabs();
  }

  /** Replaces the live regions that have changed, and fetches the parts. */
  refresh() {
    loadParts(this.panel);
    if (!one(this.panel, "[data-live]:not(h1)")) return void this.schedule(0);
    return this.fetch(this.fields(), (html) => {
      const [page, step] = [parse(html), one(this.panel, ".job")?.dataset.step];
      for (const fresh of all(page, "[data-live]")) {
        const old = one(this.panel, `[data-live="${fresh.dataset.live}"]`);
        if (!old || served.get(old) === fresh.outerHTML) continue;
        served.set(fresh, fresh.outerHTML);
        const restore = standing(old);
        old.replaceWith(fresh);
        restore(fresh);
      }
      const [own, fresh] = [this.view?.dataset ?? {}, one(page, ".view")?.dataset ?? {}];
      this.adopt(fresh);
      if (own.changes !== fresh.changes) {
        own.changes = fresh.changes;
        followFront();
      }
      this.panel.dispatchEvent(new Event("refreshed", { bubbles: true }));
      if (step !== one(this.panel, ".job")?.dataset.step) this.followJob();
    });
  }

  /** A command that has little to say at its end says it in a note, and closes. */
  followJob() {
    const job = one(this.panel, ".job");
    if (!job) return;
    const { step, brief } = job.dataset;
    const said = one(job, ".verdict h2")?.textContent ?? "Нужен ваш ответ";
    this.followsJob ||= step === "working" || step === "asking";
    if (step === "working" || !this.followsJob) return;
    if (brief !== undefined) {
      note(said);
      this.close();
    } else if (front() === this) {
      this.focus();
    } else {
      note(`${this.title}. ${said}`);
    }
  }

  close() {
    if (!tabs.includes(this)) return;
    const wasInFront = front() === this;
    this.request?.abort();
    clearTimeout(this.timer);
    tabs.splice(tabs.indexOf(this), 1);
    this.panel.remove();
    this.label.remove();
    rememberTabs();
    if (!tabs.length) open(frame().home ?? "/");
    else if (wasInFront) front()?.activate();
    else front()?.keepUp();
    if (wasInFront) front()?.focus();
  }
}

/**
 * Brings a view to the front, or starts a command.
 * @param {string} address
 * @param {{body?: URLSearchParams, title?: string, isFromHistory?: boolean}} [how] The title stands until the page has its own.
 */
export function open(address, { body, title = "…", isFromHistory = false } = {}) {
  const isOpen = (/** @type {Tab} */ tab) => !body && !isCommand(address) && [tab.address, tab.openedAs].includes(address);
  (tabs.find(isOpen) ?? new Tab(address, title, body)).activate(isFromHistory);
}

/** Opens what was open before a reload, and then what the browser's address names. */
export function start() {
  const startPage = frame().home ?? "/";
  const here = () => (location.pathname + location.search).replace(/^\/$/, startPage);
  const home = /** @type {[string, string][]} */ ([[startPage, "Начальная страница"]]);
  recall("tabs", home, sessionStorage).forEach(([address, title]) => new Tab(address, title));
  open(here(), { isFromHistory: true });
  addEventListener("popstate", () => open(here(), { isFromHistory: true }));
  document.addEventListener("visibilitychange", () => {
    followFront();
    if (!document.hidden) front()?.keepUp();
  });
}
