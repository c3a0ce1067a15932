package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func diffFields(t *testing.T, got proto.Message, expected string, args ...any) string {
	t.Helper()
	var want, actual any
	must(t, yaml.Unmarshal([]byte("{"+strings.ReplaceAll(fmt.Sprintf(expected, args...), "\t", " ")+"}"), &want))

	// A misspelt name would otherwise count as an absent field.
	wantJSON, err := json.Marshal(want)
	must(t, err)
	must(t, protojson.Unmarshal(wantJSON, got.ProtoReflect().New().Interface()))

	gotJSON, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(got)
	must(t, err)
	must(t, json.Unmarshal(gotJSON, &actual))
	return cmp.Diff(project(want, want), project(actual, want))
}

// project keeps the parts of value that shape names, with scalars as text, since JSON quotes an int64.
func project(value, shape any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		fields, ok := shape.(map[string]any)
		if !ok {
			return value
		}
		kept := map[string]any{}
		for name, field := range fields {
			kept[name] = project(value[name], field)
		}
		return kept
	case []any:
		items, _ := shape.([]any)
		for i := range min(len(value), len(items)) {
			value[i] = project(value[i], items[i])
		}
		return value
	default:
		return fmt.Sprint(value)
	}
}

func TestExpectationsTellAbsentFromZeroAndCountListItems(t *testing.T) {
	answer := &lagv1.GroupLag{MinLag: new(int64(0)), Partitions: []*lagv1.PartitionLag{{Lag: new(int64(5))}}}
	for expected, matches := range map[string]bool{
		`min_lag: 0, max_lag: null, complete: false, partitions: [{lag: 5, pending: null}]`: true,

		`min_lag: null`:              false,
		`max_lag: 0`:                 false,
		`complete: true`:             false,
		`partitions: []`:             false,
		`partitions: [{lag: 6}]`:     false,
		`partitions: [{lag: 5}, {}]`: false,
	} {
		wantEqual(t, expected+" matches", diffFields(t, answer, "%s", expected) == "", matches)
	}
}
