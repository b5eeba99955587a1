// Runs in each page before its own scripts. It watches the page's timers and changes, and
// serialises the document. browser_page.py calls the two functions at the end.
(() => {
  const now = performance.now.bind(performance);
  const timers = new Map(); // the ID of each pending timer: when it is next due
  const shadowRoots = new WeakMap(); // by host element, since a closed root cannot be reached
  let changedAt = now();
  let loadedAt;

  const changes = new MutationObserver(() => (changedAt = now()));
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

  // Return whether the page changed in the last `quietMs`, or has a timer that is due in time.
  // Both count only until `waitMs` after its load or its last request, which was `idleMs` ago.
  function isBusy(quietMs, waitMs, idleMs) {
    if (document.readyState !== "complete") return true;
    loadedAt ??= now();
    const end = Math.max(loadedAt, now() - idleMs) + waitMs;
    if ([...timers.values()].some((dueAt) => dueAt < end)) return true;
    return now() < end && now() - changedAt < quietMs;
  }

  // Return the document's first `maxLength` characters, with its shadow roots as <template>s.
  function serialise(url, maxLength) {
    const html = document.documentElement;
    if (!html || !location.protocol.startsWith("http")) return null;
    const roots = [document];
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) {
        const shadowRoot = element.shadowRoot ?? shadowRoots.get(element);
        if (shadowRoot) roots.push(shadowRoot);
        if (element.localName === "noscript") element.remove();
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

  Object.defineProperty(window, "__frontierbolt", { value: { isBusy, serialise } });
})();
