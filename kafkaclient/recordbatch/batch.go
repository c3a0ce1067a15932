// Package recordbatch reads the record batches in a fetch response, decompressing no more than it must.
package recordbatch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a batch's header, in Kafka's message format 2.
const (
	lengthEnd   = 12
	magicAt     = 16
	checksumEnd = 21

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

var (
	// ErrCorrupt is a batch that is not what its header says.
	ErrCorrupt = errors.New("a record batch is corrupt")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Batch is a record batch whose records are still encoded.
type Batch struct {
	header kmsg.RecordBatch
	// Aborted is set for the data of an aborted transaction.
	Aborted bool
	decoded int64
}

// Decoded is how much of a Budget its Records have taken.
func (b *Batch) Decoded() int64 { return b.decoded }

// First and Last are the offsets that the batch covers. Compaction may have removed any of them.
func (b *Batch) First() int64 { return b.header.FirstOffset }

// Last is inclusive.
func (b *Batch) Last() int64 { return b.header.FirstOffset + int64(b.header.LastOffsetDelta) }

// Count is the number of records that remain in it.
func (b *Batch) Count() int64 { return int64(b.header.NumRecords) }

// Size is the bytes that it takes in the log.
func (b *Batch) Size() int64 { return lengthEnd + int64(b.header.Length) }

// Live reports whether a read_committed consumer would be given records from it.
func (b *Batch) Live() bool { return !b.Aborted && !b.has(controlFlag) && b.Count() > 0 }

func (b *Batch) has(flag int16) bool { return b.header.Attributes&flag != 0 }

// Abort is where an aborted transaction begins. It runs to its producer's next marker.
type Abort struct{ ProducerID, FirstOffset int64 }

// All yields the whole batches in data. A cut-off batch at the end, which brokers may send, is
// no error. Nothing follows an error.
func All(data []byte, aborts []Abort) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		upcoming := slices.SortedFunc(slices.Values(aborts), func(a, b Abort) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		aborting := map[int64]bool{}
		for rest := data; ; {
			b, size, err := parse(rest)
			if err != nil {
				yield(nil, err)
			}
			if b == nil {
				return
			}
			for ; len(upcoming) > 0 && upcoming[0].FirstOffset <= b.Last(); upcoming = upcoming[1:] {
				aborting[upcoming[0].ProducerID] = true
			}
			if b.has(controlFlag) {
				delete(aborting, b.header.ProducerID)
			}
			b.Aborted = b.has(transactionalFlag) && aborting[b.header.ProducerID]
			if rest = rest[size:]; !yield(b, nil) {
				return
			}
		}
	}
}

// parse returns nil when data holds no whole batch.
func parse(data []byte) (b *Batch, size int, err error) {
	if len(data) <= magicAt {
		return nil, 0, nil
	}
	if magic := data[magicAt]; magic != 2 {
		return nil, 0, fmt.Errorf("records in message format %d are not read", magic)
	}
	size = lengthEnd + int(int32(binary.BigEndian.Uint32(data[lengthEnd-4:])))
	if size > len(data) {
		return nil, 0, nil
	}
	b = &Batch{}
	if size < checksumEnd || b.header.ReadFrom(data[:size]) != nil ||
		uint32(b.header.CRC) != crc32.Checksum(data[checksumEnd:size], castagnoli) ||
		b.First() < 0 || b.Last() < b.First() || b.Count() < 0 || b.Count()-1 > b.Last()-b.First() {
		return nil, 0, ErrCorrupt
	}
	return b, size, nil
}
