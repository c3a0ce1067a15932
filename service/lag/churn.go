package lag

import "time"

// betweenDeploys is the least calm that parts one deploy from its rollback.
const betweenDeploys = 90 * time.Second

// Looping is Churning, apart from two deploys with a calm between them, which together replace every member twice.
func Looping(rebalances []Rebalance) bool {
	for i := len(rebalances) - 1; i > 1; i-- {
		if began := rebalances[i].From; began.Sub(rebalances[i-1].To) >= betweenDeploys && rebalances[i-1].Members > 0 {
			return Churning(rebalances[:i]) || churningSince(rebalances[i-1:], began)
		}
	}
	return Churning(rebalances)
}

// AfterEndedLoops drops each loop that a long calm has ended, so that the next deploy does not revive it.
func AfterEndedLoops(rebalances []Rebalance) []Rebalance {
	for i := 1; i < len(rebalances); i++ {
		calm := rebalances[i].From.Sub(rebalances[i-1].To)
		// A stop after a long spell of work is no further crash: a back-off only doubles the time between two.
		mended := i == len(rebalances)-1 && rebalances[i].Members == 0 && calm >= max(betweenDeploys, 4*LongestCalm(rebalances[:i]))
		if (mended || calm > 2*max(betweenDeploys, LongestCalm(rebalances[:i]))) && Churning(rebalances[:i]) {
			return AfterEndedLoops(rebalances[i:])
		}
	}
	return rebalances
}

// LongestCalm is the longest time between two of the last few rebalances.
func LongestCalm(rebalances []Rebalance) (calm time.Duration) {
	for i := max(1, len(rebalances)-4); i < len(rebalances); i++ {
		calm = max(calm, rebalances[i].From.Sub(rebalances[i-1].To))
	}
	return calm
}

// Churning tells members that keep coming and going from scaling, and from a rolling deploy, which
// replaces each member once. A cooperative assignor takes a second round for each change.
func Churning(rebalances []Rebalance) bool { return churningSince(rebalances, 0) }

// churningSince excuses the short stays of members that joined before a time.
func churningSince(rebalances []Rebalance, since Time) bool {
	var most, returns, shortLived, changes, level int
	left := false
	for i, r := range rebalances {
		if r.Joined >= since {
			shortLived += r.ShortLived
		}
		if most = max(most, r.Members); i == 0 {
			continue
		}
		before := rebalances[i-1].Members
		if r.Members == before {
			level++
			continue
		}
		if changes++; left && r.Members > before {
			returns++
		}
		left = r.Members < before
	}
	return returns > max(1, most) || shortLived >= 2 || level >= changes+max(2, most)+1
}
