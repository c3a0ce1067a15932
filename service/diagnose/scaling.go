package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// scaling answers "would more consumers help?". Its zero value has no opinion.
type scaling struct {
	helps  lag.Maybe[bool]
	advice string
}

func helps(advice string) scaling { return scaling{lag.Some(true), advice} }

func doesNotHelp(why string) scaling {
	return scaling{lag.Some(false), "More consumers do not help: " + why + "."}
}

// scaleOut is the answer where capacity is what is short.
func (g group) scaleOut() scaling {
	members, useful := len(g.snapshot().Members), g.UsefulConsumers()
	switch {
	case members == 0:
		return scaling{advice: fmt.Sprintf("The group's consumers cannot be counted. More help only up to %d, the number of partitions to share.", useful)}
	case members >= useful:
		return doesNotHelp(fmt.Sprintf("%s already share %s, so make each faster or add partitions",
			lag.Plural(members, "member"), lag.Plural(len(g.Partitions), "partition")))
	default:
		return helps(fmt.Sprintf("More consumers help, up to %d (there are %d), unless they all wait on the same downstream system.", useful, members))
	}
}

// scalingOf takes the word of the first finding that has one.
func (g group) scalingOf(findings []*finding) scaling {
	for _, f := range findings {
		if f.scaling.advice != "" {
			return f.scaling
		}
	}
	switch g.Outcome {
	case lagv1.Outcome_OUTCOME_CAUGHT_UP:
		return doesNotHelp("the group keeps up")
	case lagv1.Outcome_OUTCOME_CATCHING_UP:
		return g.scaleOut()
	default:
		return scaling{advice: "Too little is known to say whether more consumers would help."}
	}
}
