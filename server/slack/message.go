package slack

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	slackgo "github.com/slack-go/slack"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Limits on other people's text, in bytes once escaped. With the limits on rows they keep a block
// within Slack's 3,000 characters, and a message within Socket Mode's 20 KB of JSON.
const (
	nameBytes    = 100
	commandBytes = 400
	noteBytes    = 400
	proseBytes   = 900

	maxWarnings = 2
)

// message is a reply or a follow-up.
type message slackgo.WebhookMessage

// The gist shows in notifications. Slack would link what is in it, so it is only ever our own words.
func newMessage(audience, gist string) *message {
	return &message{ResponseType: audience, Text: gist, Blocks: &slackgo.Blocks{}, UnfurlLinks: new(false), UnfurlMedia: new(false)}
}

func public(gist string) *message  { return newMessage(slackgo.ResponseTypeInChannel, gist) }
func private(gist string) *message { return newMessage(slackgo.ResponseTypeEphemeral, gist) }

func (m *message) add(block slackgo.Block) *message {
	m.Blocks.BlockSet = append(m.Blocks.BlockSet, block)
	return m
}

// markup adds our own mrkdwn. Other people's text may be in it only by way of code or cell.
func (m *message) markup(text string) *message {
	return m.add(slackgo.NewSectionBlock(&slackgo.TextBlockObject{Type: slackgo.MarkdownType, Text: text, Verbatim: true}, nil, nil))
}

// prose adds anyone's text. Slack refuses an empty block.
func (m *message) prose(text string) *message {
	if text == "" {
		return m
	}
	return m.add(slackgo.NewSectionBlock(plain(text, proseBytes), nil, nil))
}

// note adds anyone's text, in small print.
func (m *message) note(text string) *message {
	return m.add(slackgo.NewContextBlock("", plain(text, noteBytes)))
}

func (m *message) warnings(warnings []*lagv1.Warning) *message {
	for _, w := range head(warnings, maxWarnings) {
		m.note("Warning: " + w.GetMessage())
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		m.note("Not shown: " + plural(more, "more warning"))
	}
	return m
}

// table aligns figures to the right. The name comes last in each row, so that its width does not matter.
func (m *message) table(heading []string, rows [][]string) *message {
	if len(rows) == 0 {
		return m
	}
	rows = append([][]string{heading}, rows...)
	widths := make([]int, len(heading)-1)
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	var lines strings.Builder
	for _, row := range rows {
		for i, width := range widths {
			fmt.Fprintf(&lines, "%*s  ", width, row[i])
		}
		lines.WriteString(row[len(widths)] + "\n")
	}
	return m.markup("```\n" + lines.String() + "```")
}

// plain is not mrkdwn, which has no way to escape the * and _ in a name.
func plain(text string, limit int) *slackgo.TextBlockObject {
	return &slackgo.TextBlockObject{Type: slackgo.PlainTextType, Text: escape(text, limit), Emoji: new(false)}
}

func code(text string, limit int) string { return "`" + cell(text, limit) + "`" }

// cell is for text inside backticks, where a look-alike must stand in for one.
func cell(text string, limit int) string { return escape(strings.ReplaceAll(text, "`", "ˋ"), limit) }

// escape keeps text on one line, unable to link or mention, and cuts it between entities.
func escape(text string, limit int) string {
	var out strings.Builder
	for _, r := range text {
		piece := escapeRune(r)
		if out.Len()+len(piece) > limit {
			return out.String() + "…"
		}
		out.WriteString(piece)
	}
	return out.String()
}

func escapeRune(r rune) string {
	switch {
	case r == '&':
		return "&amp;"
	case r == '<':
		return "&lt;"
	case r == '>':
		return "&gt;"
	case !unicode.IsGraphic(r): // line breaks, and marks that reorder text
		return string(utf8.RuneError)
	}
	return string(r)
}

func head[T any](items []T, n int) []T { return items[:min(n, len(items))] }
