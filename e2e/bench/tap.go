package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tap is the address that a broker advertises. It passes everything on, and counts requests and the bytes of Fetch responses.
type tap struct {
	net.Listener
	requests, fetched atomic.Int64
}

func (t *tap) serve(broker string) {
	for {
		client, err := t.Accept()
		if err != nil {
			return
		}
		go t.relay(client, broker)
	}
}

func (t *tap) relay(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	// A request begins with its size, key, version and correlation id, and a response with its size and that id.
	var fetches sync.Map
	go func() {
		defer broker.Close()
		copyFrames(broker, client, 12, func(head []byte) {
			t.requests.Add(1)
			if int16(binary.BigEndian.Uint16(head[4:])) == kmsg.Fetch.Int16() {
				fetches.Store(binary.BigEndian.Uint32(head[8:]), true)
			}
		})
	}()
	copyFrames(client, broker, 8, func(head []byte) {
		// All of it counts even if the client hangs up, as the broker has been asked for it.
		if _, isFetch := fetches.LoadAndDelete(binary.BigEndian.Uint32(head[4:])); isFetch {
			t.fetched.Add(int64(binary.BigEndian.Uint32(head)))
		}
	})
}

// copyFrames shows see the head of each frame before it passes that on.
func copyFrames(to io.Writer, from io.Reader, headBytes int, see func([]byte)) {
	frames := bufio.NewReaderSize(from, 64<<10)
	for {
		head, err := frames.Peek(headBytes)
		if err != nil {
			return
		}
		see(head)
		for left := 4 + int(binary.BigEndian.Uint32(head)); left > 0; {
			part, err := frames.Peek(min(left, frames.Size()))
			if err == nil {
				_, err = to.Write(part)
			}
			if err != nil {
				return
			}
			_, _ = frames.Discard(len(part))
			left -= len(part)
		}
	}
}
