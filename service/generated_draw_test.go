package service_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// kind is one choice in a draw.
type kind string

const (
	timerCommits      kind = "timer"
	pollCommits       kind = "between polls"
	batchCommits      kind = "after each batch"
	countCommits      kind = "by count"
	checkpointCommits kind = "checkpoint"
	mirrorCommits     kind = "mirror"

	oneLoop         kind = "one loop"
	freeWorkers     kind = "workers"
	lockstepWorkers kind = "lockstep"

	plainGroup     kind = "plain"
	withPauses     kind = "pauses"
	withRetryTopic kind = "retry topic"
	mixedIntervals kind = "mixed intervals"

	steadyTraffic  kind = "steady"
	poissonTraffic kind = "poisson"
	batchedTraffic kind = "batched"
	burstyTraffic  kind = "bursty"
	quietTraffic   kind = "quiet"
	stickyTraffic  kind = "sticky"
	skewedTraffic  kind = "skewed"

	// inTransactions goes with any traffic.
	inTransactions kind = "in transactions"

	goodStamps      kind = "good stamps"
	backdatedStamps kind = "backdated"
	secondsStamps   kind = "stamps in seconds"
	noStamps        kind = "no stamps"

	keepsUp        kind = "keeps up"
	deployed       kind = "deploy"
	rollingRestart kind = "rolling restart"
	scaledOut      kind = "scale-out"
	afterOutage    kind = "drains an outage"
	afterBulkLoad  kind = "drains a bulk load"
	newGroup       kind = "new group"
	steadyDelay    kind = "steady delay"
	periodicJob    kind = "periodic job"

	consumersGone   kind = "consumers gone"
	jobGone         kind = "periodic job gone"
	allHung         kind = "all hung"
	memberHung      kind = "member hung"
	partitionStuck  kind = "partition stuck"
	underCapacity   kind = "under capacity"
	hotPartition    kind = "hot partition"
	slowMember      kind = "slow member"
	unevenAssigned  kind = "uneven assignment"
	openTransaction kind = "open transaction"
	rebalanceLoop   kind = "rebalance loop"
	twoWriters      kind = "two writers"
)

type weighted struct {
	kind    kind
	percent int
}

// weights says how often each kind is drawn. A seed keeps its plot; the rest is drawn again until the plot can
// happen to it, so the report has the counts that result.
var weights = struct{ plot, commits, threads, trait, traffic, stamps []weighted }{
	plot: []weighted{
		{keepsUp, 24}, {deployed, 4}, {rollingRestart, 3}, {scaledOut, 3}, {afterOutage, 7}, {afterBulkLoad, 5}, {newGroup, 4},
		{steadyDelay, 2}, {periodicJob, 2},
		{consumersGone, 6}, {jobGone, 1}, {allHung, 5}, {memberHung, 4}, {partitionStuck, 5}, {underCapacity, 7}, {hotPartition, 4},
		{slowMember, 3}, {unevenAssigned, 3}, {openTransaction, 3}, {rebalanceLoop, 3}, {twoWriters, 2},
	},
	commits: []weighted{{pollCommits, 35}, {timerCommits, 33}, {batchCommits, 16}, {countCommits, 6}, {checkpointCommits, 7}, {mirrorCommits, 3}},
	// Commits between polls and after batches always come from one loop.
	threads: []weighted{{oneLoop, 50}, {freeWorkers, 35}, {lockstepWorkers, 15}},
	trait:   []weighted{{plainGroup, 74}, {withPauses, 14}, {withRetryTopic, 7}, {mixedIntervals, 5}},
	traffic: []weighted{
		{steadyTraffic, 30}, {poissonTraffic, 25}, {batchedTraffic, 10}, {burstyTraffic, 8}, {quietTraffic, 9}, {stickyTraffic, 8}, {skewedTraffic, 10},
	},
	stamps: []weighted{{goodStamps, 93}, {backdatedStamps, 4}, {secondsStamps, 2}, {noStamps, 1}},
}

const transactionShare = 0.1

type dice struct{ *rand.Rand }

func (d dice) pick(choices []weighted) kind {
	roll := d.IntN(100)
	for _, c := range choices {
		if roll -= c.percent; roll < 0 {
			return c.kind
		}
	}
	panic(fmt.Sprint("these weights add up to less than 100: ", choices))
}

func (d dice) chance(p float64) bool { return d.Float64() < p }

// between is as likely to fall in one octave as in another.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) span(low, high time.Duration) time.Duration {
	return time.Duration(d.between(float64(low), float64(high))).Round(time.Millisecond)
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (k kind) in(kinds ...kind) bool { return slices.Contains(kinds, k) }

