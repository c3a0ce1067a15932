package terminal

import (
	"fmt"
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
	eraseLine     = "\r\x1b[K"
)

// Progress shows a wait as one line that is redrawn or, off a terminal, as a line now and then.
// It is safe for concurrent use.
type Progress struct {
	screen   Screen
	deadline time.Time

	mu       sync.Mutex
	estimate *lagv1.EstimateCatchUpResponse
	// mostPending is what the bar measures progress against.
	mostPending int64
	lastLine    time.Time
	lastNote    string
	drawn       bool
}

// Progress starts showing a wait that gives up at the deadline.
func (s Screen) Progress(deadline time.Time) *Progress {
	return &Progress{screen: s, deadline: deadline}
}

// Update shows a new estimate. Nil means that there is none, and drops the old figures.
func (p *Progress) Update(estimate *lagv1.EstimateCatchUpResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.estimate, p.mostPending = estimate, max(p.mostPending, estimate.GetTotalPending())
	if p.screen.Columns > 0 {
		p.draw()
	} else if time.Since(p.lastLine) >= plainEvery {
		p.lastLine = time.Now()
		p.screen.line(span{text: p.timeLeft()}, p.state())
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
	if p.drawn {
		p.drawn = false
		fmt.Fprint(p.screen.Out, eraseLine)
	}
}

// draw stays short of the last column, since a line that wraps cannot be redrawn.
func (p *Progress) draw() {
	line, room := eraseLine, p.screen.Columns-1
	for _, part := range append(append([]span{{p.timeLeft(), dim}}, p.bar()...), p.state()) {
		part.text = clip(Harmless(part.text), room)
		line, room = line+p.screen.paint(part), room-part.width()
	}
	p.drawn = true
	fmt.Fprint(p.screen.Out, line)
}

func (p *Progress) timeLeft() string {
	return "[" + lag.Span(max(0, time.Until(p.deadline).Round(time.Second).Seconds())) + " left] "
}

func (p *Progress) bar() []span {
	if p.estimate == nil || p.estimate.TotalPending == nil || p.mostPending <= 0 {
		return nil
	}
	done := int(progressWidth * (1 - float64(max(0, p.estimate.GetTotalPending()))/float64(p.mostPending)))
	return []span{{strings.Repeat("█", done), green}, {strings.Repeat("░", progressWidth-done) + " ", dim}}
}

// state never says "caught up", which only the gate may.
func (p *Progress) state() span {
	if p.estimate == nil {
		return span{text: "waiting; progress is unknown"}
	}
	trend := map[lagv1.Outcome]string{
		lagv1.Outcome_OUTCOME_CAUGHT_UP:   "keeping up; waiting for the gate",
		lagv1.Outcome_OUTCOME_CATCHING_UP: "catches up in about " + duration(p.estimate.EtaSeconds).text,
		lagv1.Outcome_OUTCOME_NEVER:       "not catching up at these rates",
		lagv1.Outcome_OUTCOME_STALLED:     "looks stalled",
	}[p.estimate.GetOutcome()]
	tooSoon := p.estimate.GetOutcome() == lagv1.Outcome_OUTCOME_STALLED && p.estimate.GetObservedSeconds() < stallSeconds
	if trend == "" || tooSoon {
		trend = "no estimate yet"
	}
	return span{text: count(p.estimate.TotalPending).text + " pending, " + trend}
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
