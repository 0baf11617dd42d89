// A made-up reader. Nothing here is logged, so trying things out teaches the next model nothing.

import { call } from "./api.js";
import { badge, byId, element, latest, modelName } from "./dom.js";

const TYPING_PAUSE_MS = 150;
const history = new Map(); // headlines by id, oldest first
let typing;

export function openNews(card) {
  byId("catalogue-size").textContent = `${card.articles.toLocaleString()} live articles`;
  search();
  recommend();
}

const search = latest(async (signal) => {
  const { items } = await call(`items?${new URLSearchParams({ q: byId("search").value, n: 30 })}`, { signal });
  byId("catalogue").replaceChildren(...items.map(headline));
  byId("no-headlines").hidden = items.length > 0;
  markRead();
});

const recommend = latest(async (signal) => {
  const controls = { diversity: Number(byId("diversity").value), max_per_category: Number(byId("cap").value) || null };
  const body = { history: [...history.keys()], n: 8, explain: true, log: false, ...controls };
  const { items, fallback, model } = await call("recommend", { body, signal });
  const list = byId("recommended");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...items.map(headline));
  if (hadFocus) list.querySelector("button")?.focus();
  byId("recommended-by").textContent = `by ${modelName(model)}`;
  byId("reader").textContent = fallback
    ? "A new reader gets what is recent and popular. Click a headline to read it."
    : `For a reader of ${history.size === 1 ? "this article" : `these ${history.size} articles`}:`;
});

function headline({ id, title, category, score, because }) {
  const reasons = (because ?? []).map((read) => element("q", {}, read.title));
  const button = element(
    "button",
    { value: id, onclick: () => read(id, title) },
    element("span", { className: "title", dir: "auto" }, title),
    element("span", { className: "meta" }, category && badge(category), score?.toFixed(2)),
    reasons.length > 0 && element("span", { className: "because" }, "Because of ", reasons),
  );
  return element("li", {}, button);
}

function read(id, title) {
  history.delete(id);
  history.set(id, title);
  historyChanged();
}

function historyChanged() {
  const chips = [...history].map(([id, title]) => {
    const forget = () => {
      history.delete(id);
      historyChanged();
      byId("reader").focus();
    };
    const button = element("button", { ariaLabel: `Forget ${title}`, onclick: forget }, element("span", {}, title));
    return element("li", {}, button);
  });
  byId("history").replaceChildren(...chips);
  markRead();
  recommend();
}

function markRead() {
  for (const button of byId("catalogue").querySelectorAll("button")) {
    button.classList.toggle("read", history.has(button.value));
  }
}

byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
};
byId("diversity").onchange = byId("cap").onchange = recommend;
byId("forget").onclick = () => {
  history.clear();
  historyChanged();
};
