// Click rates with their intervals, as SVG. Widths are in percent, so the text keeps its size on any screen.

const DAY_MS = 86_400_000;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** The top of a scale that starts at 0 and holds all these groups. */
export const topOf = (groups) => Math.max(0.001, ...groups.map(({ click_rate, interval }) => interval?.[1] ?? click_rate));

/** One group's rate and interval, for a row of a table. */
export function range({ click_rate, interval }, top) {
  const x = (value) => `${(100 * value) / top}%`;
  return shape(
    "svg",
    { class: "range", "aria-hidden": true },
    shape("line", { class: "grid", x1: 0, x2: "100%", y1: 9, y2: 9 }),
    interval && shape("line", { class: "interval", x1: x(interval[0]), x2: x(interval[1]), y1: 9, y2: 9 }),
    shape("circle", { cx: x(click_rate), cy: 9, r: 4 }),
  );
}

export function byDay(days) {
  const top = topOf(days);
  const [first, last] = [days[0], days.at(-1)].map(({ name }) => Date.parse(name));
  const x = ({ name }) => `${12 + (86 * (Date.parse(name) - first + DAY_MS / 2)) / (last - first + DAY_MS)}%`;
  const y = (value) => 195 - (185 * value) / top;
  const scale = [0, top / 2, top].flatMap((value) => [
    shape("line", { class: "grid", x1: 40, x2: "100%", y1: y(value), y2: y(value) }),
    shape("text", { x: 0, y: y(value) + 4 }, value.toFixed(3)),
  ]);
  const marks = days.flatMap((day, at) => [
    at > 0 && shape("line", { class: "trend", x1: x(days[at - 1]), y1: y(days[at - 1].click_rate), x2: x(day), y2: y(day.click_rate) }),
    day.interval && shape("line", { class: "interval", x1: x(day), x2: x(day), y1: y(day.interval[0]), y2: y(day.interval[1]) }),
    shape("circle", { cx: x(day), cy: y(day.click_rate), r: 4 }, shape("title", {}, `${day.name}: ${day.click_rate.toFixed(3)}`)),
    at % Math.ceil(days.length / 5) === 0 && shape("text", { x: x(day), y: 216, "text-anchor": "middle" }, day.name.slice(5)),
  ]);
  return shape("svg", { class: "chart", role: "img", "aria-label": "Click rate by day" }, scale, marks);
}
