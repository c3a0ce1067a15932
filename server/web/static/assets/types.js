// The parts of the API's messages that the page reads. An absent field is unknown.

/**
 * @typedef {string} Int64 JSON carries these as strings, since a double cannot hold them all.
 * @typedef {{code: string, message: string}} Warning
 * @typedef {{topic: string, partition: number}} TopicPartition
 * @typedef {{name: string, reachable: boolean, detail: string, isDefault: boolean}} Cluster
 * @typedef {{topic: string, maxPending?: Int64, maxTimeLagSeconds?: number, firing?: boolean}} Alert
 * @typedef {{memberId: string, instanceId: string, clientId: string, host: string, partitionCount: number, lag?: Int64}} Member
 * @typedef {{concern: string, summary: string, trend: string, oldestUnreadSeconds?: number}} Attention
 * @typedef {{time: string, lag: Int64}} LagPoint
 * @typedef {LagPoint & {low?: Int64, high?: Int64}} ProjectedLag
 * @typedef {{time: string, summary: string, kind: string}} HistoryEvent
 * @typedef {{name: string, number?: number, text?: string, unit: string}} Evidence
 *
 * @typedef {TopicPartition & {
 *   memberId: string, committedOffset?: Int64, endOffset?: Int64, lag?: Int64, pending?: Int64, pendingExact: boolean,
 *   timeLagSeconds?: number, timeLagExact: boolean, status: string, detail: string,
 * }} Partition
 *
 * @typedef {{
 *   cluster: string, group: string, summary: string, warnings: Warning[], state: string, protocol: string,
 *   coordinatorId?: number, totalLag?: Int64, knownLag: Int64, totalPending?: Int64, maxTimeLagSeconds?: number,
 *   minLag?: Int64, maxLag?: Int64, topics: {topic: string}[], memberCount?: number, members: Member[],
 *   partitions: Partition[], alerts: Alert[], attention?: Attention,
 * }} GroupLag
 *
 * @typedef {{groups: GroupLag[], nextPageToken: string, warnings: Warning[]}} GroupList
 *
 * @typedef {{
 *   summary: string, warnings: Warning[], outcome: string, etaSeconds?: number, etaLowSeconds?: number,
 *   etaHighSeconds?: number, produceRate?: number, consumeRate?: number, secondsUntilLoss?: number,
 *   traffic: string, etaAtPresentRateSeconds?: number, capacity?: number, projection: ProjectedLag[],
 *   history: LagPoint[], whatIf: {summary: string, etaLowSeconds?: number, etaHighSeconds?: number} | null,
 * }} Estimate
 *
 * @typedef {{
 *   time: string, lag?: Int64, timeLagSeconds?: number, produceRate?: number, consumeRate?: number, memberCount?: number,
 * }} HistoryPoint
 *
 * @typedef {{
 *   summary: string, warnings: Warning[], stepSeconds: number, points: HistoryPoint[], events: HistoryEvent[], sources: string[],
 * }} History
 *
 * @typedef {{
 *   cause: string, severity: string, confidence: string, summary: string, advice: string, commands?: string[],
 *   partitions: TopicPartition[], memberIds: string[], since: string | null, evidence: Evidence[],
 * }} Finding
 *
 * @typedef {{
 *   summary: string, warnings: Warning[], health: string, findings: Finding[], scalingAdvice: string,
 *   notChecked: {cause: string, reason: string}[],
 * }} Diagnosis
 *
 * @typedef {{
 *   summary: string, outcome: string, etaSeconds?: number, surplusRate: number, margin?: number, delaySeconds?: number,
 *   idleConsumers?: number, secondsUntilLoss?: number, requiredConsumeRate?: number, consumersNeeded?: number,
 * }} Calculation
 *
 * @typedef {{
 *   "clusters": {clusters: Cluster[]}, "groups": GroupList, "lag": GroupLag, "catch-up": Estimate,
 *   "stall": Diagnosis, "history": History, "calculator": Calculation,
 * }} Routes
 */

export {};
