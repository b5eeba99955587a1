// Runs in each page before its own scripts. It watches the page's timers, changes and images, and
// serialises the document. Python calls the functions that the last lines name.
(() => {
  const now = performance.now.bind(performance);
  const { Promise, addEventListener } = window; // before the page can replace them
  const postTask = scheduler.postTask.bind(scheduler);
  const nextFrame = requestAnimationFrame.bind(window);
  const after = setTimeout.bind(window);
  const timers = new Map(); // the ID of each pending timer: when it is next due
  const shadowRoots = new WeakMap(); // by host element, since a closed root cannot be reached
  let hasChanged = true;

  const changes = new MutationObserver(() => (hasChanged = true));
  const watch = (root) =>
    changes.observe(root, { subtree: true, childList: true, characterData: true });
  watch(document);

  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    shadowRoots.set(this, root);
    watch(root);
    return root;
  };

  for (const name of ["setTimeout", "setInterval"]) {
    const set = window[name];
    window[name] = (handler, delay, ...values) => {
      const schedule = () => timers.set(id, now() + (Number(delay) || 0));
      const run = () => {
        name === "setInterval" ? schedule() : timers.delete(id);
        typeof handler === "function" ? handler.apply(window, values) : (0, eval)(`${handler}`);
      };
      const id = set(run, delay);
      schedule();
      return id;
    };
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    const clear = window[name];
    window[name] = (id) => {
      timers.delete(id);
      clear(id);
    };
  }

  // The crawler ends an event stream early. The page must not take that for a lost connection.
  window.EventSource = class extends EventSource {
    constructor(...values) {
      super(...values);
      this.addEventListener("error", (event) => {
        if (this.readyState === this.CONNECTING) event.stopImmediatePropagation();
      });
    }
  };

  const awaitedImages = new Set(); // those whose `load` or `error` a script listens for
  let awaitsAllImages = false;
  EventTarget.prototype.addEventListener = function (type, listener, options) {
    if (type === "load" || type === "error") {
      if (this instanceof HTMLImageElement) awaitedImages.add(this);
      else if (options === true || options?.capture) awaitsAllImages = true;
    }
    return addEventListener.call(this, type, listener, options);
  };
  for (const name of ["onload", "onerror"]) {
    const { get, set } = Object.getOwnPropertyDescriptor(HTMLElement.prototype, name);
    Object.defineProperty(HTMLImageElement.prototype, name, {
      configurable: true,
      get,
      set(handler) {
        awaitedImages.add(this);
        set.call(this, handler);
      },
    });
  }
  const decode = HTMLImageElement.prototype.decode;
  HTMLImageElement.prototype.decode = function () {
    awaitedImages.add(this);
    return decode.call(this);
  };

  const parsed = new Promise((resolve) => {
    addEventListener("DOMContentLoaded", resolve);
    const onChange = () => document.readyState === "complete" && resolve(); // parsing was stopped
    addEventListener("readystatechange", onChange, true);
  });

  // Return whether a script waits for the image at `url`, once the page's scripts have all run.
  async function awaitsImage(url) {
    await parsed;
    const inline = document.querySelectorAll("img[onload], img[onerror]");
    const hasChoice = (image) => image.srcset || image.parentElement?.localName === "picture";
    const mayShow = (image) => image.src.split("#")[0] === url || hasChoice(image);
    return (awaitsAllImages ? [...awaitedImages, ...document.images] : [...awaitedImages, ...inline])
      .filter((image) => !image.complete)
      .some(mayShow);
  }

  // Let the page draw and run all its queued tasks. Then return a PageState of settling.py.
  async function state() {
    if (document.readyState !== "complete") return [];
    // A page that has no body, or was stopped before it, draws no frames.
    await new Promise((resolve) => (nextFrame(resolve), after(resolve, 500)));
    await postTask(() => {}, { priority: "background" });
    const dueAt = [...timers.values()].reduce((a, b) => Math.min(a, b), Infinity);
    const result = [true, hasChanged, timers.size ? (dueAt - now()) / 1000 : null];
    hasChanged = false;
    return result;
  }

  // Return every element, also those in shadow roots.
  function elements() {
    const found = [...document.querySelectorAll("*")];
    for (const element of found) {
      const root = element.shadowRoot ?? shadowRoots.get(element);
      for (const inner of root?.querySelectorAll("*") ?? []) found.push(inner);
    }
    return found;
  }

  function find(selector) {
    try {
      return !!document.querySelector(selector) || elements().some((e) => e.matches(selector));
    } catch {
      return "invalid";
    }
  }

  // Return the document's first `maxLength` characters, with its shadow roots as <template>s.
  function serialise(url, maxLength) {
    const html = document.documentElement;
    if (!html || !location.protocol.startsWith("http")) return null;
    const roots = [document];
    let manualSlots = 0;
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) {
        const shadowRoot = element.shadowRoot ?? shadowRoots.get(element);
        if (shadowRoot) roots.push(shadowRoot);
        if (element.localName === "noscript") element.remove();
        // Markup can tie a node to its slot only by name, so a slot that a script filled gets one.
        if (root.slotAssignment === "manual" && element.localName === "slot") {
          element.name = `manual-${++manualSlots}`;
          for (const node of element.assignedElements()) node.slot = element.name;
        }
      }
    }
    // The result is UTF-8, but a link's query is escaped in the page's original charset.
    if (document.characterSet !== "UTF-8") {
      for (const link of document.links) if (link.search) link.setAttribute("href", link.href);
    }
    // After history.pushState, links are relative to the new URL.
    if (location.href.split("#")[0] !== url && !document.querySelector("base[href]")) {
      document.head?.prepend(Object.assign(document.createElement("base"), { href: location }));
    }
    let markup = html.outerHTML;
    if (roots.length > 1 && document.contentType === "text/html") {
      const startTag = html.cloneNode().outerHTML.slice(0, -"</html>".length);
      markup = `${startTag}${html.getHTML({ shadowRoots: roots.slice(1) })}</html>`;
    }
    const doctype = document.doctype ? "<!DOCTYPE html>" : "";
    return (doctype + markup).slice(0, maxLength).toWellFormed();
  }

  const value = { awaitsImage, state, elements, find, serialise };
  Object.defineProperty(window, "__frontierbolt", { value });
})();
