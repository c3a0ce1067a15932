package wiretap

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// throttled returns the response to a request of that kind, with its throttle time set.
func throttled(frame []byte, kind uint32, pause time.Duration) []byte {
	response := kmsg.ResponseForKey(int16(kind >> 16))
	settable, ok := response.(kmsg.SetThrottleResponse)
	if !ok {
		return frame
	}
	response.SetVersion(int16(kind))
	header := sizeBytes + 4 // the correlation id
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		header++ // no tagged fields
	}
	if response.ReadFrom(frame[header:]) != nil {
		return frame
	}
	settable.SetThrottle(int32(pause.Milliseconds()))
	return response.AppendTo(slices.Clone(frame[:header]))
}
