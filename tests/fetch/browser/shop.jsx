// A shop with 90 products. It shows 20 at once, and has the others behind five kinds of obstacle.
import { useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";

// Return the products from `first` up to `end` that have been loaded, and what loads five more.
function useProducts(first, end, size = 5) {
  const [names, setNames] = useState([]);
  const state = useRef({ next: first, isLoading: false }).current;
  async function load() {
    if (state.isLoading || state.next >= end) return;
    state.isLoading = true;
    const more = await (await fetch(`/api/${state.next}/${size}`)).json();
    Object.assign(state, { next: state.next + size, isLoading: false });
    setNames((names) => [...names, ...more]);
  }
  const rows = names.map((name) => (
    <p className="product" key={name} style={{ height: 150 }}>
      {name}
    </p>
  ));
  return [rows, load];
}

function AtOnce() {
  const [rows, load] = useProducts(0, 20, 20);
  useEffect(() => void load(), []);
  return rows;
}

function Slow() {
  const [rows, load] = useProducts(20, 30, 10);
  useEffect(() => void setTimeout(load, window.slowness ?? 4500), []);
  return <section id="slow">{rows}</section>;
}

function Observed() {
  const [rows, load] = useProducts(30, 45);
  const end = useRef();
  useEffect(() => {
    new IntersectionObserver(([entry]) => entry.isIntersecting && load()).observe(end.current);
  }, []);
  return [rows, <hr ref={end} key="end" />];
}

function Box() {
  const [rows, load] = useProducts(45, 60);
  const onScroll = ({ target: box }) =>
    box.scrollTop + box.clientHeight > box.scrollHeight - 50 && load();
  return (
    <div style={{ height: 400, overflowY: "auto" }} onScroll={onScroll}>
      <h2 style={{ height: 500 }}>Offers</h2>
      {rows}
    </div>
  );
}

function Button() {
  const [rows, load] = useProducts(60, 75);
  return [rows, rows.length < 15 && <button onClick={load} key="more">Load more</button>];
}

function AtTheBottom() {
  const [rows, load] = useProducts(75, 90);
  useEffect(() => {
    const isAtBottom = () => scrollY + innerHeight > document.body.scrollHeight - 50;
    addEventListener("scroll", () => isAtBottom() && load());
  }, []);
  return rows;
}

createRoot(document.querySelector("#root")).render(
  <main>
    <AtOnce />
    <Slow />
    <div style={{ height: 2500 }} />
    <Box />
    <Button />
    <Observed />
    <AtTheBottom />
  </main>,
);
