package demo

import (
	"fmt"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
)

// scene is one group, with a topic of its own. Slices are indexed by partition.
type scene struct {
	group string
	topic string
	about string
	// ask is the last part of the route that shows the scene best.
	ask string

	// At the start, written records lie in the topic with ages from oldest to newest, and the
	// group has committed read of them.
	written        []int
	read           []int
	oldest, newest time.Duration
	// joined is how long ago its members came, if that was later than the oldest record.
	joined time.Duration
	// expired is how many of them retention has already deleted.
	expired []int
	// transacted records follow them, in one transaction that commits unless leftOpen.
	transacted []int
	leftOpen   bool

	// week, if set, takes the place of all the above.
	week *week

	// rates is the records a second that keep arriving.
	rates []float64
	key   stage.KeyFunc
	// trickles sends records as they come, rather than in a batch each second.
	trickles bool

	// Each of members consumes capacity records a second.
	members  int
	capacity float64
	// stuck is a partition on which the group never gets past its first commit.
	stuck *int32
	// firstHangs makes the first member heartbeat and never commit. It owns the lowest partitions.
	firstHangs bool
	// flapEvery, if set, is how often one more member joins or leaves.
	flapEvery     time.Duration
	kip848, share bool

	// restartAfter puts the scene back to its start, before its backlog runs out or outgrows
	// memory. Zero is never.
	restartAfter time.Duration
}

func (s scene) partitions() int { return max(len(s.written), len(s.rates)) }

// commitEvery is short, so that a gate answers in seconds, unless a week of commits must fit in memory.
func (s scene) commitEvery() time.Duration {
	if s.week != nil {
		return 20 * time.Second
	}
	return time.Second
}

// span is how much past the scene starts with.
func (s scene) span() time.Duration {
	if s.week != nil {
		return weekSpan
	}
	return s.oldest
}

