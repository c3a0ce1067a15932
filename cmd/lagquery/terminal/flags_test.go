package terminal

import (
	"strings"
	"testing"
)

func TestFlagsNoteKnowsAParameterFromOtherWords(t *testing.T) {
	flags := map[string]string{"max_age": "--max-age", "stall_after": "--stall-after", "window": "--window"}
	for text, want := range map[string]string{
		"less than stall_after. Raise stall_after, or give window=70s": "stall_after is --stall-after, window is --window",
		"\x1b[1;33mmax_age\x1b[0m must not be negative":                "max_age is --max-age",
		"the window is too short":                                      "",
		"max_age/0, max_age.v2, my-max_age and max_age_2 are behind":   "",
		"ask again with window=70s\nask again with --window 70s":       "",
	} {
		if got := strings.TrimPrefix(FlagsNote(text, flags), "on the command line, "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
