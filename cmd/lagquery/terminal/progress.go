package terminal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rivo/uniseg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// plainEvery keeps a long wait from flooding a CI log.
	plainEvery = 10 * time.Second
	// With less history than this, any old backlog looks stalled, for want of a commit.
	stallSeconds  = 12
	progressWidth = 10
	// progressLines fit on any terminal, which cannot redraw what has scrolled away.
	progressLines = 10
	eraseLine     = "\r\x1b[K"
	lineUp        = "\x1b[A"
)

// Standing is how far one group of a wait has got.
type Standing struct {
	// Group is empty where the wait has only one.
	Group   string
	Pending *int64
	// Estimate may be nil.
	Estimate *lagv1.EstimateCatchUpResponse
}

// Progress shows a wait as a line for each group, redrawn or, off a terminal, written now and then.
// It is safe for concurrent use.
type Progress struct {
	screen   Screen
	deadline time.Time

	mu        sync.Mutex
	standings []Standing
	// mostPending is what each group's bar measures progress against.
	mostPending map[string]int64
	lastLine    time.Time
	lastNote    string
	// drawn counts the lines on the screen.
	drawn int
}

// Progress starts showing a wait that gives up at the deadline.
func (s Screen) Progress(deadline time.Time) *Progress {
	return &Progress{screen: s, deadline: deadline, mostPending: map[string]int64{}}
}

// Update shows new figures. None means that they are unknown, and drops the old ones.
func (p *Progress) Update(standings []Standing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.standings = standings
	for _, s := range standings {
		if s.Pending != nil {
			p.mostPending[s.Group] = max(p.mostPending[s.Group], *s.Pending)
		}
	}
	if p.screen.Columns > 0 {
		p.draw()
	} else if time.Since(p.lastLine) >= plainEvery {
		p.lastLine = time.Now()
		for _, line := range p.lines() {
			p.screen.line(line...)
		}
	}
}

// Tick moves the clock on.
func (p *Progress) Tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.screen.Columns > 0 {
		p.draw()
	}
}

// Note writes a line that stays, unless it repeats the one before.
func (p *Progress) Note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != p.lastNote {
		p.lastNote = text
		p.erase()
		p.screen.prose(span{p.timeLeft(), dim}, span{text, yellow})
	}
}

// Close takes the progress line off the screen.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *Progress) erase() {
	fmt.Fprint(p.screen.Out, p.erasure())
	p.drawn = 0
}

func (p *Progress) erasure() string {
	if p.drawn == 0 {
		return ""
	}
	return eraseLine + strings.Repeat(lineUp+eraseLine, p.drawn-1)
}

// draw stays short of the last column, since a line that wraps cannot be redrawn.
func (p *Progress) draw() {
	drawn := lag.Map(p.lines(), func(parts []span) string {
		line, room := "", p.screen.Columns-1
		for _, part := range parts {
			part.text = clip(Harmless(part.text), room)
			line, room = line+p.screen.paint(part), room-part.width()
		}
		return line
	})
	fmt.Fprint(p.screen.Out, cmp.Or(p.erasure(), eraseLine)+strings.Join(drawn, "\n"))
	p.drawn = len(drawn)
}

func (p *Progress) lines() (lines [][]span) {
	clock := span{p.timeLeft(), dim}
	if len(p.standings) == 0 {
		return [][]span{{clock, {text: "waiting; progress is unknown"}}}
	}
	shown, nameWidth := furthestBehind(p.standings), 0
	for _, s := range shown {
		nameWidth = max(nameWidth, span{text: s.Group}.width())
	}
	for _, s := range shown {
		line := []span{clock}
		if name := (span{text: s.Group}); s.Group != "" {
			line = append(line, name, spaces(nameWidth-name.width()+gutter))
		}
		lines = append(lines, append(append(line, p.bar(s)...), s.state()))
	}
	if more := len(p.standings) - len(shown); more > 0 {
		lines = append(lines, []span{clock, {text: "and " + lag.Count(more) + " more, with no more pending than these"}})
	}
	return lines
}

// furthestBehind keeps the order of a few groups. Of many, it keeps the unknown and the worst.
func furthestBehind(standings []Standing) []Standing {
	if len(standings) <= progressLines {
		return standings
	}
	pending := func(s Standing) int64 { return *cmp.Or(s.Pending, new(int64(math.MaxInt64))) }
	return slices.SortedStableFunc(slices.Values(standings), func(a, b Standing) int { return cmp.Compare(pending(b), pending(a)) })[:progressLines]
}

func (p *Progress) timeLeft() string {
	return "[" + lag.Span(max(0, time.Until(p.deadline).Round(time.Second).Seconds())) + " left] "
}

// bar is only for a terminal.
func (p *Progress) bar(s Standing) []span {
	if p.screen.Columns == 0 || s.Pending == nil {
		return nil
	}
	done := int(progressWidth * (1 - float64(max(0, *s.Pending))/float64(max(1, p.mostPending[s.Group]))))
	return []span{{strings.Repeat("█", done), green}, {strings.Repeat("░", progressWidth-done) + " ", dim}}
}

// state never says "caught up", which only the gate may.
func (s Standing) state() span {
	pending := count(s.Pending).text + " pending"
	if s.Estimate == nil {
		return span{text: pending}
	}
	trend := map[lagv1.Outcome]string{
		lagv1.Outcome_OUTCOME_CAUGHT_UP:   "keeping up; waiting for the gate",
		lagv1.Outcome_OUTCOME_CATCHING_UP: "catches up in about " + duration(s.Estimate.EtaSeconds).text,
		lagv1.Outcome_OUTCOME_NEVER:       "not catching up at these rates",
		lagv1.Outcome_OUTCOME_STALLED:     "looks stalled",
	}[s.Estimate.GetOutcome()]
	tooSoon := s.Estimate.GetOutcome() == lagv1.Outcome_OUTCOME_STALLED && s.Estimate.GetObservedSeconds() < stallSeconds
	if trend == "" || tooSoon {
		trend = "no estimate yet"
	}
	return span{text: pending + ", " + trend}
}

func clip(text string, width int) string {
	kept := ""
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); kept += clusters.Str() {
		if width -= clusters.Width(); width < 0 {
			break
		}
	}
	return kept
}
