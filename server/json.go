package server

import (
	"fmt"
	"slices"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"

	"github.com/lagquery/lagquery/server/quickjson"
)

// jsonFormat writes zeros and false, and leaves out what is unknown. EmitUnpopulated would write
// null for an absent message. Unknown fields in a body are refused.
var jsonFormat = jsonLine{&runtime.JSONPb{MarshalOptions: quickjson.Options}}

// JSON returns an answer as the HTTP API writes it.
func JSON(answer proto.Message) ([]byte, error) { return jsonFormat.Marshal(answer) }

// sharedJSON encodes a message once for all the streams that are sent it at about the same time.
type sharedJSON struct{ texts sync.Map }

func (s *sharedJSON) encode(message proto.Message) ([]byte, error) {
	const keptFor = 250 * time.Millisecond
	text, known := s.texts.LoadOrStore(message, sync.OnceValues(func() ([]byte, error) { return JSON(message) }))
	if !known {
		time.AfterFunc(keptFor, func() { s.texts.Delete(message) })
	}
	return text.(func() ([]byte, error))()
}

// jsonLine suits terminals: each answer ends with a newline, and holds nothing that they obey.
type jsonLine struct{ runtime.Marshaler }

func (j jsonLine) Marshal(v any) ([]byte, error) {
	if message, ok := v.(proto.Message); ok {
		const usualSize = 6 << 10
		return appendJSON(make([]byte, 0, usualSize), message)
	}
	return asLine(j.Marshaler.Marshal(v))
}

// answerBuffers spare each call the memory for its text. The collector empties the pool when it is not in use.
var answerBuffers = sync.Pool{New: func() any { return new([]byte) }}

// appendJSON needs an empty buffer.
func appendJSON(buffer []byte, message proto.Message) ([]byte, error) {
	return asLine(quickjson.Append(buffer, message))
}

func asLine(text []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return append(escapeInvisible(text), '\n'), nil
}

// escapeInvisible covers what JSON allows raw in a string: C1 controls and bidi overrides, for example.
func escapeInvisible(text []byte) []byte {
	invisible := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	if !slices.ContainsFunc(text, func(b byte) bool { return b > '~' }) {
		return text
	}
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if !invisible(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
