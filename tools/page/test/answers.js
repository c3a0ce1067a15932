// Answers of the API, for the cases that the demo does not stage.

export const partition = (number, fields) => ({
  topic: "orders", partition: number, memberId: "", pendingExact: true, timeLagExact: true, status: "PARTITION_STATUS_OK", detail: "", ...fields,
});

export const groupLag = (group, fields) => ({
  cluster: "demo", group, summary: "A summary.", warnings: [], state: "GROUP_STATE_STABLE", protocol: "GROUP_PROTOCOL_CLASSIC",
  knownLag: "0", topics: [], members: [], partitions: [], alerts: [], ...fields,
});

export const attention = (concern, fields) => ({ concern: `CONCERN_${concern}`, summary: "", trend: "TREND_UNKNOWN", ...fields });

export const finding = (fields) => ({
  cause: "CAUSE_PARTITION_STUCK", severity: "SEVERITY_INFO", confidence: "CONFIDENCE_LIKELY", summary: "", advice: "", commands: [],
  partitions: [], memberIds: [], since: null, evidence: [], ...fields,
});

export const groupList = (groups, nextPageToken = "") => ({ groups, nextPageToken, warnings: [] });

export const estimate = (fields) => ({ summary: "An estimate.", warnings: [], outcome: "OUTCOME_UNKNOWN", history: [], projection: [], whatIf: null, ...fields });

export const minute = (n) => new Date(Date.UTC(2026, 0, 1, 12, n)).toISOString();

/** A point every minute from noon, each with this lag. */
export const history = (lags, fields) => ({
  summary: "A history.", warnings: [], stepSeconds: 60, events: [], sources: ["HISTORY_SOURCE_COMMIT_LOG"],
  points: lags.map((lag, i) => ({ time: minute(i), lag: lag?.toString(), produceRate: 5 })), ...fields,
});

export const diagnosis = (fields) => ({
  summary: "A diagnosis.", warnings: [], health: "HEALTH_UNKNOWN", findings: [], scalingAdvice: "", notChecked: [], ...fields,
});

/** The routes of a group's view. */
export const groupRoutes = (routes) => ({ "lag": groupLag("g"), "catch-up": estimate(), "stall": diagnosis(), "history": history([]), ...routes });

export const neverAnswers = () => undefined;
