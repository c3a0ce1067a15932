package terminal

import (
	"fmt"
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	cursorHome = "\x1b[H"
	eraseRight = "\x1b[K"
	eraseBelow = "\x1b[J"
)

// LiveLag draws an answer over the one before or, off a terminal, adds a line for it.
func (s Screen) LiveLag(request *lagv1.GetGroupLagRequest, answer *lagv1.GroupLag) {
	readAt := answer.GetObservedAt().AsTime()
	if s.Columns == 0 {
		s.line(span{text: readAt.Format(time.RFC3339) + " " + answer.GetSummary()})
		return
	}
	var drawn strings.Builder
	frame := s
	frame.Out = &drawn
	frame.line(span{"Read at " + readAt.Format(time.TimeOnly) + " UTC. Ctrl-C stops.", dim})
	frame.Lag(request, answer)
	lines := strings.Split(strings.TrimSuffix(drawn.String(), "\n"), "\n")
	// A frame that scrolled would push its summary off the top.
	if room := s.Rows - 2; room > 0 && len(lines) > room+1 {
		lines = append(lines[:room], s.paint(span{clip("… and "+lag.Plural(len(lines)-room, "more line")+": --limit shows the worst partitions", s.Columns), dim}))
	}
	fmt.Fprint(s.Out, cursorHome+eraseRight+strings.Join(lines, "\n"+eraseRight)+"\n"+eraseBelow)
}

// LiveLagLost says that the last answer is no longer being renewed.
func (s Screen) LiveLagLost(why string) {
	s.prose(span{}, span{"The lag is unknown now; retrying: " + why, yellow})
}
