package lag

// Churning tells members that keep coming and going from scaling, and from a rolling deploy, which
// replaces each member once. A cooperative assignor takes a second round for each change.
// So many members that were replaced soon after joining are no sign of a loop.
func Churning(rebalances []Rebalance, replaced int) bool {
	var most, returns, shortLived, changes, level int
	left := false
	for i, r := range rebalances {
		if most, shortLived = max(most, r.Members), shortLived+r.ShortLived; i == 0 {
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
	return returns > max(1, most) || shortLived-replaced >= 2 || level >= changes+max(2, most)+1
}
