package main

import (
	"fmt"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// offsetsPerFlag keeps an argument under Linux's 128 KiB, even with the longest topic names.
const offsetsPerFlag = 400

// undoArgs puts back every commit that was changed, or may have been. It is nil if there is none.
func undoArgs(request *lagv1.ResetOffsetsRequest, answer *lagv1.ResetOffsetsResponse) []string {
	var entries []string
	for _, c := range answer.GetChanges() {
		if c.PreviousOffset != nil && (c.GetError() == "" || strings.HasPrefix(c.GetError(), lag.CommitInDoubt)) {
			entries = append(entries, fmt.Sprintf("%s/%d=%d", c.GetTopic(), c.GetPartition(), c.GetPreviousOffset()))
		}
	}
	if !request.GetExecute() || len(entries) == 0 {
		return nil
	}
	args := []string{"--cluster=" + answer.GetCluster()}
	for some := range slices.Chunk(entries, offsetsPerFlag) {
		args = append(args, "--to-offsets="+strings.Join(some, ","))
	}
	if request.GetForce() {
		args = append(args, "--force")
	}
	return append(args, "--execute", "--", request.GetGroup())
}
