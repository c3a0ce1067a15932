package slack

import (
	"fmt"
	"strings"

	"golang.org/x/text/language"
	text "golang.org/x/text/message"
)

const unknown = "unknown"

// grouped writes numbers with commas.
var grouped = text.NewPrinter(language.English)

// orUnknown is the way to show an optional figure, so that an absent one cannot pass for 0.
func orUnknown[T any](figure *T, format func(T) string) string {
	if figure == nil {
		return unknown
	}
	return format(*figure)
}

func count[T int | int32 | int64](n T) string { return grouped.Sprintf("%d", n) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

func rate(perSecond float64) string {
	if perSecond < 10 {
		return fmt.Sprintf("%.2g/s", perSecond)
	}
	return grouped.Sprintf("%.0f/s", perSecond)
}

// label turns OUTCOME_CATCHING_UP into "catching up".
func label(value fmt.Stringer, prefix string) string {
	name, known := strings.CutPrefix(value.String(), prefix)
	if !known || name == "UNSPECIFIED" {
		return unknown
	}
	return strings.ReplaceAll(strings.ToLower(name), "_", " ")
}

func capital(words string) string { return strings.ToUpper(words[:1]) + words[1:] }

func partitionCell(topic string, partition int32) string {
	return fmt.Sprint(cell(topic, nameBytes), "/", partition)
}
