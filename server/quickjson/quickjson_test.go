package quickjson_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/server/quickjson"
)

func pick[T any](random *rand.Rand, values ...T) protoreflect.Value {
	return protoreflect.ValueOf(values[random.IntN(len(values))])
}

func randomValue(random *rand.Rand, field protoreflect.FieldDescriptor, empty func() protoreflect.Value) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		value := empty()
		if field.Message().ParentFile().Package() != "google.protobuf" {
			fill(random, value.Message())
		} else if stamp, ok := value.Message().Interface().(*timestamppb.Timestamp); ok {
			stamp.Seconds, stamp.Nanos = random.Int64N(1<<35), int32(pick[int32](random, 0, 1, 120, 5000, 7_000_000, 999_999_999).Int())
		}
		return value
	case protoreflect.EnumKind:
		return pick[protoreflect.EnumNumber](random, 0, 1, 2, 99)
	case protoreflect.BoolKind:
		return pick(random, true, false)
	case protoreflect.Int32Kind:
		return pick[int32](random, 0, -1, math.MaxInt32)
	case protoreflect.Int64Kind:
		return pick[int64](random, 0, math.MinInt64, math.MaxInt64)
	case protoreflect.DoubleKind:
		return pick(random, 0, 0.125, -1e-9, 1e300)
	default:
		return pick(random, "", "orders", `a"b\c`, "<\n\x00\x7f>", "é\u2028😀")
	}
}

func fill(random *rand.Rand, message protoreflect.Message) {
	for i := range message.Descriptor().Fields().Len() {
		switch field := message.Descriptor().Fields().Get(i); {
		case random.IntN(3) == 0:
		case field.IsList():
			for list := message.Mutable(field).List(); random.IntN(3) > 0 && list.Len() < 3; {
				list.Append(randomValue(random, field, list.NewElement))
			}
		default:
			message.Set(field, randomValue(random, field, func() protoreflect.Value { return message.NewField(field) }))
		}
	}
}

func decoded(t *testing.T, text []byte, err error) (value any) {
	t.Helper()
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func TestEveryMessageOfTheAPIIsWrittenAsProtojsonWritesIt(t *testing.T) {
	var checked int
	protoregistry.GlobalTypes.RangeMessages(func(kind protoreflect.MessageType) bool {
		if kind.Descriptor().ParentFile().Package() != "lagquery.v1" {
			return true
		}
		checked++
		for seed := range uint64(50) {
			message := kind.New()
			fill(rand.New(rand.NewPCG(seed, 1)), message)
			want, wantErr := quickjson.Options.Marshal(message.Interface())
			got, gotErr := quickjson.Append(nil, message.Interface())
			if diff := cmp.Diff(decoded(t, want, wantErr), decoded(t, got, gotErr)); diff != "" {
				t.Fatalf("%s: %s", kind.Descriptor().Name(), diff)
			}
		}
		return true
	})
	if checked < 20 {
		t.Errorf("only %d types were checked", checked)
	}
}

func BenchmarkTwelvePartitions(b *testing.B) {
	answer, offset := &lagv1.GroupLag{ObservedAt: timestamppb.Now()}, new(int64(123456))
	for range 12 {
		answer.Partitions = append(answer.Partitions, &lagv1.PartitionLag{
			Topic: "orders", CommittedOffset: offset, StartOffset: offset, EndOffset: offset, LastStableOffset: offset,
			Lag: offset, Pending: offset, Expired: offset, Blocked: offset,
		})
	}
	for name, write := range map[string]func([]byte, proto.Message) ([]byte, error){"quickjson": quickjson.Append, "protojson": quickjson.Options.MarshalAppend} {
		b.Run(name, func(b *testing.B) {
			buffer := make([]byte, 0, 8192)
			for b.Loop() {
				if _, err := write(buffer, answer); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
