// Package blockchart draws a group's history in block characters, for the terminal and for Slack.
package blockchart

import (
	"math"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// Unknown fills a column that has a point with no figure.
	Unknown = '░'
	// Zero is lower than any block, so that a little never looks like nothing.
	Zero = '_'
)

var blocks = []rune(" ▁▂▃▄▅▆▇█")

// Chart lays points out in columns. Each has as many points as the next, so that slopes are true.
type Chart struct {
	points                       []*lagv1.HistoryPoint
	stepSeconds                  float64
	pointsAColumn, columnsAPoint int
}

// New fits an answer, which must have points, into at most this many columns.
func New(answer *lagv1.GetLagHistoryResponse, room int) Chart {
	n := len(answer.GetPoints())
	return Chart{
		points: answer.GetPoints(), stepSeconds: answer.GetStepSeconds(),
		pointsAColumn: (n + room - 1) / room, columnsAPoint: max(1, room/n),
	}
}

// Width is the number of columns.
func (c Chart) Width() int {
	return (len(c.points) + c.pointsAColumn - 1) / c.pointsAColumn * c.columnsAPoint
}

// Figure picks one figure of a point.
type Figure func(*lagv1.HistoryPoint) (value float64, known bool)

// Lag is a Figure.
func Lag(p *lagv1.HistoryPoint) (float64, bool) { return float64(p.GetLag()), p.Lag != nil }

// Arriving is a Figure.
func Arriving(p *lagv1.HistoryPoint) (float64, bool) { return p.GetProduceRate(), p.ProduceRate != nil }

// Consumed is a Figure.
func Consumed(p *lagv1.HistoryPoint) (float64, bool) { return p.GetConsumeRate(), p.ConsumeRate != nil }

// Members is a Figure.
func Members(p *lagv1.HistoryPoint) (float64, bool) {
	return float64(p.GetMemberCount()), p.MemberCount != nil
}

// Extent is the least and the most of what is known of a figure, and how much that is.
type Extent struct {
	Least, Most    float64
	Known, Unknown int
}

// Extent covers every point.
func (c Chart) Extent(figure Figure) Extent { return extent(c.points, figure) }

func extent(points []*lagv1.HistoryPoint, figure Figure) (e Extent) {
	for _, p := range points {
		switch value, known := figure(p); {
		case !known:
			e.Unknown++
		case e.Known == 0:
			e.Least, e.Most, e.Known = value, value, 1
		default:
			e.Least, e.Most, e.Known = min(e.Least, value), max(e.Most, value), e.Known+1
		}
	}
	return e
}

// Rows draws a figure from zero to top, highest row first. A column shows the most of its points,
// so no peak is lost. If one of them is unknown it is shaded from there up, so no gap is lost either.
func (c Chart) Rows(figure Figure, top float64, height int) []string {
	rows := make([]string, height)
	for points := range slices.Chunk(c.points, c.pointsAColumn) {
		e, eighths := extent(points, figure), 0
		if e.Most > 0 {
			eighths = int(math.Ceil(e.Most / max(top, e.Most) * float64(8*height)))
		}
		for level := range height {
			mark := blocks[min(max(eighths-8*level, 0), 8)]
			if e.Unknown > 0 && (mark == ' ' || level == height-1) {
				mark = Unknown
			} else if mark == ' ' && level == 0 {
				mark = Zero
			}
			rows[height-1-level] += strings.Repeat(string(mark), c.columnsAPoint)
		}
	}
	return rows
}
