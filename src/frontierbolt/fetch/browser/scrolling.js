// Runs after page.js with --scroll. It moves down the page, and down each box that scrolls within it.
(() => {
  const { elements } = __frontierbolt;
  const STEP = 0.9; // of a box's height, so that every part of it is shown
  const observers = new Map(); // each IntersectionObserver: the elements that it watches
  let reached = new WeakMap(); // by box. A page may move a box itself, so scrollTop cannot tell.
  let links = new Set(); // all that the page has had
  let mostElements = 0;
  let toRevisit = []; // pairs of an observer and an element

  const { observe, unobserve, disconnect } = IntersectionObserver.prototype;
  Object.assign(IntersectionObserver.prototype, {
    observe(target) {
      observe.call(this, target);
      observers.set(this, (observers.get(this) ?? new Set()).add(target));
    },
    unobserve(target) {
      unobserve.call(this, target);
      observers.get(this)?.delete(target);
    },
    disconnect() {
      disconnect.call(this);
      observers.delete(this);
    },
  });

  const pageBox = () => document.scrollingElement ?? document.documentElement;
  const range = (box) => box.scrollHeight - box.clientHeight;
  const hasMore = (box) => (reached.get(box) ?? 0) < range(box) - 1;
  const scrolls = (box) => /auto|scroll/.test(getComputedStyle(box).overflowY) && box.clientHeight;

  function endsInView(box) {
    const { bottom } = box.getBoundingClientRect();
    return bottom > 0 && bottom <= innerHeight + 1;
  }

  function step(box) {
    const top = Math.min((reached.get(box) ?? 0) + STEP * box.clientHeight, range(box));
    reached.set(box, top);
    box.scrollTo({ top, behavior: "instant" });
  }

  // A list that is too short to scroll gets no event, so it would wait for ever.
  function repeatEvents(boxes) {
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
    for (const box of boxes) box.dispatchEvent(new Event("scroll"));
  }

  // An observer is not told again of the end of a list that has grown but is still in view, as it
  // often is in a window as tall as ours. So go back to what it watches, and tell it.
  function revisit() {
    const [, last] = toRevisit.at(-1);
    last.scrollIntoView({ block: "end", behavior: "instant" });
    toRevisit = toRevisit.filter(([observer, target]) => {
      if (target !== last && !endsInView(target)) return true;
      if (observers.get(observer)?.has(target)) {
        unobserve.call(observer, target);
        observe.call(observer, target);
      }
    });
  }

  // Take one step. Return a position of settling.py's Scrolling.
  function scroll(maxLength) {
    if (!document.documentElement) return "end";
    if (document.documentElement.outerHTML.length >= maxLength) return "full";
    for (const link of document.links) links.add(link.href);
    const all = elements();
    const boxes = all.filter((box) => box !== pageBox() && scrolls(box));
    const unfinished = boxes.filter(hasMore);
    const inView = unfinished.filter(endsInView);
    if (inView.length) {
      inView.forEach(step);
    } else if (hasMore(pageBox())) {
      step(pageBox());
    } else if (unfinished.length) {
      unfinished[0].scrollIntoView({ block: "end", behavior: "instant" });
      step(unfinished[0]);
    } else if (all.length > mostElements) {
      mostElements = all.length;
      repeatEvents(boxes);
      toRevisit = [...observers]
        .flatMap(([observer, targets]) => [...targets].map((target) => [observer, target]))
        .filter(([, target]) => target.getClientRects().length);
    } else if (toRevisit.length) {
      revisit();
    } else {
      return "end";
    }
    return "moving";
  }

  // Start from the top again, since the user's hook may have changed what the page shows.
  function rewind() {
    [reached, links, mostElements] = [new WeakMap(), new Set(), 0];
  }

  // A long list may keep only the rows that are in view.
  function linksLost() {
    const kept = new Set([...document.links].map((link) => link.href));
    return [...links].filter((link) => !kept.has(link)).length;
  }

  Object.assign(__frontierbolt, { scroll, rewind, linksLost });
})();
