// What readers did with the answers: the latest experiment, and click rates by several groupings.

import { call } from "./api.js";
import { byDay, range, topOf } from "./charts.js";
import { badge, byId, element, percent, table } from "./dom.js";
import { filling } from "./problems.js";

const count = (value) => value.toLocaleString();
const rate = (value) => value?.toFixed(3) ?? "–";
const lift = (value) => (value === null ? "–" : `${value > 0 ? "+" : ""}${percent(value)}`);
const span = (interval, format) => interval?.map(format).join(" to ") ?? "–";
const hint = (text) => element("p", { className: "hint" }, text);
const section = (title, ...parts) => element("section", { className: "stack" }, element("h3", {}, title), parts);

export const openResults = filling("traffic", async (signal) => {
  drawTraffic(await call(`results?days=${byId("results-days").value}`, { signal }));
  drawExperiment((await call("results/experiment", { signal })).experiment);
});

function drawExperiment(experiment) {
  byId("experiment").hidden = !experiment;
  if (!experiment) return;
  const { name, arms, winner, verdict, stopped_at } = experiment;
  const rows = Object.entries(arms).map(([label, arm]) => [
    [label, label === winner && badge("winner", "good")],
    rate(arm.click_rate),
    lift(arm.lift),
    span(arm.lift_interval, lift),
    count(arm.users),
    arm.model,
  ]);
  byId("experiment").replaceChildren(
    element("h3", {}, `The experiment ${name}, ${stopped_at ? "stopped" : "running"}`),
    element("p", { className: "notice" }, verdict),
    table("Arms", ["Arm", "Click rate", "Lift", "Interval", "Readers", "Model"], rows),
  );
}

function drawTraffic({ days, arms, placements, versions, median_age_hours, coverage, sources, sampled }) {
  if (!days.length) return byId("traffic").replaceChildren(hint("No answer was logged in this period. Previews are not."));
  const total = (field) => count(days.reduce((sum, day) => sum + day[field], 0));
  const figures = [
    [total("impressions"), "impressions"],
    [total("clicks"), "clicks"],
    [median_age_hours === null ? "–" : `${count(Math.round(10 * median_age_hours) / 10)} h`, "median age of what was shown"],
    [coverage === null ? "–" : percent(coverage), "of the live catalogue was shown"],
  ].map(([value, label]) => element("p", { className: "panel" }, element("b", {}, value), label));
  const mix = Object.entries(sources).map(([name, share]) => badge(`${name} ${percent(share)}`));
  const sample = sampled < 1 && hint(`These figures are of a sample: ${percent(sampled)} of the impressions.`);
  const daily = element("details", {}, element("summary", {}, "As a table"), rates("Day", days));
  const parts = [
    section("The period", element("div", { className: "figures" }, figures), element("p", { className: "meta" }, "Sources:", mix), sample),
    section("By day", element("div", { className: "panel" }, byDay(days)), daily),
    arms.length > 0 && section("By arm", rates("Arm", arms)),
    section("By placement", rates("Placement", placements)),
    section("By version", rates("Version", versions)),
    hint("Days, placements and versions have different readers, so only an experiment shows which ranker is better."),
  ];
  byId("traffic").replaceChildren(...parts.filter(Boolean));
}

function rates(heading, groups) {
  const top = topOf(groups);
  const rows = groups.map((group) => [
    group.name || "(none)",
    count(group.impressions),
    rate(group.click_rate),
    span(group.interval, rate),
    range(group, top),
  ]);
  return table(`Click rate by ${heading.toLowerCase()}`, [heading, "Impressions", "Click rate", "Interval", `0 to ${rate(top)}`], rows);
}

byId("results-days").onchange = openResults;
