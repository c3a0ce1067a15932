// Answers of the API, for the cases that the demo does not stage.

export const partition = (number, fields) => ({
  topic: "orders", partition: number, memberId: "", pendingExact: true, timeLagExact: true, status: "PARTITION_STATUS_OK", detail: "", ...fields,
});

export const groupLag = (group, fields) => ({
  cluster: "demo", group, summary: "A summary.", warnings: [], state: "GROUP_STATE_STABLE", protocol: "GROUP_PROTOCOL_CLASSIC",
  knownLag: "0", topics: [], members: [], partitions: [], alerts: [], ...fields,
});

export const groupList = (groups, nextPageToken = "") => ({ groups, nextPageToken, warnings: [] });

export const estimate = (fields) => ({ summary: "An estimate.", warnings: [], outcome: "OUTCOME_UNKNOWN", history: [], whatIf: null, ...fields });

export const diagnosis = (fields) => ({
  summary: "A diagnosis.", warnings: [], health: "HEALTH_UNKNOWN", findings: [], scalingAdvice: "", notChecked: [], ...fields,
});

/** The three routes of a group's view. */
export const groupRoutes = (routes) => ({ "lag": groupLag("g"), "catch-up": estimate(), "stall": diagnosis(), ...routes });

export const neverAnswers = () => undefined;
