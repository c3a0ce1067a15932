package main

import (
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lagquery/lagquery/internal/timespan"
	"github.com/lagquery/lagquery/server"
)

// fieldUsage has the request fields that are flags. The group is an argument, wait is what
// --timeout sets, and soft concerns only HTTP.
var fieldUsage = map[protoreflect.Name]string{
	"cluster":           "`name` of the cluster, where there are several",
	"topics":            "exactly these `topics`, with commas between (default: all of the group's)",
	"exclude_topics":    "`topics` to leave out, with commas between",
	"offsets_only":      "read no records: quicker, but pending is an upper bound and ages are unknown",
	"max_age":           "accept an answer up to this `duration` old",
	"limit":             "list only this `number` of partitions, unknown and worst first",
	"window":            "longest `duration` to watch the group (default 12s)",
	"stall_after":       "no wait for a commit under this `duration` is a stall (default: 2m, or sooner if far outside the partition's rhythm)",
	"consumers":         "what if the group had this `number` of consumers?",
	"target":            "what would it take to be caught up in this `duration`?",
	"consume_rate":      "what if the whole group cleared this `number` of records a second?",
	"pause":             "what if the group stopped for this `duration`, from now?",
	"utilization":       "`share` of its speed that the busiest consumer should need (default 0.7)",
	"consumer_rate":     "`number` of records a second that one consumer clears, where none was measured",
	"min":               "smallest `number` to recommend; 0 lets an idle group go down to none",
	"max":               "largest `number` to recommend",
	"since":             "how far back to look: a `duration` such as 6h or 7d (default 1h)",
	"start":             "look from this `time`, with its zone, in place of --since: 2026-03-01T09:00:00+01:00",
	"end":               "look up to this `time`, with its zone (default: now)",
	"points":            "about this `number` of points (default 120)",
	"partitions":        "only these partitions, as `topic/partition,...`",
	"max_pending":       "pass with at most this `number` of records pending, in place of the default rule",
	"max_time_lag":      "pass with no unread record older than this `duration`, in place of the default rule",
	"records":           "pass once the group has committed past each of these records, as `topic/partition@offset,...`",
	"fixed_end":         "pass once all that was written before now is committed, however long that takes",
	"min_members":       "smallest `number` of members that must own a partition",
	"partition_slack":   "`number` of offsets to forgive on each partition, under the default rule or --fixed-end",
	"allow_expired":     "pass although records were deleted before they were read",
	"allow_uncommitted": "pass although some partitions hold records and have no commit",
}

func addFieldFlags(flags *pflag.FlagSet, request proto.Message, usages map[protoreflect.Name]string) {
	fields := request.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if usage, ok := usages[field.Name()]; ok {
			flag := flags.VarPF(&fieldFlag{request: request, field: field}, flagName(field.TextName()), "", usage)
			if field.Kind() == protoreflect.BoolKind {
				flag.NoOptDefVal = "true"
			}
		}
	}
}

func flagName(field string) string { return strings.ReplaceAll(field, "_", "-") }

// flagsByField leaves out the other flags: a cluster's ca_file is not --ca-file.
func flagsByField(flags *pflag.FlagSet) map[string]string {
	byField := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if f, ok := flag.Value.(*fieldFlag); ok {
			byField[f.field.TextName()] = "--" + flag.Name
		}
	})
	return byField
}

// fieldFlag sets its field only when it is given, so --max-pending 0 differs from no limit.
type fieldFlag struct {
	request proto.Message
	field   protoreflect.FieldDescriptor
	given   bool
	text    string
}

func (f *fieldFlag) Type() string   { return f.field.Kind().String() }
func (f *fieldFlag) String() string { return f.text }

func (f *fieldFlag) Set(text string) error {
	if f.given && !f.field.IsList() {
		return errors.New("it is given twice: keep one")
	}
	if !utf8.ValidString(text) {
		return errors.New("it is not valid UTF-8")
	}
	f.given, f.text = true, text
	return server.SetField(f.request, f.field, text)
}

// spanFlag is a duration that is no field of a request.
type spanFlag time.Duration

func (f *spanFlag) Type() string   { return "duration" }
func (f *spanFlag) String() string { return time.Duration(*f).String() }

func (f *spanFlag) Set(text string) error {
	span, err := timespan.Parse(text)
	*f = spanFlag(span)
	return err
}

// outputFormat is the value of --output.
type outputFormat string

const (
	tableOutput outputFormat = "table"
	jsonOutput  outputFormat = "json"
)

func (o *outputFormat) Type() string   { return "format" }
func (o *outputFormat) String() string { return string(*o) }

func (o *outputFormat) Set(text string) error {
	if *o = outputFormat(text); *o != tableOutput && *o != jsonOutput {
		return errors.New("must be table or json")
	}
	return nil
}
