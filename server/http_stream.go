package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	// longestSilence is well inside the 60 s after which proxies cut a stream.
	longestSilence = 15 * time.Second
	// lastWriteTime is what a reader has left to take the end of its stream.
	lastWriteTime = time.Second
)

// framing is how a stream's messages are set apart.
type framing struct {
	contentType, before, after string
	// filler breaks a silence, and means nothing to a reader.
	filler string
}

var (
	// A space is ignored as the start of the next line, where an empty line would fail to parse.
	jsonLines = framing{contentType: "application/json", after: "\n", filler: " "}
	events    = framing{contentType: "text/event-stream", before: "data: ", after: "\n\n", filler: ":\n\n"}
)

func framingFor(r *http.Request) framing {
	if slices.ContainsFunc(r.Header.Values("Accept"), func(accepted string) bool { return strings.Contains(strings.ToLower(accepted), events.contentType) }) {
		return events
	}
	return jsonLines
}

// serveStream writes each answer as {"result":…}, and an error that follows as {"error":…}, as
// grpc-gateway does. An error before the first byte is returned, and gets its own HTTP status.
func (g *gateway) serveStream(w http.ResponseWriter, r *http.Request, rpc string, request proto.Message) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream, err := g.conn.open(ctx, rpc)
	if err != nil {
		return err
	}
	stream.start(request)

	out := streamWriter{w: w, framing: framingFor(r), ended: stream.ended, encoder: &g.streamed}
	for err == nil {
		select {
		case answer := <-stream.answers:
			err = out.message("result", answer)
		case <-time.After(longestSilence):
			err = out.write([]byte(out.filler))
		case <-stream.ended.Done():
			if err = context.Cause(stream.ended); errors.Is(err, io.EOF) {
				return nil
			}
			if !out.begun {
				return err
			}
			_ = out.message("error", status.Convert(err).Proto()) // fails only once the caller has gone
		}
	}
	if !out.begun {
		return err
	}
	return nil
}

type streamWriter struct {
	framing
	w       http.ResponseWriter
	ended   context.Context
	encoder *sharedJSON
	begun   bool
}

func (s *streamWriter) message(key string, message proto.Message) error {
	text, err := s.encoder.encode(message)
	if err != nil {
		return err
	}
	return s.write([]byte(s.before+`{"`+key+`":`), bytes.TrimSuffix(text, []byte("\n")), []byte("}"+s.after))
}

func (s *streamWriter) write(parts ...[]byte) error {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
		s.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds answers back
	}
	limitWriteTime(s.w, answerTimeout)
	defer s.hurryOnceEnded()()
	for _, part := range parts {
		if _, err := s.w.Write(part); err != nil {
			return err
		}
	}
	return http.NewResponseController(s.w).Flush()
}

// hurryOnceEnded keeps a reader who has stopped from holding up a shutdown. Once stop returns, the
// writer is not touched again.
func (s *streamWriter) hurryOnceEnded() (stop func()) {
	hurried := make(chan struct{})
	prevent := context.AfterFunc(s.ended, func() {
		limitWriteTime(s.w, lastWriteTime)
		close(hurried)
	})
	return func() {
		if !prevent() {
			<-hurried
		}
	}
}
