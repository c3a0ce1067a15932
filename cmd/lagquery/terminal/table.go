package terminal

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	gutter       = 2
	minBarWidth  = 5
	maxBarWidth  = 24
	minNameWidth = 10
	// A longer cell pushes its own row aside, so that one odd name does not pad every other.
	maxColumnWidth = 120
)

type column struct {
	title string
	kind  columnKind
}

type columnKind int

const (
	words columnKind = iota
	figures
	// names lose their beginnings on a narrow terminal, since it is their ends that differ.
	names
	// bars is the column that shows each row's size. Rows have no cell for it.
	bars
)

type row struct {
	cells []span
	// size is what the bar shows, beside the largest of the table. Nil draws no bar.
	size *int64
	tone style
}

// table leaves out columns with nothing in them, and gives its bars the width that is left.
func (s Screen) table(columns []column, rows []row) {
	if len(rows) == 0 {
		return
	}
	barAt := slices.IndexFunc(columns, func(c column) bool { return c.kind == bars })
	grid := [][]span{nil}
	for _, c := range columns {
		grid[0] = append(grid[0], span{c.title, dim})
	}
	for _, r := range rows {
		if barAt >= 0 {
			r.cells = slices.Insert(slices.Clone(r.cells), barAt, span{})
		}
		grid = append(grid, r.cells)
	}
	if nameAt := slices.IndexFunc(columns, func(c column) bool { return c.kind == names }); nameAt >= 0 && s.Columns > 0 {
		s.shortenNames(grid, nameAt)
	}
	widths := columnWidths(grid)
	if barAt >= 0 {
		widths[barAt] = min(max(s.widthLeft(widths), minBarWidth), maxBarWidth)
		for i, bar := range drawBars(rows, widths[barAt]) {
			grid[i+1][barAt] = bar
		}
	}
	s.line()
	for _, cells := range grid {
		s.line(align(cells, columns, widths)...)
	}
}

// columnWidths gives 0 to a column that is empty below its title.
func columnWidths(grid [][]span) []int {
	widths := make([]int, len(grid[0]))
	for i, title := range grid[0] {
		for _, cells := range grid[1:] {
			widths[i] = max(widths[i], min(cells[i].width(), maxColumnWidth))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], title.width())
		}
	}
	return widths
}

func (s Screen) shortenNames(grid [][]span, at int) {
	widths := columnWidths(grid)
	room := max(minNameWidth, widths[at]+s.widthLeft(widths)-minBarWidth)
	for _, cells := range grid[1:] {
		if name := &cells[at]; name.width() > room {
			runes := []rune(Harmless(name.text))
			name.text = "…" + string(runes[max(0, len(runes)-room+1):])
		}
	}
}

func (s Screen) widthLeft(others []int) int {
	left := cmp.Or(s.Columns, plainWidth)
	for _, width := range others {
		if width > 0 {
			left -= width + gutter
		}
	}
	return left
}

func align(cells []span, columns []column, widths []int) []span {
	var spans []span
	for i, cell := range cells {
		switch padding := spaces(widths[i] - cell.width()); {
		case widths[i] == 0:
		case columns[i].kind == figures:
			spans = append(spans, padding, cell, spaces(gutter))
		default:
			spans = append(spans, cell, padding, spaces(gutter))
		}
	}
	return spans
}

func drawBars(rows []row, width int) []span {
	var largest int64
	for _, r := range rows {
		if r.size != nil {
			largest = max(largest, *r.size)
		}
	}
	drawn := make([]span, len(rows))
	for i, r := range rows {
		switch {
		case r.size == nil:
		case *r.size <= 0:
			drawn[i] = span{"·", dim}
		default:
			drawn[i] = span{bar(float64(*r.size)/float64(largest), width), r.tone}
		}
	}
	return drawn
}

// bar rounds up, so that a little never looks like nothing.
func bar(share float64, width int) string {
	eighths := int(math.Ceil(share * float64(width) * 8))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
