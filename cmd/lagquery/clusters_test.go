package main

import (
	"io"
	"strings"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

func TestAVariableDoesNotAllowResetsOnAFilesCluster(t *testing.T) {
	t.Setenv("LAGQUERY_BROKERS", silentAddress(t))
	flags := newWaitCommand().Flags()
	must(t, flags.Parse([]string{"--config", writeFile(t, "clusters: [{name: prod, brokers: '"+silentAddress(t)+"'}]")}))
	c, closeClient, err := connect(flags, io.Discard)
	must(t, err)
	defer closeClient()
	_, err = c.ResetOffsets(authz.With(t.Context(), authz.Unrestricted("operator", authz.Admin)), &lagv1.ResetOffsetsRequest{Group: "g"})
	if err == nil || !strings.Contains(err.Error(), `"prod" does not have allow_reset`) {
		t.Errorf("got %v", err)
	}
}
