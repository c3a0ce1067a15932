package cluster

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/lagquery/lagquery/service/lag"
)

// ErrHugeBatch is a batch that we hung up on.
var ErrHugeBatch = errors.New("a record batch is too large to read")

// ErrNoMarker is one that we hung up on because only a marker was wanted, and it is far too large for that.
var ErrNoMarker = errors.New("a record batch is no transaction marker")

// headBytes holds the headers of some 6,000 partitions without records.
const headBytes = 256 << 10

// firstWithRecords reads a Fetch response only as far as its first records, and names their partition.
// That is the one whose batch a broker sends whole. kmsg cannot decode a part of a response.
func firstWithRecords(body io.Reader, version int16) (tp lag.TopicPartition, found bool) {
	r := head{source: bufio.NewReader(io.LimitReader(body, headBytes))}
	from := func(first int16, bytes int) int {
		if version < first {
			return 0
		}
		return bytes
	}
	r.skip(4 + from(7, 6)) // the throttle; an error code and a session
	for topics := r.int32(); topics > 0 && r.err == nil; topics-- {
		tp.Topic = string(r.bytes(int(binary.BigEndian.Uint16(r.bytes(2)))))
		for partitions := r.int32(); partitions > 0 && r.err == nil; partitions-- {
			tp.ID = r.int32()
			r.skip(18 + from(5, 8)) // an error code, the end and the stable offset; the start
			aborts := min(max(0, int(r.int32())), headBytes)
			r.skip(16*aborts + from(11, 4)) // the preferred replica
			if r.int32() > 0 && r.err == nil {
				return tp, true
			}
		}
	}
	return lag.TopicPartition{}, false
}

// head gives zeros once it has failed.
type head struct {
	source *bufio.Reader
	err    error
}

func (h *head) bytes(count int) []byte {
	data := make([]byte, count)
	if h.err == nil {
		_, h.err = io.ReadFull(h.source, data)
	}
	return data
}

func (h *head) int32() int32 { return int32(binary.BigEndian.Uint32(h.bytes(4))) }

func (h *head) skip(count int) {
	if h.err == nil {
		_, h.err = h.source.Discard(count)
	}
}
