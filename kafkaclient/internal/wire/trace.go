package wire

import (
	"context"
	"errors"
	"reflect"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/internal/tracing"
)

// outcomeOf is what a trace shows of an exchange.
func outcomeOf(response any, err error) tracing.Outcome {
	switch {
	case errors.Is(err, context.Canceled):
		return tracing.Outcome{Abandoned: true}
	case errors.Is(err, sarama.ErrUnsupportedVersion): // how we learn that a broker is older
		return tracing.Outcome{ErrorCode: int16(sarama.ErrUnsupportedVersion)}
	case err != nil:
		return tracing.Outcome{Failure: InWords(err)}
	}
	code := firstErrorCode(reflect.ValueOf(response))
	if code == sarama.ErrNoError || code == sarama.ErrGroupIDNotFound { // how we learn that a group is of another type
		return tracing.Outcome{ErrorCode: int16(code)}
	}
	return tracing.Outcome{ErrorCode: int16(code), Failure: InWords(code)}
}

// firstErrorCode searches a response of any kind, since Kafka puts codes on groups, topics and partitions alike.
// sarama gives most of them a type, and kmsg gives them a name.
func firstErrorCode(v reflect.Value) (code sarama.KError) {
	switch v.Kind() {
	case reflect.Int16:
		if v.Type() == reflect.TypeFor[sarama.KError]() {
			return sarama.KError(v.Int())
		}
	case reflect.Pointer:
		return firstErrorCode(v.Elem())
	case reflect.Struct:
		for i := 0; i < v.NumField() && code == 0; i++ {
			switch field := v.Field(i); {
			case !field.CanInterface():
			case field.Kind() == reflect.Int16 && v.Type().Field(i).Name == "ErrorCode":
				code = sarama.KError(field.Int())
			default:
				code = firstErrorCode(field)
			}
		}
	case reflect.Slice:
		if kind := v.Type().Elem().Kind(); kind == reflect.Struct || kind == reflect.Pointer {
			for i := 0; i < v.Len() && code == 0; i++ {
				code = firstErrorCode(v.Index(i))
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); code == 0 && entries.Next(); {
			code = firstErrorCode(entries.Value())
		}
	}
	return code
}
