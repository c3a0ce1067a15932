package recordbatch

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

// zstd allocates the window that a frame declares, before any budget sees a byte.
const maxZstdWindow = 8 << 20

// zstdReaders keep their windows: Java declares megabytes for a batch of one commit. They start no goroutine, and so need no Close.
var zstdReaders = sync.Pool{New: func() any {
	r, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow)) // the options are valid
	return r
}}

func (b *Batch) decompress(budget *Budget) (stream io.Reader, release func(), err error) {
	source := bytes.NewReader(b.header.Records)
	switch b.header.Attributes & codecMask {
	case codecNone:
		return source, func() {}, nil
	case codecGzip:
		if r, err := gzip.NewReader(source); err == nil {
			return r, func() {}, nil
		}
	case codecSnappy:
		plain, err := unsnappy(b.header.Records, budget)
		b.decoded += int64(len(plain))
		return bytes.NewReader(plain), func() {}, err
	case codecLZ4:
		r := lz4.NewReader(source)
		return r, func() { r.Reset(nil) }, nil // returns its buffers to the library's pool
	case codecZstd:
		if r := zstdReaders.Get().(*zstd.Decoder); r.Reset(source) == nil {
			return r, func() { _ = r.Reset(nil); zstdReaders.Put(r) }, nil
		}
	}
	return nil, nil, ErrCorrupt
}

// unsnappy decodes all at once, as Kafka's two snappy framings have no streaming reader.
func unsnappy(data []byte, budget *Budget) ([]byte, error) {
	for size := 4 * len(data); ; size *= 4 {
		size = min(max(size, 1024), maxPiece)
		if !budget.Take(int64(size)) {
			return nil, ErrOverBudget
		}
		plain, err := xerial.DecodeCapped(make([]byte, 0, size), data)
		budget.Refund(int64(size - len(plain)))
		switch {
		case err == nil:
			return plain, nil
		case !errors.Is(err, xerial.ErrDstTooSmall):
			return nil, ErrCorrupt
		case size == maxPiece:
			return nil, ErrTooLarge
		}
	}
}
