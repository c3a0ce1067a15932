package timespan

import (
	"testing"
	"time"
)

func TestSpansMayHaveDaysWordsAndSpaces(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1h 30m": 90 * time.Minute, "1d  2h3m": 26*time.Hour + 3*time.Minute, "0.7d": 1008 * time.Minute,
		"-1d 1h": -25 * time.Hour, "1s 500ms": 1500 * time.Millisecond, "0": 0,
		"10 min": 10 * time.Minute, " 7days ": 168 * time.Hour, "7D": 168 * time.Hour, "2 Weeks": 336 * time.Hour, "1.5\u00a0hrs": 90 * time.Minute,
		"1 hour and 30 minutes": 90 * time.Minute, "1h, 30 sec": 3630 * time.Second, "1,200d 1h": 28801 * time.Hour,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestWhatIsNoSpanIsRefused(t *testing.T) {
	for _, text := range []string{"", "30", "d", ".d", "1.2.3d", "1 5m", "1h 30", "1m s", "1e3d", "1d-1h", "999999d",
		"1M", "1 month", "1y", "1,5h", "0,500s", "1h,30m", "1h and", "--1h", "1:30"} {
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
