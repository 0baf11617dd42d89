// A made-up reader. Nothing here is logged, so trying things out teaches the next model nothing.

import { call } from "./api.js";
import { badge, bringIntoView, byId, element, modelName } from "./dom.js";
import { filling } from "./problems.js";

const TYPING_PAUSE_MS = 150;
const PAGE = 30;
const MOST_FOUND = 1000;
const SCORE = "A higher score comes first. It is no probability, and compares only within one list.";
// These get their places whatever their scores.
const PLACED = { interest: "second interest", explore: "on trial", pin: "pinned" };
const history = new Map(); // It holds headlines by id, oldest first.
let wanted = PAGE;
let typing;

export function openNews(card) {
  byId("catalogue-size").textContent = `${card.articles.toLocaleString()} live articles`;
  search();
  recommend();
}

const search = filling("found", async (signal) => {
  const { items, total } = await call(`items?${new URLSearchParams({ q: byId("search").value, n: wanted })}`, { signal });
  byId("catalogue").replaceChildren(...items.map(headline));
  const count = `Showing ${items.length.toLocaleString()} of ${total.toLocaleString()}.`;
  byId("found-count").textContent = total ? count : "No live headline has those words.";
  byId("more").hidden = items.length >= Math.min(total, MOST_FOUND);
  markRead();
});

const recommend = filling("recommended", async (signal) => {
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

function headline({ id, title, category, score, source, because }) {
  const reasons = (because ?? []).map((read) => element("q", {}, read.title));
  const scored = score !== undefined && element("span", { title: SCORE }, `score ${score.toFixed(2)}`);
  // By the second click of a double click, another headline may lie under the pointer.
  const onclick = (event) => event.detail <= 1 && read(id, title);
  const button = element(
    "button",
    { value: id, onclick },
    element("span", { className: "title", dir: "auto" }, title),
    element("span", { className: "meta" }, PLACED[source] && element("em", {}, PLACED[source]), category && badge(category), scored),
    reasons.length > 0 && element("span", { className: "because" }, "Because you read ", reasons),
  );
  return element("li", {}, button);
}

function read(id, title) {
  history.delete(id);
  history.set(id, title);
  historyChanged();
  bringIntoView(byId("recommended-heading"));
}

function historyChanged() {
  const chips = [...history].map(([id, title]) => {
    const forget = (event) => {
      if (event.detail > 1) return;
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
  wanted = PAGE;
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
};
byId("more").onclick = () => {
  wanted = Math.min(2 * wanted, MOST_FOUND);
  search();
};
byId("diversity").onchange = byId("cap").onchange = recommend;
byId("forget").onclick = () => {
  history.clear();
  historyChanged();
};
