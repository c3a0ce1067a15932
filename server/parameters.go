package server

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lagquery/lagquery/internal/timespan"
)

// parameters are what a URL says about a call.
type parameters struct {
	path     map[string]string
	rawQuery string
}

// fill refuses whatever it cannot use, by name.
func (p parameters) fill(req proto.Message) error {
	for name, value := range p.path {
		if !utf8.ValidString(value) {
			return badParameter(name, "is not valid UTF-8")
		}
		if err := runtime.PopulateFieldFromPath(req, name, value); err != nil {
			return badParameter(name, "in the path cannot be %s", quote(value))
		}
	}
	seen := map[protoreflect.Name]bool{}
	for pair := range strings.SplitSeq(p.rawQuery, "&") {
		if pair == "" {
			continue
		}
		name, value, err := decodePair(pair)
		if err != nil {
			return err
		}
		if err := p.set(req, name, value, seen); err != nil {
			return err
		}
	}
	return nil
}

// fillFromMap reads values exactly as if they had come in a query.
func fillFromMap(req proto.Message, values map[string]string) error {
	query := url.Values{}
	for name, value := range values {
		query.Set(name, value)
	}
	return parameters{rawQuery: query.Encode()}.fill(req)
}

// decodePair stands in for url.ParseQuery, whose errors do not say which parameter is at fault.
func decodePair(pair string) (name, value string, err error) {
	rawName, rawValue, _ := strings.Cut(pair, "=")
	if name, err = url.QueryUnescape(rawName); err != nil {
		return "", "", badParameter(rawName, "has a bad percent escape in its name")
	}
	if value, err = url.QueryUnescape(rawValue); err != nil {
		return "", "", badParameter(name, "has a bad percent escape: write %% as %%25")
	}
	if !utf8.ValidString(value) {
		return "", "", badParameter(name, "is not valid UTF-8")
	}
	return name, value, nil
}

func (p parameters) set(req proto.Message, name, value string, seen map[protoreflect.Name]bool) error {
	fields := req.ProtoReflect().Descriptor().Fields()
	field := fieldNamed(fields, name)
	if field == nil {
		return badParameter(name, "is unknown: this call takes %s", cmp.Or(fieldNames(fields), "no parameters"))
	}
	if seen[field.Name()] && !field.IsList() {
		return badParameter(name, "is given more than once")
	}
	seen[field.Name()] = true
	if inPath, ok := p.path[field.TextName()]; ok && inPath != value {
		return badParameter(name, "is %s, but the path says %s: give only one", quote(value), quote(inPath))
	}
	switch err := SetField(req, field, value); {
	case err == nil:
		return nil
	case holds(field, "google.protobuf.Timestamp") && strings.Contains(value, " "):
		return badParameter(name, "%v, not %s: in a URL, write + as %%2B", err, quote(value))
	default:
		return badParameter(name, "%v, not %s", err, quote(value))
	}
}

// SetField parses a value as a query gives it. Its error says what form the value must have.
func SetField(req proto.Message, field protoreflect.FieldDescriptor, value string) error {
	if holds(field, "google.protobuf.Duration") {
		span, err := timespan.Parse(value)
		if err != nil {
			return err
		}
		value = span.String()
	}
	if runtime.PopulateFieldFromPath(req, field.TextName(), value) != nil {
		return errors.New("must be " + expectedForm(field))
	}
	return nil
}

// fieldNamed accepts both spellings: exclude_topics and excludeTopics.
func fieldNamed(fields protoreflect.FieldDescriptors, name string) protoreflect.FieldDescriptor {
	if field := fields.ByTextName(name); field != nil {
		return field
	}
	return fields.ByJSONName(name)
}

func fieldNames(fields protoreflect.FieldDescriptors) string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = fields.Get(i).TextName()
	}
	return strings.Join(names, ", ")
}

func holds(field protoreflect.FieldDescriptor, message protoreflect.FullName) bool {
	return field.Message() != nil && field.Message().FullName() == message
}

func expectedForm(field protoreflect.FieldDescriptor) string {
	switch kind := field.Kind(); {
	case kind == protoreflect.BoolKind:
		return "true or false"
	case kind == protoreflect.Int32Kind:
		return "a whole number that fits in 32 bits"
	case kind == protoreflect.Int64Kind:
		return "a whole number"
	case kind == protoreflect.DoubleKind:
		return "a number"
	case holds(field, "google.protobuf.Timestamp"):
		return "a time with its zone, such as 2026-03-01T09:00:00Z"
	default:
		return "a valid " + kind.String()
	}
}
