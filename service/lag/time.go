package lag

import "time"

// Time is a moment on a Window's clock, which never steps as a wall clock can. It takes a third of
// a time.Time's room, and can be compared with <. Its zero value is earlier than any history.
type Time int64

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Add returns the moment d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Wall returns the moment as a date.
func (t Time) Wall() time.Time { return time.Unix(0, int64(t)) }

// Seconds turns a figure into a duration, of a century at most.
func Seconds(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(seconds, century) * float64(time.Second))
}