func times(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// draw is a group, its producers, what happens to it, and the question. Staging draws the finer points.
type draw struct {
	plot, commits, threads, trait, traffic, stamps kind

	partitions, members int
	// rate is a typical partition's, and utilization the busiest member's or worker's.
	rate, utilization, jitter float64
	every                     time.Duration
	quantum, fetchLimit       int64
	repeats, defaultClientIDs bool
	// transactions is how long each of the producers' transactions stays open, if they use any.
	transactions time.Duration
	// age is the time from the plot's turn to the question.
	age time.Duration
	// stallAfter is zero when the question leaves it out.
	stallAfter time.Duration
}

func newDraw(d dice, plot kind) draw {
	x := draw{
		plot: plot, commits: d.pick(weights.commits), threads: d.pick(weights.threads), trait: d.pick(weights.trait),
		traffic: d.pick(weights.traffic), stamps: d.pick(weights.stamps),
		partitions: oneOf(d, 1, 2, 3, 3, 4, 4, 5, 6, 6, 6, 7, 8, 9, 10, 11, 12, 12),
		rate:       d.between(1, 300), utilization: 0.15 + 0.7*d.Float64(), jitter: d.between(0.01, 0.15),
		fetchLimit: int64(d.between(50, 20_000)), defaultClientIDs: d.chance(0.2), age: d.span(15*second, 30*minute),
	}
	x.members = 1 + d.IntN(min(4, x.partitions))
	if x.traffic == quietTraffic {
		x.rate = d.between(0.003, 0.2)
	}
	// Most keep their client's default.
	if x.every = oneOf(d, second, 5*second, 5*second); d.chance(0.45) {
		x.every = d.span(200*time.Millisecond, minute)
	}
	switch x.commits {
	case timerCommits:
		x.repeats = d.chance(0.2)
	case pollCommits:
		x.threads, x.repeats = oneLoop, true
	case batchCommits:
		x.threads, x.every = oneLoop, 0
	case countCommits:
		x.every, x.quantum = 0, int64(max(10, math.Pow(10, math.Round(math.Log10(x.rate*d.between(5, 120))))))
	case checkpointCommits:
		x.every, x.repeats = oneOf(d, 10*second, 30*second, minute, minute), true
	case mirrorCommits:
		x.every, x.quantum = oneOf(d, 10*second, minute, minute), 100
	}
	if d.chance(0.2) {
		x.stallAfter = oneOf(d, 30*second, minute, 5*minute, 10*minute)
	}
	return x
}

// drawTransactions has dice of its own, which give none to the seeds that other tests name.
func drawTransactions(seed uint64, plot kind) time.Duration {
	d := dice{rand.New(rand.NewPCG(seed, 25))}
	if !d.chance(transactionShare) || plot == openTransaction {
		return 0
	}
	return oneOf(d, d.span(second, 10*second), 10*second, 30*second, minute)
}

// memberless groups only commit.
func (x draw) memberless() bool {
	return x.commits.in(checkpointCommits, mirrorCommits) || x.plot == twoWriters
}

func (x draw) healthy() bool {
	return x.plot.in(keepsUp, steadyDelay, periodicJob) || x.mayDrain()
}

func (x draw) mayDrain() bool {
	return x.plot.in(deployed, rollingRestart, scaledOut, afterOutage, afterBulkLoad, newGroup)
}

// possible reports whether such a group exists, and its plot would have the cause that docs/causes.md gives it.
func (x draw) possible() bool {
	byTime := x.commits.in(timerCommits, pollCommits)
	if x.trait == mixedIntervals && (!byTime || x.members < 2) || x.trait == withRetryTopic && (x.quantum > 0 || x.memberless()) ||
		x.traffic == quietTraffic && x.quantum > 0 || x.traffic.in(stickyTraffic, skewedTraffic) && x.partitions < 2 {
		return false
	}
	busy, several := x.traffic != quietTraffic, x.members > 1 && !x.memberless()
	likeLoads := busy && x.traffic != skewedTraffic
	heavy := x.partitions % x.members
	switch x.plot {
	case deployed, newGroup, allHung, rebalanceLoop:
		return !x.memberless()
	case rollingRestart, scaledOut, memberHung:
		return several
	case afterOutage, afterBulkLoad, steadyDelay:
		return busy
	case periodicJob, jobGone:
		return !x.memberless() && x.quantum == 0 && x.trait == plainGroup
	case partitionStuck:
		return x.partitions > 1 && x.threads != lockstepWorkers
	case underCapacity:
		return likeLoads && (heavy == 0 || x.threads != oneLoop)
	case hotPartition:
		return busy && x.partitions > 2
	case slowMember:
		return likeLoads && several && heavy == 0
	case unevenAssigned:
		return likeLoads && several && x.threads == oneLoop && heavy > 0 && 2*heavy <= x.members && x.partitions/x.members <= 3
	case twoWriters:
		return busy && byTime && x.every <= 10*second && x.trait != mixedIntervals
	}
	return true
}

func (x draw) kinds() []kind {
	kinds := []kind{x.plot, x.commits, x.threads, x.trait, x.traffic, x.stamps}
	if x.transactions > 0 {
		kinds = append(kinds, inTransactions)
	}
	return kinds
}

func (x draw) String() string {
	var words []string
	for _, k := range x.kinds() {
		if !k.in(plainGroup, goodStamps) {
			words = append(words, string(k))
		}
	}
	line := fmt.Sprintf("%s; %d partitions at %.3g/s, %d members", strings.Join(words, ", "), x.partitions, x.rate, x.members)
	if x.every > 0 {
		line += fmt.Sprint(", commits every ", x.every)
	}
	if x.quantum > 0 {
		line += fmt.Sprintf(", in steps of %d", x.quantum)
	}
	if x.transactions > 0 {
		line += fmt.Sprint(", transactions of ", x.transactions)
	}
	if x.stallAfter > 0 {
		line += fmt.Sprint(", stall_after ", x.stallAfter)
	}
	return line
}
