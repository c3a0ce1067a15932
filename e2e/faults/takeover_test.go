package faults

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
)

// Apache Kafka's new coordinator answers from its own high watermark, which trails the old one's
// until the followers have fetched. Each of these imitates that, and returns how to end it.
var trailingCoordinators = map[string]func(*fakeRig, *group) (catchUp func()){
	"without the group": func(r *fakeRig, g *group) func() {
		keys := []kmsg.Key{kmsg.OffsetFetch, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe}
		successor := []int32{r.cluster.CoordinatorFor(g.name)}
		return r.cluster.Fault(kfake.Fault{Keys: keys, Nodes: successor, Group: g.name, Err: kerr.GroupIDNotFound, Count: -1}).Remove
	},
	"with an older commit": func(r *fakeRig, g *group) func() {
		must(r.t, r.stage.Commit(r.t.Context(), g.name, g.topic, stage.Offsets{0: 0}))
		return func() { must(r.t, g.consume(r.t.Context())) }
	},
}

func TestANewCoordinatorThatTrailsTheOldOneIsWaitedFor(t *testing.T) {
	for name, trail := range trailingCoordinators {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				g := r.placeGroup("orders", false, faulty, 1)
				r.awaitRecovery()
				r.evacuate(faulty)
				catchUp, answered := trail(r, g), make(chan graded)
				go func() { answered <- r.ask(g, askLag(true)) }()
				time.Sleep(500 * time.Millisecond)
				catchUp()
				if a := <-answered; a.grade != right {
					r.t.Error(a)
				}
			})
		})
	}
}

func TestCommitsThatTrulyWentWhileTheCoordinatorMovedAreBelievedInTime(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		g := r.placeGroup("orders", false, faulty, 1)
		r.awaitRecovery()
		r.evacuate(faulty)
		must(r.t, g.become(state{{end: g.now()[0].end}}, func() error {
			return r.stage.Commit(r.t.Context(), g.name, g.topic, stage.Offsets{0: 0})
		}))
		if took := r.awaitRecovery(); took > recoveryLimit {
			r.t.Errorf("a reset was doubted for %v", took)
		}
	})
}
