package timespan

import (
	"testing"
	"time"
)

func TestSpansMayHaveDaysAndSpaces(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1h 30m": 90 * time.Minute, "1d  2h3m": 26*time.Hour + 3*time.Minute, "0.7d": 1008 * time.Minute,
		"-1d 1h": -25 * time.Hour, "1s 500ms": 1500 * time.Millisecond, "0": 0,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestWhatIsNoSpanIsRefused(t *testing.T) {
	for _, text := range []string{"", "30", "d", ".d", "1.2.3d", "1 5m", "1h 30", "1m s", "7days", "1e3d", "1d-1h", "999999d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func FuzzParseKeepsWhatGoTakes(f *testing.F) {
	f.Add("1h30m0.5s")
	f.Add("7d 1h")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if want, refused := time.ParseDuration(text); refused == nil && (err != nil || got != want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	})
}
