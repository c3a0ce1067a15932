package lag_test

import (
	"testing"

	"github.com/lagquery/lagquery/service/lag"
)

func TestALoopIsToldFromDeploysAndScaling(t *testing.T) {
	for name, c := range map[string]struct {
		members    []int
		shortLived int
		want       bool
	}{
		"scaling out and in":                      {[]int{2, 3, 4, 6, 4, 2}, 0, false},
		"cooperative scaling, in two rounds each": {[]int{2, 3, 3, 4, 4, 5, 5}, 0, false},
		"a rolling deploy":                        {[]int{3, 2, 3, 2, 3, 2, 3}, 0, false},
		"a rolling deploy of static members":      {[]int{3, 3, 3, 3}, 0, false},
		"more returns than members":               {[]int{3, 2, 3, 2, 3, 2, 3, 2, 3}, 0, true},
		"replacements that do not stay":           {[]int{9, 8, 9, 8, 9, 8}, 2, true},
		"the same members again and again":        {[]int{2, 2, 2, 2, 2}, 0, true},
	} {
		var rebalances []lag.Rebalance
		for _, n := range c.members {
			rebalances = append(rebalances, lag.Rebalance{Members: n})
		}
		if rebalances[len(rebalances)-1].ShortLived = c.shortLived; lag.Churning(rebalances) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
