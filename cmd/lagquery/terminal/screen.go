// Package terminal writes the API's answers for people. Text from Kafka or a server reaches the
// output only through Harmless.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

const (
	// plainWidth is what tables aim for when the output is not a terminal.
	plainWidth = 120
	// proseWidth keeps sentences readable on a wide terminal.
	proseWidth = 100
)

// style is the parameter of an SGR escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// Screen is a place to write to.
type Screen struct {
	Out io.Writer
	// Columns and Rows are the terminal's size, or 0 if Out is not a terminal.
	Columns, Rows int
	Colour        bool
}

// Detect finds out what out can show.
func Detect(out io.Writer) Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return Screen{Out: out}
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil || columns <= 0 {
		columns = 80
	}
	return Screen{Out: out, Columns: columns, Rows: rows, Colour: os.Getenv("NO_COLOR") == ""}
}

// Harmless spells out whatever a terminal would obey or hide, such as \x1b or \u202e.
func Harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// span is text in one style. Its text is raw until it is painted or measured.
type span struct {
	text  string
	style style
}

func (p span) width() int { return uniseg.StringWidth(Harmless(p.text)) }

func (s Screen) paint(p span) string {
	if !s.Colour || p.style == plain || strings.TrimSpace(p.text) == "" {
		return Harmless(p.text)
	}
	return "\x1b[" + string(p.style) + "m" + Harmless(p.text) + "\x1b[0m"
}

func (s Screen) line(spans ...span) {
	var out strings.Builder
	for _, p := range spans {
		out.WriteString(s.paint(p))
	}
	fmt.Fprintln(s.Out, strings.TrimRight(out.String(), " "))
}

// prose wraps the body beside its label. Off a terminal it stays one line, for grep.
func (s Screen) prose(label, body span) {
	if s.Columns == 0 {
		s.line(label, body)
		return
	}
	for _, text := range wrap(Harmless(body.text), min(s.Columns, proseWidth)-label.width()) {
		s.line(label, span{text, body.style})
		label = spaces(label.width())
	}
}

func wrap(text string, width int) []string {
	words := strings.Split(text, " ")
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; uniseg.StringWidth(*last+" "+word) <= width {
			*last += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func spaces(n int) span { return span{text: strings.Repeat(" ", max(0, n))} }
