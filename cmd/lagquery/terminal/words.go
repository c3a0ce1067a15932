package terminal

import (
	"fmt"
	"regexp"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var unknown = span{"unknown", yellow}

// figure is how every optional number is shown, so that none can pass for 0.
func figure[T any](value *T, format func(T) string) span {
	if value == nil {
		return unknown
	}
	return span{text: format(*value)}
}

func count(n *int64) span            { return figure(n, lag.Count[int64]) }
func duration(seconds *float64) span { return figure(seconds, lag.Span) }
func rate(perSecond *float64) span   { return figure(perSecond, lag.PerSecond) }

// bounded marks a figure that is only an upper bound. Zero needs no mark.
func bounded[T int64 | float64](value *T, exact bool, show func(*T) span) span {
	shown := show(value)
	if !exact && value != nil && *value > 0 {
		shown.text = "≤" + shown.text
	}
	return shown
}

// enumWords turns OUTCOME_CATCHING_UP into "catching up". A value newer than this build has only a number.
func enumWords(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}

var memberUUID = regexp.MustCompile(`(-[0-9a-f]{8})(-?[0-9a-f]{4}){6}$`)

// shortMember keeps the first part of the UUID that Kafka adds to a client's id.
func shortMember(id string) string { return memberUUID.ReplaceAllString(id, "$1") }

func partitionName(topic string, partition int32) string {
	return fmt.Sprintf("%s/%d", topic, partition)
}

// headline opens an answer with its verdict and its summary.
func (s Screen) headline(verdict string, tone style, summary string) {
	s.prose(span{strings.ToUpper(verdict) + "  ", bold + ";" + tone}, span{text: summary})
}

type fact struct{ name, value string }

// facts lists those that have a value.
func (s Screen) facts(indent int, facts ...fact) {
	width := 0
	for _, f := range facts {
		if f.value != "" {
			width = max(width, len(f.name)+gutter)
		}
	}
	for _, f := range facts {
		if f.value != "" {
			s.prose(span{fmt.Sprintf("%*s%-*s", indent, "", width, f.name), dim}, span{text: f.value})
		}
	}
}

// ifKnown is for facts that are left out, rather than called unknown, when absent.
func ifKnown(seconds *float64, format string) string {
	if seconds == nil {
		return ""
	}
	return fmt.Sprintf(format, lag.Span(*seconds))
}

// longerWindow gives the seconds in a form that the flag takes.
func longerWindow(seconds *float64) fact {
	if seconds == nil {
		return fact{}
	}
	return fact{"To see more", fmt.Sprintf("ask again with --window %.0fs", *seconds)}
}

func (s Screen) warnings(warnings []*lagv1.Warning) {
	if len(warnings) > 0 {
		s.line()
	}
	for _, w := range warnings {
		s.prose(span{"warning: ", yellow}, span{text: w.GetMessage() + " (" + w.GetCode() + ")"})
	}
}
