package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/tracing"
)

// Terms say what a request that kmsg encodes will accept.
type Terms struct {
	// OldestVersion is the lowest that will do. The request's own version is the highest.
	OldestVersion int16
	// Admit, if set, is told a response's size before memory is taken for it. If it returns an error
	// we hang up, and only then may it have read from the body.
	Admit func(size int64, body io.Reader) error
}

var errGarbled = errors.New("its response could not be decoded")

// declined is the error of Terms.Admit.
type declined struct{ error }

// Send carries a request that kmsg encodes. It goes over a connection that sarama set up,
// between two of sarama's own, and must be safe to repeat. The response has the version that was agreed.
// A broker that offers none of those accepted gives sarama.ErrUnsupportedVersion.
func Send[Response kmsg.Response](ctx context.Context, p *Pool, request kmsg.Request, terms Terms) (Response, error) {
	responses, _, err := SendAll(ctx, p, terms, request)
	return responses[0].(Response), err
}

// SendAll is Send for requests that succeed or fail together. Each has its own connection, as a broker
// serves one request of a connection at a time. All are written before any response is awaited.
// firstAt is when the first request was answered.
func SendAll(ctx context.Context, p *Pool, terms Terms, requests ...kmsg.Request) (responses []kmsg.Response, firstAt time.Time, err error) {
	responses = make([]kmsg.Response, len(requests))
	traced := make([]*tracing.Request, len(requests))
	for i, request := range requests {
		responses[i], traced[i] = request.ResponseKind(), tracing.Begin(ctx, "kafka", kmsg.NameForKey(request.Key()), p.address)
	}
	err = p.do(ctx, len(requests), func(all conns) (err error) {
		frames := make([][]byte, len(requests))
		for i, request := range requests {
			if frames[i], err = p.encode(all[i], request, responses[i], terms); err != nil {
				return err
			}
		}
		deadline := time.Now().Add(p.config.Net.ReadTimeout)
		for i, c := range all {
			if err := c.write(frames[i], deadline); err != nil {
				return err
			}
		}
		for i, c := range all {
			if err := c.read(responses[i], terms); err != nil {
				return err
			}
			if i == 0 {
				firstAt = time.Now()
			}
		}
		return nil
	})
	for i, request := range requests {
		p.report(kmsg.NameForKey(request.Key()), traced[i], responses[i], err)
	}
	if own, ok := errors.AsType[declined](err); ok {
		err = own.error
	}
	return responses, firstAt, err
}

// encode gives the response the version of the frame.
func (p *Pool) encode(c *conn, request kmsg.Request, response kmsg.Response, terms Terms) ([]byte, error) {
	newest := request.GetVersion()
	version, err := p.agree(c, request.Key(), terms.OldestVersion, newest)
	if err != nil {
		return nil, err
	}
	request.SetVersion(version)
	defer request.SetVersion(newest)
	response.SetVersion(version)
	const usualSize = 256
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(p.config.ClientID)).AppendRequest(make([]byte, 0, usualSize), request, correlationID)
	if frame == nil {
		return nil, sarama.PacketEncodingError{Info: "a name is too long"}
	}
	return frame, nil
}

// offer is the versions of each request that a broker has, and when it said so.
type offer struct {
	apis []sarama.ApiVersionsResponseKey
	at   time.Time
}

// A broker may be upgraded behind its address.
const offerLifetime = 10 * time.Minute

func (p *Pool) agree(c *conn, key, oldest, newest int16) (int16, error) {
	known := p.offer.Load()
	if known == nil || time.Since(known.at) > offerLifetime {
		response, err := c.broker.ApiVersions(&sarama.ApiVersionsRequest{})
		if err != nil {
			return 0, err
		}
		known = &offer{response.ApiKeys, time.Now()}
		p.offer.Store(known)
	}
	for _, api := range known.apis {
		if version := min(api.MaxVersion, newest); api.ApiKey == key && version >= max(api.MinVersion, oldest) {
			return version, nil
		}
	}
	return 0, sarama.ErrUnsupportedVersion
}

const correlationID = 1 << 30 // far from sarama's, which count up from 0

func (c *conn) write(frame []byte, deadline time.Time) error {
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	_, err := c.socket.Write(frame)
	return err
}

func (c *conn) read(response kmsg.Response, terms Terms) error {
	if err := readResponse(c.reader, response, terms); err != nil {
		return err
	}
	if throttled, ok := response.(kmsg.ThrottleResponse); ok {
		if millis, afterwards := throttled.Throttle(); millis > 0 && afterwards {
			c.restsUntil = time.Now().Add(time.Duration(millis) * time.Millisecond)
			c.muted = response.Key() == kmsg.Fetch.Int16() // a quota on bytes must not hold up offsets too
		}
	}
	return nil
}

func readResponse(socket io.Reader, response kmsg.Response, terms Terms) error {
	var header [8]byte
	if _, err := io.ReadFull(socket, header[:]); err != nil {
		return err
	}
	size := int64(int32(binary.BigEndian.Uint32(header[:]))) - 4
	switch {
	case size < 0 || binary.BigEndian.Uint32(header[4:]) != correlationID:
		return errGarbled
	case terms.Admit != nil:
		if err := terms.Admit(size, io.LimitReader(socket, size)); err != nil {
			return declined{err}
		}
	case size > int64(sarama.MaxResponseSize):
		return errGarbled
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(socket, body); err != nil {
		return err
	}
	if response.IsFlexible() {
		body = afterTags(body)
	}
	if response.ReadFrom(body) != nil {
		return errGarbled
	}
	return nil
}

// afterTags skips the tagged fields that end a flexible header. It gives nil if they overrun.
func afterTags(body []byte) []byte {
	r := kbin.Reader{Src: body}
	for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
	return r.Src
}
