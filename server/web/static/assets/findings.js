// Why the group has lag: each cause with its evidence and advice.

import { adviceOf } from "./advice.js";
import { dayAndTime, secondsOf, zone } from "./clock.js";
import { h } from "./dom.js";
import { amount, duration, label, partitionName, percent, some, UNKNOWN } from "./format.js";
import { badge, disclosure, stat, toneOf } from "./parts.js";
import { getWatched } from "./stall-after.js";
import { watchCard } from "./watch.js";

/** @import { Status } from "./status.js" */
/** @import { Diagnosis, Evidence, Finding } from "./types.js" */

/** @param {Evidence} evidence */
function measurement({ number, text, unit }) {
  if (number === undefined) return text ?? UNKNOWN;
  if (unit === "s") return duration(number);
  if (unit === "fraction") return percent(number);
  // Offsets and ids get pasted into other tools, so they get no commas.
  return unit === "" || unit === "offset" ? String(number) : `${amount(number)} ${unit}`;
}

/** @param {Finding} finding */
function findingBlock(finding) {
  return h("article", { class: `finding ${toneOf(finding.severity)}`, "data-key": finding.cause },
    h("div", { class: "heading" }, h("h3", {}, label(finding.cause)), badge(finding.severity), badge(finding.confidence)),
    h("p", {}, finding.summary),
    h("dl", { class: "evidence" },
      ...finding.evidence.map((evidence) => stat(evidence.name.replaceAll("_", " "), measurement(evidence))),
      finding.partitions.length > 0 && stat("partitions", some(finding.partitions.map(partitionName), 8)),
      finding.memberIds.length > 0 && stat("members", some(finding.memberIds, 3)),
      finding.since ? stat("since at least", `${dayAndTime(secondsOf(finding.since))} ${zone()}`) : undefined),
    ...adviceOf(finding));
}

/** @param {Diagnosis} diagnosis */
function draw({ summary, findings, scalingAdvice, notChecked }) {
  const unchecked = notChecked.map(({ cause, reason }) => h("li", {}, `${label(cause)}: ${reason}`));
  return [
    findings.length === 0 && h("p", {}, summary),
    ...findings.map(findingBlock),
    scalingAdvice !== "" && h("p", {}, h("strong", {}, "Scaling: "), scalingAdvice),
    unchecked.length > 0 && disclosure("not checked", `Not checked: ${unchecked.length}`, h("ul", {}, ...unchecked)),
  ];
}

/** @param {Record<string, string>} subject @param {Status} status */
export function findingsCard(subject, status) {
  return watchCard({ title: "Findings", load: (run) => getWatched("stall", subject, run), verdict: (diagnosis) => diagnosis.health, draw }, status);
}
