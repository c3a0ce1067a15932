package settings

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

func TestUndoNamesTheClusterThatAVariableNamed(t *testing.T) {
	t.Setenv("LAGQUERY_BROKERS", "127.0.0.1:1")
	for want, given := range map[string][]string{"--brokers=127.0.0.1:1": nil, "--server=127.0.0.1:2": {"--server=127.0.0.1:2"}} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		AddDestinationFlags(flags)
		if err := flags.Parse(given); err != nil {
			t.Fatal(err)
		}
		if got := DestinationArgs(flags); !slices.Equal(got, []string{want}) {
			t.Errorf("with %v, got %v", given, got)
		}
	}
}
