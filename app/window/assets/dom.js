// Finding and making elements, and what the browser remembers.

/**
 * @param {ParentNode} root
 * @param {string} selector
 */
export const one = (root, selector) => /** @type {HTMLElement | null} */ (root.querySelector(selector));

/**
 * @param {ParentNode} root
 * @param {string} selector
 */
export const all = (root, selector) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * An input, a list or a text area.
 * @param {ParentNode} root
 * @param {string} selector
 */
export const control = (root, selector) => /** @type {HTMLInputElement | null} */ (root.querySelector(selector));

/**
 * The event's target, or what holds it.
 * @param {Event} event
 * @param {string} selector
 */
export function within(event, selector) {
  const found = event.target instanceof Element ? event.target.closest(selector) : null;
  return /** @type {HTMLElement | null} */ (found);
}

/**
 * Strings among the children stay text.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

/** @param {string} html From the server's templates. */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** @param {unknown} error */
export function causeOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {Blob} content
 * @param {string} name
 */
export function saveFile(content, name) {
  const address = URL.createObjectURL(content);
  make("a", { href: address, download: name }).click();
  URL.revokeObjectURL(address);
}

/** The cluster that this page is of; empty in the launch window, and in a window that a cluster serves. */
export const cluster = new URLSearchParams(location.search).getAll("at").at(-1) ?? "";

/** What is remembered is a cluster's or, where people log in, a person's. */
const scope = localStorage.getItem("account") ?? cluster;

/**
 * @template T
 * @param {string} name
 * @param {T} otherwise
 * @returns {T}
 */
export const recall = (name, otherwise, storage = localStorage) =>
  JSON.parse(storage.getItem(`${name} ${scope}`) ?? "null") ?? otherwise;

/**
 * Null forgets.
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value, storage = localStorage) {
  const key = `${name} ${scope}`;
  if (value === null) storage.removeItem(key);
  else storage.setItem(key, JSON.stringify(value));
}
