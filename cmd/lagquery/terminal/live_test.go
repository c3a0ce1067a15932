package terminal

import (
	"strings"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestALiveFrameReplacesTheLastAndFitsTheTerminal(t *testing.T) {
	answer := &lagv1.GroupLag{Summary: "far\x1b[2Jbehind"}
	for i := range int32(100) {
		answer.Partitions = append(answer.Partitions, &lagv1.PartitionLag{Topic: "orders", Partition: i})
	}
	var drawn, logged strings.Builder
	Screen{Out: &drawn, Columns: 100, Rows: 24}.LiveLag(nil, answer)
	if got := drawn.String(); !strings.HasPrefix(got, cursorHome) || !strings.HasSuffix(got, eraseBelow) || strings.Count(got, "\n") != 23 ||
		!strings.Contains(got, `far\x1b[2Jbehind`) || !strings.Contains(got, "more lines") {
		t.Errorf("on a terminal: %q", got)
	}
	if (Screen{Out: &logged}).LiveLag(nil, answer); logged.String() != `1970-01-01T00:00:00Z far\x1b[2Jbehind`+"\n" {
		t.Errorf("off a terminal: %q", logged.String())
	}
}
