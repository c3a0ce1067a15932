package slack

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/timespan"
)

// help lists the commands, after the mistake that called for it, if there was one.
func (q question) help(mistake error) *message {
	m := private("How to ask lagquery")
	if mistake != nil {
		m.prose("That was not understood: " + mistake.Error() + ".")
		q.suggestVerb(m, q.group)
	}
	var lines strings.Builder
	for _, command := range [][2]string{
		{"GROUP", "How far behind is it?"},
		{"eta GROUP", "When will it catch up?"},
		{"why GROUP", "Why is it stalled or falling behind?"},
		{"history GROUP [6h]", "How has its lag moved, in the last hour or in this time?"},
		{"groups [GLOB]", "Which groups are furthest behind?"},
		{"help", "This list"},
	} {
		fmt.Fprintf(&lines, "%s  %s\n", code(q.slash+" "+command[0], nameBytes), command[1])
	}
	return m.markup(lines.String() + "Add `cluster=NAME` to choose a cluster. Put quotes around a name that has spaces, or is also a command.")
}

// failure is for the asker alone. The API's own message has the near names of a missing group.
func (q question) failure(err error) *message {
	problem := status.Convert(err)
	m := private("No answer").markup(":warning: No answer to " + q.typed())
	switch problem.Code() {
	case codes.DeadlineExceeded:
		m.prose("It took longer than " + timespan.Format(answerWithin.Seconds()) + ": ask again.")
	case codes.NotFound, codes.PermissionDenied, codes.InvalidArgument:
		m.prose(problem.Message())
		q.suggestVerb(m, "")
		bare := question{slash: q.slash} // the cluster may be the mistake
		m.markup(bare.then(verbGroups, "").typed() + " lists the groups that you can ask about, and " + bare.then(verbHelp, "").typed() + " the commands.")
	default:
		m.prose(problem.Message())
	}
	return m
}

func (q question) suggestVerb(m *message, group string) {
	switch {
	case q.nearVerb == "":
		return
	case q.nearVerb == verbHelp:
		group = ""
	case q.nearVerb != verbGroups && group == "":
		group = "GROUP"
	}
	m.markup("Did you mean " + q.then(q.nearVerb, group).typed() + "?")
}

// then is another question for the same cluster.
func (q question) then(verb, group string) question {
	return question{slash: q.slash, verb: verb, group: group, cluster: q.cluster}
}

func (q question) typed() string { return code(q.String(), commandBytes) }