var scenes = []scene{
	{
		group: "orders-service", topic: "orders", ask: "lag",
		about:   "stopped 5,800 records behind",
		written: []int{10_000, 10_000, 10_000}, read: []int{9_800, 4_500, 9_900},
		oldest: 15 * time.Minute, newest: 5 * time.Minute,
	},
	{
		group: "payments-service", topic: "payments", ask: "stall",
		about:   "healthy, though its lag is rarely 0",
		written: []int{15_000, 15_000}, read: []int{15_000, 15_000}, oldest: 5 * time.Minute,
		rates: []float64{50, 50}, trickles: true, members: 2, capacity: 500,
	},
	{
		group: "search-indexer", topic: "products", ask: "catch-up",
		about:   "draining a backlog that takes half an hour",
		written: []int{30_000, 30_000, 30_000}, read: []int{12_000, 12_000, 12_000}, oldest: 25 * time.Minute, joined: 400 * time.Second,
		rates: []float64{20, 20, 20}, members: 3, capacity: 30,
		restartAfter: 28 * time.Minute,
	},
	{
		group: "click-counter", topic: "clicks", ask: "stall",
		about:   "falling behind on a hot partition",
		written: []int{27_000, 3_000, 3_000, 3_000}, read: []int{15_000, 3_000, 3_000, 3_000}, oldest: 5 * time.Minute,
		rates: []float64{90, 10, 10, 10}, key: oneBusyUser, members: 4, capacity: 50,
		restartAfter: time.Hour,
	},
	{
		group: "email-sender", topic: "emails", ask: "stall",
		about:   "stuck on one record of one partition",
		written: []int{6_000, 6_000, 6_000}, read: []int{6_000, 1_200, 6_000}, oldest: 10 * time.Minute,
		rates: []float64{10, 10, 10}, members: 1, capacity: 200, stuck: new(int32(1)),
		restartAfter: time.Hour,
	},
	{
		group: "image-resizer", topic: "uploads", ask: "stall",
		about:   "short of capacity on every partition",
		written: []int{6_000, 6_000}, read: []int{3_000, 3_000}, oldest: 5 * time.Minute,
		rates: []float64{20, 20}, members: 2, capacity: 10,
		restartAfter: time.Hour,
	},
	{
		group: "invoice-writer", topic: "invoices", ask: "stall",
		about:   "one of its two members hangs",
		written: []int{1_200, 1_200, 1_200, 1_200}, read: []int{240, 240, 1_200, 1_200}, oldest: 10 * time.Minute,
		rates: []float64{2, 2, 2, 2}, members: 2, capacity: 20, firstHangs: true,
		restartAfter: time.Hour,
	},
	{
		group: "ledger-reader", topic: "ledger", ask: "stall",
		about:   "held back by a producer's open transaction",
		written: []int{1_000}, read: []int{1_000}, oldest: 15 * time.Minute, newest: 5 * time.Minute,
		transacted: []int{50}, leftOpen: true,
		rates: []float64{2}, members: 1, capacity: 200,
		restartAfter: 9 * time.Minute, // the broker would abort the transaction at 10
	},
	{
		group: "fraud-scorer", topic: "logins", ask: "stall",
		about:   "rebalancing over and over, as a member keeps restarting",
		written: []int{1_500, 1_500}, read: []int{1_500, 1_500}, oldest: 5 * time.Minute,
		rates: []float64{5, 5}, members: 1, capacity: 100, flapEvery: 1500 * time.Millisecond,
	},
	{
		group: "audit-archiver", topic: "audit", ask: "stall",
		about:   "stopped for so long that retention deleted 1,500 unread records",
		written: []int{3_000}, read: []int{500}, expired: []int{2_000}, oldest: 9 * time.Hour, newest: time.Hour,
	},
	{
		group: "refund-service", topic: "refunds", ask: "stall",
		about:   "has read everything, though transaction markers show as a lag of 2",
		written: []int{100, 100}, transacted: []int{20, 20}, read: []int{120, 120}, oldest: 15 * time.Minute, newest: 5 * time.Minute,
		members: 1, capacity: 200,
	},
	{
		group: "stock-tracker", topic: "stock", ask: "lag",
		about:   "healthy, on the KIP-848 consumer protocol",
		written: []int{3_000, 3_000}, read: []int{3_000, 3_000}, oldest: 5 * time.Minute,
		rates: []float64{10, 10}, trickles: true, members: 1, capacity: 200, kip848: true,
	},
	{
		group: "pdf-renderer", topic: "print-jobs", ask: "stall",
		about:   "a share group, whose three members fall behind on one partition",
		written: []int{6_000}, read: []int{3_000}, oldest: 150 * time.Second,
		rates: []float64{40}, members: 3, capacity: 8, share: true,
		restartAfter: time.Hour,
	},
	{
		group: "shipment-notifier", topic: "shipments", ask: "history?since=6h",
		about: "healthy now, but stopped three hours ago for 40 minutes",
		week:  &week{stopped: 3 * time.Hour, resumed: 3*time.Hour - 40*time.Minute},
		rates: []float64{0.5, 0.5}, members: 2, capacity: 1,
	},
	{
		group: "address-checker", topic: "addresses", ask: "stall",
		about: "half as fast since its members were replaced, 40 minutes ago",
		week:  &week{rollout: 40 * time.Minute, formerCapacity: 1.2},
		rates: []float64{1, 1}, members: 2, capacity: 0.5,
	},
	{
		group: "receipt-mailer", topic: "receipts", ask: "catch-up",
		about: "behind at its daily peak, and will catch up when traffic falls",
		week:  &week{swing: 0.6},
		rates: []float64{1, 1}, members: 2, capacity: 1.3,
	},
}

// oneBusyUser gives four in five of partition 0's records the same key.
func oneBusyUser(partition int32, n int) []byte {
	if partition == 0 && n%5 != 0 {
		return []byte("user-crawler")
	}
	return fmt.Appendf(nil, "user-%d-%d", partition, n%499)
}
