package recordbatch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// ErrOverBudget is returned once a Budget is spent.
	ErrOverBudget = errors.New("the records are too large to decompress")
	// ErrTooLarge is the ErrOverBudget of a batch that no Budget would be enough for.
	ErrTooLarge = fmt.Errorf("%w", ErrOverBudget)
)

// maxPiece bounds what one record, or one batch that cannot be streamed, may take of a Budget, so
// that a huge one does not starve the rest.
const maxPiece = 4 << 20

// Budget is a number of bytes that may be decoded. It is safe for concurrent use.
type Budget struct{ left atomic.Int64 }

// NewBudget returns a Budget of that many bytes.
func NewBudget(bytes int64) *Budget {
	b := &Budget{}
	b.left.Store(bytes)
	return b
}

// Take spends bytes, if that many are left.
func (b *Budget) Take(bytes int64) bool {
	if b.left.Add(-bytes) >= 0 {
		return true
	}
	b.left.Add(bytes)
	return false
}

// Left is what may still be taken.
func (b *Budget) Left() int64 { return max(0, b.left.Load()) }

// Refund returns bytes that were taken and not used. A negative number charges for more than was taken.
func (b *Budget) Refund(bytes int64) { b.left.Add(bytes) }

// Record is one record. Key and Value are valid only until the next is read.
type Record struct {
	Offset int64
	// Time is zero when the record has no timestamp.
	Time       time.Time
	Key, Value []byte
}

// Records yields the batch's records, decompressing only as far as the caller reads.
// Nothing follows an error.
func (b *Batch) Records(budget *Budget) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		stream, release, err := b.decompress(budget)
		if err != nil {
			yield(Record{}, err)
			return
		}
		defer release()
		d := decoder{batch: b, stream: byBytes(stream), budget: budget}
		for range b.Count() {
			record, err := d.next()
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

type byteStream interface {
	io.Reader
	io.ByteReader
}

// byBytes spares a buffer for records that are in memory already.
func byBytes(stream io.Reader) byteStream {
	if inMemory, ok := stream.(*bytes.Reader); ok {
		return inMemory
	}
	return bufio.NewReader(stream)
}

type decoder struct {
	batch  *Batch
	stream byteStream
	budget *Budget
	buffer []byte
	total  int64
}

func (d *decoder) next() (Record, error) {
	length, err := binary.ReadVarint(d.stream)
	if err != nil || length < 0 {
		return Record{}, ErrCorrupt
	}
	if length > maxPiece || d.total+length > 2*maxPiece {
		return Record{}, ErrTooLarge
	}
	if !d.budget.Take(length) {
		return Record{}, ErrOverBudget
	}
	d.total += length
	d.batch.decoded += length
	d.buffer = binary.AppendVarint(d.buffer[:0], length)
	prefix := len(d.buffer)
	d.buffer = slices.Grow(d.buffer, int(length))[:prefix+int(length)]
	var r kmsg.Record
	if _, err := io.ReadFull(d.stream, d.buffer[prefix:]); err != nil || r.UnsafeReadFrom(d.buffer) != nil {
		return Record{}, ErrCorrupt
	}
	if r.OffsetDelta < 0 || r.OffsetDelta > d.batch.header.LastOffsetDelta {
		return Record{}, ErrCorrupt
	}
	return Record{Offset: d.batch.First() + int64(r.OffsetDelta), Time: d.batch.timeOf(r), Key: r.Key, Value: r.Value}, nil
}

func (b *Batch) timeOf(r kmsg.Record) time.Time {
	millis := b.header.FirstTimestamp + r.TimestampDelta64
	if b.has(logAppendTimeFlag) {
		millis = b.header.MaxTimestamp // the broker overwrites only this
	}
	return Time(millis)
}

// Time converts a Kafka timestamp. Kafka writes -1 for none, and some producers 0.
func Time(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Visit goes through the live records of a fetch, from an offset on.
func Visit(data []byte, aborts []Abort, from int64, budget *Budget, visit func(Record)) error {
	for batch, err := range All(data, aborts) {
		if err != nil {
			return err
		}
		if batch.Live() {
			for record, err := range batch.Records(budget) {
				if err != nil {
					return err
				}
				if record.Offset >= from {
					visit(record)
				}
			}
		}
		from = max(from, batch.Last()+1)
	}
	return nil
}
