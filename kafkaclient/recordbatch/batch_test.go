package recordbatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type codec struct {
	number   int16
	compress func([]byte) []byte
}

var codecs = map[string]codec{
	"none":          {codecNone, func(plain []byte) []byte { return plain }},
	"gzip":          {codecGzip, streamed(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })},
	"snappy":        {codecSnappy, func(plain []byte) []byte { return snappy.Encode(nil, plain) }},
	"framed snappy": {codecSnappy, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
	"lz4":           {codecLZ4, streamed(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) })},
	"zstd": {codecZstd, streamed(func(w io.Writer) io.WriteCloser {
		encoder, _ := zstd.NewWriter(w) // fails only for a bad option
		return encoder
	})},
}

func streamed(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		if _, err := w.Write(plain); err != nil || w.Close() != nil {
			panic("compressing into memory failed")
		}
		return out.Bytes()
	}
}

// encode completes header with count records of that size, a second apart.
func encode(header kmsg.RecordBatch, c codec, count int32, size int) []byte {
	var plain []byte
	for i := range count {
		body := (&kmsg.Record{OffsetDelta: i, TimestampDelta64: 1000 * int64(i), Value: make([]byte, size)}).AppendTo(nil)[1:]
		plain = append(binary.AppendVarint(plain, int64(len(body))), body...)
	}
	header.Magic, header.NumRecords, header.Records = 2, count, c.compress(plain)
	header.LastOffsetDelta = max(header.LastOffsetDelta, count-1)
	header.Attributes |= c.number
	return seal(header.AppendTo(nil))
}

// seal gives a batch the length and checksum of its bytes.
func seal(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	binary.BigEndian.PutUint32(batch[checksumEnd-4:], crc32.Checksum(batch[checksumEnd:], castagnoli))
	return batch
}

type stamped struct{ offset, millis int64 }

func readAll(data []byte, budget *Budget) (records []stamped, err error) {
	for batch, err := range All(data, nil) {
		if err != nil {
			return records, err
		}
		for record, err := range batch.Records(budget) {
			if err != nil {
				return records, err
			}
			records = append(records, stamped{record.Offset, record.Time.UnixMilli()})
		}
	}
	return records, nil
}

func TestEveryCodecGivesOffsetsAndBothKindsOfTimestamp(t *testing.T) {
	for name, c := range codecs {
		created := encode(kmsg.RecordBatch{FirstOffset: 7, FirstTimestamp: 5000, MaxTimestamp: 6000}, c, 2, 50_000)
		appended := encode(kmsg.RecordBatch{FirstOffset: 9, FirstTimestamp: 5000, MaxTimestamp: 9000, Attributes: logAppendTimeFlag}, c, 2, 10)
		got, err := readAll(slices.Concat(created, appended), NewBudget(1<<20))
		if want := []stamped{{7, 5000}, {8, 6000}, {9, 9000}, {10, 9000}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
}

func TestABatchKnowsWhatItTookOfTheBudget(t *testing.T) {
	for name, c := range codecs {
		budget, decoded := NewBudget(8<<20), int64(0)
		for batch := range All(encode(kmsg.RecordBatch{}, c, 20, 50_000), nil) {
			for range batch.Records(budget) {
				break
			}
			decoded += batch.Decoded()
		}
		if taken := 8<<20 - budget.Left(); decoded != taken || taken < 50_000 {
			t.Errorf("%s: it reports %d bytes, and took %d", name, decoded, taken)
		}
	}
}

func TestABatchThatIsCutOffIsLeftOut(t *testing.T) {
	batch := encode(kmsg.RecordBatch{}, codecs["none"], 1, 10)
	for cut := range batch {
		if got, err := readAll(slices.Concat(batch, batch[:cut]), NewBudget(1<<20)); err != nil || len(got) != 1 {
			t.Fatalf("cut at %d: got %v, %v, want the first batch's record", cut, got, err)
		}
	}
}

func TestAnyChangeUnderTheChecksumIsCorruption(t *testing.T) {
	batch := encode(kmsg.RecordBatch{}, codecs["none"], 2, 10)
	for i := magicAt + 1; i < len(batch); i++ {
		changed := slices.Clone(batch)
		changed[i] ^= 1
		if _, err := readAll(changed, NewBudget(1<<20)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("byte %d changed: got %v", i, err)
		}
	}
}

func TestOneBatchCannotSpendALargeBudget(t *testing.T) {
	for name, c := range codecs {
		for _, count := range []int32{1, 12} {
			budget := NewBudget(32 << 20)
			_, err := readAll(encode(kmsg.RecordBatch{}, c, count, 12<<20/int(count)), budget)
			if !errors.Is(err, ErrOverBudget) || budget.Left() < 24<<20 {
				t.Errorf("%s, %d records: got %v with %d bytes left", name, count, err, budget.Left())
			}
		}
	}
}

func TestAnAbortRunsFromItsFirstOffsetToItsProducersMarker(t *testing.T) {
	const data, marker = transactionalFlag, transactionalFlag | controlFlag
	log := []struct {
		producer   int64
		attributes int16
		live       bool
	}{
		{1, data, true}, {1, marker, false}, {1, data, false}, {2, data, true}, {2, marker, false},
		{1, data, false}, {2, data, false}, {1, marker, false}, {1, data, true}, {2, data, false},
	}
	var fetched []byte
	for offset, b := range log {
		fetched = append(fetched, encode(kmsg.RecordBatch{FirstOffset: int64(offset), ProducerID: b.producer, Attributes: b.attributes}, codecs["none"], 1, 1)...)
	}
	seen := 0
	for batch, err := range All(fetched, []Abort{{ProducerID: 2, FirstOffset: 6}, {ProducerID: 1, FirstOffset: 2}}) {
		if err != nil || batch.Live() != log[seen].live {
			t.Fatalf("offset %d: error %v, want live = %v", seen, err, log[seen].live)
		}
		seen++
	}
	if seen != len(log) {
		t.Errorf("got %d batches, want %d", seen, len(log))
	}
}

// Each input is also tried with a right checksum, or few would reach the decoders.
func FuzzBatchesStayWithinTheirOffsetsAndBudget(f *testing.F) {
	for _, c := range codecs {
		f.Add(encode(kmsg.RecordBatch{FirstOffset: 3, FirstTimestamp: 1}, c, 3, 20))
		f.Add(encode(kmsg.RecordBatch{LastOffsetDelta: 5}, c, 0, 0))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkBounds(t, data)
		if len(data) > checksumEnd {
			checkBounds(t, seal(slices.Clone(data)))
		}
	})
}

func checkBounds(t *testing.T, data []byte) {
	const allowed = 1 << 16
	budget, decoded := NewBudget(allowed), 0
	for batch, err := range All(data, nil) {
		if err != nil {
			return
		}
		if batch.First() < 0 || batch.Count() < 0 || batch.Count()-1 > batch.Last()-batch.First() {
			t.Fatalf("a batch from %d to %d has %d records", batch.First(), batch.Last(), batch.Count())
		}
		for record, err := range batch.Records(budget) {
			decoded += len(record.Key) + len(record.Value)
			if err == nil && (record.Offset < batch.First() || record.Offset > batch.Last()) || decoded > allowed {
				t.Fatalf("offset %d in a batch from %d to %d, after %d bytes", record.Offset, batch.First(), batch.Last(), decoded)
			}
		}
	}
}
