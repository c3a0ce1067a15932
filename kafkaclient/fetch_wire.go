package kafkaclient

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Version 11 is the last with a plain response header, and 4 the first that knows transactions.
const oldestFetch, newestFetch = 4, 11

var (
	errHugeBatch = errors.New("a record batch is too large to read")
	errGarbled   = errors.New("its response could not be decoded")
)

// fetch is the one request that sarama does not carry. Its decoder inflates every batch, drops the
// empty ones that compaction leaves, and fails a whole response for one bad batch. So the request
// goes over the connection that sarama set up, between two of sarama's own, and the batches come
// back as bytes.
func (n *node) fetch(ctx context.Context, request *kmsg.FetchRequest, maxResponse int32) (*kmsg.FetchResponse, error) {
	response := kmsg.NewPtrFetchResponse()
	err := n.pool.do(ctx, func(c *conn) error {
		version, err := n.fetchVersionOn(c)
		if err != nil {
			return err
		}
		request.Version, response.Version = version, version
		body, err := c.roundTrip(request, n.pool.config, maxResponse)
		if err == nil && response.ReadFrom(body) != nil {
			return errGarbled
		}
		c.muted = response.ThrottleMillis > 0 // a quota on bytes must not hold up offsets too
		return err
	})
	n.pool.count("Fetch", err)
	return response, err
}

func (n *node) fetchVersionOn(c *conn) (int16, error) {
	if known := n.fetchVersion.Load(); known != 0 {
		return int16(known), nil
	}
	versions, err := c.broker.ApiVersions(&sarama.ApiVersionsRequest{})
	if err != nil {
		return 0, err
	}
	for _, api := range versions.ApiKeys {
		if version := min(api.MaxVersion, newestFetch); api.ApiKey == kmsg.Fetch.Int16() && version >= max(api.MinVersion, oldestFetch) {
			n.fetchVersion.Store(int32(version))
			return version, nil
		}
	}
	return 0, sarama.ErrUnsupportedVersion
}

func (c *conn) roundTrip(request kmsg.Request, config *sarama.Config, maxResponse int32) ([]byte, error) {
	const correlationID = 1 << 30 // far from sarama's, which count up from 0
	if err := c.socket.SetDeadline(time.Now().Add(config.Net.ReadTimeout)); err != nil {
		return nil, err
	}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(config.ClientID)).AppendRequest(nil, request, correlationID)
	if _, err := c.socket.Write(frame); err != nil {
		return nil, err
	}
	var header [8]byte
	if _, err := io.ReadFull(c.socket, header[:]); err != nil {
		return nil, err
	}
	size := int32(binary.BigEndian.Uint32(header[:])) - 4
	switch {
	case size < 0 || binary.BigEndian.Uint32(header[4:]) != correlationID:
		return nil, errGarbled
	case size > maxResponse:
		return nil, errHugeBatch
	}
	body := make([]byte, size)
	_, err := io.ReadFull(c.socket, body)
	return body, err
}
