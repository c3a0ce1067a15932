package faults

import (
	"testing"
	"time"
)

func TestAnswersFollowATopicThatChanges(t *testing.T) {
	for name, change := range map[string]func(*fakeRig, *group){
		"deleted": (*fakeRig).deleteTopic,
		"recreated after a while": func(r *fakeRig, g *group) {
			r.deleteTopic(g)
			time.Sleep(time.Second)
			r.recreateTopic(g, 2)
		},
		"recreated again and again": func(r *fakeRig, g *group) {
			for i := range 20 {
				r.deleteTopic(g)
				r.recreateTopic(g, 1+i%4)
				time.Sleep(101 * time.Millisecond)
			}
		},
		"grown": func(r *fakeRig, g *group) {
			for range 3 {
				r.growTopic(g)
				time.Sleep(time.Second)
				must(r.t, g.consume(r.t.Context()))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				stuck, level := r.addGroup("stuck", 3, true), r.addGroup("level", 3, false)
				r.network.SetDelay(40 * time.Millisecond) // so that changes fall between a call's round trips
				r.endure(func() {
					change(r, stuck)
					change(r, level)
				})
			})
		})
	}
}
