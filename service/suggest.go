package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/lagquery/lagquery/service/lag"
)

const maxSuggestions = 3

// explain adds near names to an error that says the group does not exist.
func (t target) explain(ctx context.Context, err error) error {
	if !hasReason(err, lag.GroupNotFound) {
		return err
	}
	near := nearNames(t.query.Group, lag.Filter(t.kafka.GroupNames(ctx), t.caller.SeesGroup))
	if len(near) == 0 {
		return err
	}
	return lag.Errorf(lag.GroupNotFound, "%s; did you mean %s?", err, strings.Join(near, " or "))
}

// nearNames finds typos, and names that a framework has added to, such as connect-<name>.
func nearNames(asked string, names []string) []string {
	type candidate struct {
		name     string
		distance int
	}
	wanted := strings.ToLower(asked)
	tolerance := min(3, 1+len(wanted)/4)
	var candidates []candidate
	for _, name := range names {
		have := strings.ToLower(name)
		extra := max(len(have)-len(wanted), len(wanted)-len(have))
		switch {
		case name == asked:
		case len(wanted) >= 3 && strings.Contains(have, wanted):
			candidates = append(candidates, candidate{name, extra})
		case extra <= tolerance:
			if distance := levenshtein.ComputeDistance(wanted, have); distance <= tolerance {
				candidates = append(candidates, candidate{name, distance})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	var quoted []string
	for _, c := range candidates[:min(len(candidates), maxSuggestions)] {
		quoted = append(quoted, strconv.Quote(c.name))
	}
	return quoted
}
