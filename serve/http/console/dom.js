// Strings become text nodes here, and nothing in the console parses HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const modelName = ({ name, version }) => (version ? `${name}/${version}` : name);

export const badge = (text, kind = "") => element("span", { className: `badge ${kind}` }, text);

export const percent = (value) => `${(100 * value).toFixed(1)}%`;

/** A table that scrolls sideways on a narrow screen. Each row's first cell is its heading. */
export function table(label, headings, rows) {
  const head = element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map(([first, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, first), cells.map((cell) => element("td", {}, cell))),
  );
  const frame = { className: "panel sideways", tabIndex: 0, role: "region", ariaLabel: label };
  return element("div", frame, element("table", {}, element("thead", {}, head), element("tbody", {}, body)));
}

/** Scrolls an element to the top of the screen, unless it is in the upper half already. */
export function bringIntoView(target) {
  const { top } = target.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) target.scrollIntoView();
}
