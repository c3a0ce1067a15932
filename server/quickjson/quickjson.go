// Package quickjson writes the same JSON as protojson with EmitDefaultValues. protojson sorts and boxes
// every field of every message. This plans each type once, and leaves any type that is not plain to protojson.
//
// BenchmarkTwelvePartitions shows what that buys: an answer takes under a tenth of protojson's time, and no
// allocation in place of 300.
package quickjson

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Options are those whose output this package reproduces.
var Options = protojson.MarshalOptions{EmitDefaultValues: true}

// writer appends a value's JSON.
type writer func(out []byte, value reflect.Value) ([]byte, error)

var writers sync.Map // by the reflect.Type of a message pointer

// Append appends the message's JSON. Its types must not be recursive.
func Append(out []byte, message proto.Message) ([]byte, error) {
	value := reflect.ValueOf(message)
	if value.IsNil() {
		return writeSlowly(out, value)
	}
	return writerFor(value.Type())(out, value)
}

func writerFor(pointer reflect.Type) writer {
	if w, planned := writers.Load(pointer); planned {
		return w.(writer)
	}
	w := writer(writeSlowly)
	if fields, plain := plan(pointer); plain {
		w = fields.write
	} else if pointer == reflect.TypeFor[*timestamppb.Timestamp]() {
		w = writeTimestamp
	}
	writers.Store(pointer, w)
	return w
}

func writeSlowly(out []byte, value reflect.Value) ([]byte, error) {
	return Options.MarshalAppend(out, value.Interface().(proto.Message))
}

// writeTimestamp leaves the rare cases, with under nine digits after the point, to protojson.
func writeTimestamp(out []byte, value reflect.Value) ([]byte, error) {
	stamp := value.Interface().(*timestamppb.Timestamp)
	if !stamp.IsValid() || stamp.GetNanos()%1000 == 0 {
		return writeSlowly(out, value)
	}
	return stamp.AsTime().AppendFormat(out, `"2006-01-02T15:04:05.000000000Z"`), nil
}

type field struct {
	key   string
	index int
	write writer
}

type fields []field

// plan fails for well-known types, which have JSON forms of their own, and for oneofs and maps.
func plan(pointer reflect.Type) (planned fields, plain bool) {
	described := reflect.Zero(pointer).Interface().(proto.Message).ProtoReflect().Descriptor()
	if described.ParentFile().Package() == "google.protobuf" {
		return nil, false
	}
	for i := range pointer.Elem().NumField() {
		member := pointer.Elem().Field(i)
		tag := strings.Split(member.Tag.Get("protobuf"), ",")
		if len(tag) < 2 {
			continue
		}
		number, _ := strconv.Atoi(tag[1])
		description := described.Fields().ByNumber(protoreflect.FieldNumber(number))
		write := fieldWriter(description, member.Type)
		if write == nil {
			return nil, false
		}
		planned = append(planned, field{`"` + description.JSONName() + `":`, i, write})
	}
	return planned, len(planned) == described.Fields().Len()
}

func (planned fields) write(out []byte, message reflect.Value) (_ []byte, err error) {
	out = append(out, '{')
	opened, members := len(out), message.Elem()
	for _, f := range planned {
		value := members.Field(f.index)
		if value.Kind() == reflect.Pointer && value.IsNil() {
			continue
		}
		if len(out) > opened {
			out = append(out, ',')
		}
		if out, err = f.write(append(out, f.key...), value); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// roomForOne is more than most elements of a list take.
const roomForOne = 1 << 10

func fieldWriter(description protoreflect.FieldDescriptor, goType reflect.Type) writer {
	if description.IsMap() {
		return nil
	}
	if !description.IsList() {
		return valueWriter(description, goType)
	}
	element := valueWriter(description, goType.Elem())
	if element == nil {
		return nil
	}
	return func(out []byte, list reflect.Value) (_ []byte, err error) {
		out = append(out, '[')
		for i := range list.Len() {
			if cap(out)-len(out) < roomForOne {
				out = slices.Grow(out, len(out)+roomForOne) // append would grow a long text by only a quarter
			}
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = element(out, list.Index(i)); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
}

func valueWriter(description protoreflect.FieldDescriptor, goType reflect.Type) writer {
	switch description.Kind() {
	case protoreflect.MessageKind:
		return writerFor(goType)
	case protoreflect.EnumKind:
		return enumWriter(description.Enum().Values())
	case protoreflect.BoolKind:
		return func(out []byte, v reflect.Value) ([]byte, error) {
			return strconv.AppendBool(out, reflect.Indirect(v).Bool()), nil
		}
	case protoreflect.Int32Kind:
		return func(out []byte, v reflect.Value) ([]byte, error) {
			return strconv.AppendInt(out, reflect.Indirect(v).Int(), 10), nil
		}
	case protoreflect.Int64Kind:
		return func(out []byte, v reflect.Value) ([]byte, error) {
			return append(strconv.AppendInt(append(out, '"'), reflect.Indirect(v).Int(), 10), '"'), nil
		}
	case protoreflect.DoubleKind:
		return writeDouble
	case protoreflect.StringKind:
		return writeString
	default:
		return nil
	}
}

func enumWriter(values protoreflect.EnumValueDescriptors) writer {
	names := map[int64]string{}
	for i := range values.Len() {
		names[int64(values.Get(i).Number())] = strconv.Quote(string(values.Get(i).Name()))
	}
	return func(out []byte, v reflect.Value) ([]byte, error) {
		number := reflect.Indirect(v).Int()
		if name, known := names[number]; known {
			return append(out, name...), nil
		}
		return strconv.AppendInt(out, number, 10), nil
	}
}

func writeString(out []byte, v reflect.Value) ([]byte, error) {
	text := reflect.Indirect(v).String()
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' {
			return writeStandard(out, v)
		}
	}
	return append(append(append(out, '"'), text...), '"'), nil
}

// writeDouble leaves to the library what needs an exponent.
func writeDouble(out []byte, v reflect.Value) ([]byte, error) {
	if f := reflect.Indirect(v).Float(); f == 0 || math.Abs(f) >= 1e-6 && math.Abs(f) < 1e21 {
		return strconv.AppendFloat(out, f, 'f', -1, 64), nil
	}
	return writeStandard(out, v)
}

// writeStandard refuses a NaN or an infinity, which no answer holds.
func writeStandard(out []byte, v reflect.Value) ([]byte, error) {
	text, err := json.Marshal(v.Interface())
	return append(out, text...), err
}
