// Shows the page that the address names.

import { call } from "./api.js";
import { byId, latest } from "./dom.js";
import { openModels } from "./models.js";
import { openNews } from "./news.js";
import { openProducts } from "./products.js";
import { openResults } from "./results.js";
import { openReview } from "./review.js";

const PAGES = {
  news: { kind: "nrms", open: openNews },
  products: { kind: "kobe", open: openProducts },
  review: { open: openReview },
  results: { kind: "nrms", open: openResults },
  models: { open: openModels },
};

const navigate = latest(async (signal) => {
  const { models } = await call("models", { signal });
  const cardOf = (kind) => models.find((card) => card.kind === kind);
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(PAGES, asked) ? asked : cardOf("nrms") ? "news" : "products";
  const { kind, open } = PAGES[name];
  const isAbsent = Boolean(kind) && !cardOf(kind);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  for (const each of Object.keys(PAGES)) byId(`${each}-page`).hidden = each !== name || isAbsent;
  byId("absent").hidden = !isAbsent;
  byId("absent").textContent = `This server has no ${kind} model. Start it with --${kind} MODEL.`;
  if (!isAbsent) open(kind ? cardOf(kind) : models);
});

byId("reload").onclick = () => location.reload();
addEventListener("hashchange", navigate);
navigate();
