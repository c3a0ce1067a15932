package pasted

import (
	"strings"
	"testing"
)

func TestCleanDropsOnlyWhatSurroundsTheText(t *testing.T) {
	for _, text := range []string{"“g-*”", "‘g-*’", "„g-*“", "«\u202fg-*\u202f»", `“g-*"`, "\u200bg-*\u00a0", "\ufeff“g-*”\u200e"} {
		if got := Clean(text); got != "g-*" || Leftover(text) == "" {
			t.Errorf("%q gave %q, with the leftover %q", text, got, Leftover(text))
		}
	}
	for _, text := range []string{"", "“", `"g"`, "“g", "g”", "a\u00a0b"} {
		if got := Clean(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestALeftoverIsNamedAndOtherLanguagesAreNot(t *testing.T) {
	for text, want := range map[string]string{
		"“g": "curly quote", "g–*": "hyphen (U+2013)", "g\u2011*": "hyphen (U+2011)", "a\u00a0b": "space (U+00A0)", "a\u00adb": "invisible character (U+00AD)",
		"": "", "ops’s portal": "", "größe-*": "", "注文グループ": "", "a\tb\n": "", `"g"`: "",
	} {
		if got := Leftover(text); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
