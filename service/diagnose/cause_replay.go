package diagnose

import (
	"fmt"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var replay = rule{
	cause:       lagv1.Cause_CAUSE_REPLAY,
	explainedBy: []*rule{&conflictingCommits},
	check: func(g group) outcome {
		rewound := g.where(func(p *partition) bool { return p.Replay().Known && p.Behind() && !isStalled(p) && !isLosing(p) })
		if len(rewound) == 0 {
			if len(g.where(isDraining)) > 0 && g.Window.Basis != lagv1.Basis_BASIS_COMMIT_LOG {
				return notChecked("a reset from before the group was watched shows only in __consumer_offsets, which was not read")
			}
			return ruledOut()
		}
		rewind := rewound[0].Replay().Value
		ago := max(time.Second, g.Window.Now().Wall().Sub(rewind.At))
		return found(finding{
			severity: info, confirmed: true, partitions: rewound,
			summary:  fmt.Sprintf("Commits moved back %s ago on %s, so records are being read again.", span(ago), lag.List(rewound)),
			advice:   "If the replay is intended, wait. If not, find who reset the offsets, or a seek() or auto.offset.reset in the application.",
			lasted:   lag.Some(ago),
			evidence: evidence(number("previous_offset", rewind.From, "offset"), number("new_offset", rewind.To, "offset")),
		})
	},
}
