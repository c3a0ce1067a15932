package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// offsetsPerFlag keeps an argument under Linux's 128 KiB, even with the longest topic names.
const offsetsPerFlag = 400

// connectionArgs repeats the flags that were given to say whom to ask.
func connectionArgs(given *pflag.FlagSet) []string {
	connection := pflag.NewFlagSet("", pflag.ContinueOnError)
	addClientFlags(connection)
	var args []string
	given.Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		if connection.Lookup(flag.Name) != nil {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return append(args, destinationFromVariables(given)...)
}

// destinationFromVariables keeps an undo that is pasted into another shell from reaching another cluster.
func destinationFromVariables(given *pflag.FlagSet) (args []string) {
	for _, key := range []string{serverKey, brokersKey, propertiesKey, configKey} {
		if given.Changed(flagName(key)) {
			return nil
		}
		if value := os.Getenv(envName(key)); value != "" {
			args = append(args, "--"+flagName(key)+"="+value)
		}
	}
	return args
}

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
