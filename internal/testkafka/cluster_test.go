package testkafka

import (
	"strings"
	"testing"
)

func wantStartToFail(t *testing.T, mention string) {
	t.Helper()
	cluster, err := Start(t.Context())
	if err == nil {
		cluster.Close()
		t.Fatal("a cluster started")
	}
	if !strings.Contains(err.Error(), mention) {
		t.Errorf("the error %q does not mention %q", err, mention)
	}
}

func TestAMistypedKindDoesNotFallBackToKfake(t *testing.T) {
	t.Setenv(kindVariable, "rael")
	wantStartToFail(t, `"rael"`)
}

func TestARealBrokerThatCannotStartIsAnError(t *testing.T) {
	t.Setenv(kindVariable, "real")
	t.Setenv("PATH", t.TempDir())
	wantStartToFail(t, "ended")
}
