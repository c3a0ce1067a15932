package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// A share consumer that works gives its batch back within about the time that the others take for a few of theirs.
const pinnedAfter, pinnedPasses = 8 * time.Second, 5

// recordLock is the default of share.record.lock.duration.ms, within which a slow batch is only that.
const recordLock = 30 * time.Second

// pinned holds for a share-partition whose start offset waits for a record or two, while those after them get done.
func (g group) pinned(p *partition) bool {
	if p.Share == nil || p.Pending().Or(0) == 0 || p.Held {
		return false
	}
	if p.Share.Passed >= pinnedPasses {
		return p.MostlyDone() && g.pinnedFor(p) >= pinnedAfter || g.pinnedFor(p) > recordLock
	}
	// On a quiet topic nothing else gets done. The start offset may still move, as Kafka stores it late.
	return p.MostlyDone() && !hasTraffic(p) && min(p.Waited, g.Window.Watched()) >= pinnedAfter && !p.CommittedWithin(pinnedAfter)
}

func (g group) pinnedFor(p *partition) time.Duration { return g.Window.Now().Sub(p.Share.Since) }

func (g group) pinnedFinding(pinned []*partition) outcome {
	p, severity := pinned[0], info
	if slices.ContainsFunc(pinned, isStalled) {
		severity = critical
	} else if g.pinnedFor(p) >= g.Options.StallAfter {
		severity = warning
	}
	f := finding{
		severity: severity, confirmed: slices.ContainsFunc(pinned, isSurelyStuck), partitions: pinned, lasted: lag.Some(g.pinnedFor(p)),
		summary: fmt.Sprintf("The start offset of %s is pinned at %d: a record there or soon after is not acknowledged, though %s past it are done.",
			p, p.Share.Start, lag.Count(p.DonePastStart())),
		advice: "A member is holding the record, or releases it again and again. Kafka drops it at share.delivery.count.limit, " +
			"and until then delivers nothing that lies more than share.partition.max.record.locks beyond it. To see the record:",
		command: g.showRecord(p),
		evidence: evidence(number("committed_offset", p.Share.Start, "offset"), number("done_past_start", p.DonePastStart(), "offsets"),
			number("pending", pending(pinned), "records")),
	}
	if severity != info {
		f.scaling = doesNotHelp("any other would be given the same record")
	}
	return found(f)
}
