package timespan

import "testing"

func TestASpanKeepsItsTwoLargestUnits(t *testing.T) {
	for seconds, want := range map[float64]string{
		0: "0s", 0.44: "0.4s", 0.96: "1s", 59.6: "1m", 250: "4m 10s", 3601: "1h", 7500: "2h 5m", 90000: "1d 1h",
		3 * 86400: "3d", 1005*86400 + 3600: "1,005d 1h", 1e300: "a century or more",
	} {
		if got := Format(seconds); got != want {
			t.Errorf("%v: got %q, want %q", seconds, got, want)
		}
	}
}
