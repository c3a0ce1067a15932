package service_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// Survey lists the world's one group.
func (w *world) Survey(ctx context.Context, _ lag.SurveyQuery) (lag.Survey, error) {
	s, err := w.Snapshot(ctx, lag.Query{Group: "g"})
	if err != nil {
		s = &lag.Snapshot{Group: "g", At: time.Now(), Unreadable: err.Error()}
	}
	return lag.Survey{Groups: []*lag.Snapshot{s}}, nil
}

func (w *world) InspectAll(ctx context.Context, groups []*lag.Snapshot, need lag.Need) []*lag.Snapshot {
	return lag.Map(groups, func(s *lag.Snapshot) *lag.Snapshot { return w.Inspect(ctx, s, need) })
}

// listFor lists as the page does, a little slower than the usual timer commits, and returns every answer.
func (r *run) listFor(d time.Duration) (seen []*lagv1.Attention) {
	for end := time.Now().Add(d); !time.Now().After(end); r.pass(5100 * time.Millisecond) {
		answer, err := r.api.ListGroups(r.Context(), &lagv1.ListGroupsRequest{Attention: true})
		r.checkAnswer(answer, err)
		seen = append(seen, answer.Groups[0].Attention)
	}
	return seen
}

// story names each concern in turn, and then the last trend.
func story(seen []*lagv1.Attention) string {
	concerns := lag.Map(seen, func(a *lagv1.Attention) string { return strings.TrimPrefix(a.Concern.String(), "CONCERN_") })
	return strings.Join(slices.Compact(concerns), " ") + ", " + strings.TrimPrefix(seen[len(seen)-1].Trend.String(), "TREND_")
}

func TestAListNeverAccusesAGroupThatKeepsUp(t *testing.T) {
	for name, stage := range map[string]func(*run){
		"commits every 5s":     func(r *run) { r.topic(each(4, 100)...); r.joinEach(1000, 5*second) },
		"commits every minute": func(r *run) { r.topic(each(4, 100)...); r.joinEach(1000, minute) },
		"uneven traffic":       func(r *run) { r.jitter = 0.3; r.topic(100, 1); r.join(1000, 5*second, 0, 1) },
		"idle":                 func(r *run) { r.topic(0); r.joinEach(1000, second) },
		"no members, as Flink": func(r *run) { r.topic(100); r.join(1000, minute, 0).hidden = true },
		"commits by the 100":   func(r *run) { r.topic(10, 1); c := r.join(1000, second, 0, 1); c.style, c.quantum = byCount, 100 },
		"bursts, quickly eaten": func(r *run) {
			r.topic(1)
			r.joinEach(1000, second)
			r.repeat(minute, func() { r.logs[0].append(3000, r.now) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range phases {
				simulate(t, seed, service.Config{}, func(r *run) {
					stage(r)
					r.pass(3 * minute)
					for i, a := range r.listFor(6 * minute) {
						if a.Concern != lagv1.Concern_CONCERN_NONE || a.Trend != lagv1.Trend_TREND_STEADY && a.Trend != lagv1.Trend_TREND_UNKNOWN {
							r.Fatalf("seed %d, list %d: %v", seed, i, a)
						}
					}
				})
			}
		})
	}
}

func TestAListSaysWhyAGroupNeedsALook(t *testing.T) {
	backlog := func(r *run, rates ...float64) { r.topic(rates...); r.backlog(60_000, 10*minute) }
	for name, c := range map[string]struct {
		stage func(*run)
		want  string
	}{
		"a partition hangs":       {func(r *run) { r.steady(func() { r.hang(1) }) }, "NONE OLD_RECORDS NOT_MOVING, NO_COMMITS"},
		"it hung long ago":        {func(r *run) { r.steady(func() { r.hang(1) }); r.pass(5 * minute) }, "OLD_RECORDS NOT_MOVING, NO_COMMITS"},
		"its members have left":   {func(r *run) { backlog(r, 100) }, "NO_MEMBERS, NO_COMMITS"},
		"it is short of capacity": {func(r *run) { backlog(r, 100); r.joinEach(80, second) }, "OLD_RECORDS BEHIND FALLING_BEHIND, GROWING"},
		"it drains a backlog":     {func(r *run) { backlog(r, 100); r.joinEach(150, second) }, "OLD_RECORDS BEHIND CATCHING_UP, SHRINKING"},
		"it holds its distance":   {func(r *run) { backlog(r, 100); r.joinEach(100, second) }, "OLD_RECORDS BEHIND, STEADY"},
		"a partition awaits its turn": {
			func(r *run) { backlog(r, 0, 0); r.join(100, second, 0, 1).fetch = 60_000 }, "OLD_RECORDS BEHIND CATCHING_UP, SHRINKING",
		},
		"retention overtook it": {func(r *run) { backlog(r, 0); r.logs[0].start = 500 }, "RECORDS_LOST, NO_COMMITS"},
		"its commit is too high": {
			func(r *run) { r.topic(0); r.logs[0].committed = lag.Some[int64](9) }, "COMMIT_BEYOND_END, UNKNOWN",
		},
		"it dropped a topic": {
			func(r *run) { r.addTopic("retired", 10); r.topic(100); r.join(1000, second, 1); r.pass(5 * minute) }, "OLD_RECORDS, UNKNOWN",
		},
		"it cannot be read": {func(r *run) { r.fail = context.DeadlineExceeded }, "UNKNOWN, UNKNOWN"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				c.stage(r)
				if got := story(r.listFor(3 * minute)); got != c.want {
					r.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestMembersThatHaveJustComeAreNotBlamedForTheWait(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.topic(100)
		r.listFor(3 * minute)
		r.change(func() { r.join(1000, minute, 0).nextCommit = r.now.Add(minute) })
		if got := story(r.listFor(30 * second)); got != "OLD_RECORDS, NO_COMMITS" {
			r.Error(got)
		}
	})
}

func TestListingAgainReadsNoRecordsOfAGroupThatKeepsUpAndNothingBetweenLists(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.steady(func() {})
		r.listFor(0)
		r.inspections, r.snapshots = 0, 0
		seen := r.listFor(2 * minute)
		r.pass(10 * minute)
		if r.inspections != 0 || r.snapshots != len(seen) {
			r.Errorf("%d lists took %d inspections and %d readings", len(seen), r.inspections, r.snapshots)
		}
		if age := seen[len(seen)-1].OldestUnreadSeconds; age == nil || *age > 6 {
			r.Errorf("the last answer is %v", seen[len(seen)-1])
		}
	})
}

func TestAGroupIsUnknownUntilItsAgeIsReadAndIsNotReadAgainWhileItStandsStill(t *testing.T) {
	withFleet(t, nil, func(f *fleet) {
		for _, want := range []int{4, 2, 0, 0} {
			time.Sleep(5 * second)
			answer, err := f.api.ListGroups(f.Context(), &lagv1.ListGroupsRequest{Attention: true})
			concerns := lag.GroupBy(answer.GetGroups(), func(g *lagv1.GroupLag) lagv1.Concern { return g.Attention.Concern })
			if err != nil || len(concerns[lagv1.Concern_CONCERN_UNKNOWN]) != want || len(concerns[lagv1.Concern_CONCERN_OLD_RECORDS]) != 6-want {
				t.Fatalf("want %d unknown, and the rest old: %v, %v", want, answer, err)
			}
		}
		if f.asked != 6+4+2 {
			t.Errorf("%d groups were put forward to be read", f.asked)
		}
	})
}

// expectNoneOf fails at the first list that raises one of the concerns.
func (r *run) expectNoneOf(seen []*lagv1.Attention, concerns ...lagv1.Concern) {
	r.Helper()
	if i := slices.IndexFunc(seen, func(a *lagv1.Attention) bool { return slices.Contains(concerns, a.Concern) }); i >= 0 {
		r.Fatalf("list %d: %v", i, seen[i])
	}
}

func TestAListNeverAccusesAGroupThatCommitsRarely(t *testing.T) {
	flink := func(rate float64, every time.Duration) func(*run) {
		return func(r *run) {
			r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			r.topic(rate)
			r.join(1000, every, 0).hidden = true
		}
	}
	for name, stage := range map[string]func(*run){
		"checkpoints every 5m":  flink(100, 5*minute),
		"checkpoints every 10m": flink(100, 10*minute),
		"a record now and then": flink(0.003, 10*minute),
		"flushes every 10m":     func(r *run) { r.topic(100, 0.1); r.joinEach(1000, 10*minute) },
		"a file fills slowly":   func(r *run) { r.topic(10, 0.2); c := r.join(1000, second, 0, 1); c.style, c.quantum = byCount, 100 },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range phases {
				simulate(t, seed, service.Config{}, func(r *run) {
					stage(r)
					r.pass(11 * minute)
					seen := r.listFor(35 * minute)
					r.pass(6 * minute) // long enough to be forgotten
					r.expectNoneOf(append(seen, r.listFor(12*minute)...),
						lagv1.Concern_CONCERN_NOT_MOVING, lagv1.Concern_CONCERN_NO_MEMBERS, lagv1.Concern_CONCERN_FALLING_BEHIND)
				})
			}
		})
	}
}

func TestAGroupIsNotMovingOnlyOnceItBreaksAHabitThatWasSeen(t *testing.T) {
	for name, c := range map[string]struct {
		watched time.Duration
		want    string
	}{
		"no commit was seen":   {0, "OLD_RECORDS, NO_COMMITS"},
		"its commits were due": {11 * minute, "BEHIND OLD_RECORDS NOT_MOVING, NO_COMMITS"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.topic(100)
				r.joinEach(1000, 5*minute)
				r.pass(6 * minute)
				r.listFor(c.watched)
				r.change(func() { r.members[0].nextCommit = r.now.Add(time.Hour) })
				if got := strings.TrimPrefix(story(r.listFor(15*minute)), "NONE "); got != c.want {
					r.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestAFailedReadingDoesNotMakeAListForgetAStall(t *testing.T) {
	for name, fail := range map[string]func(*run){
		"of the group": func(r *run) { r.fail = context.DeadlineExceeded },
		"of the log":   func(r *run) { r.logs[0].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.topic(100)
				r.joinEach(1000, second)
				r.listFor(minute)
				r.change(func() { r.hang(0) })
				r.listFor(3 * minute)
				r.change(func() { fail(r) })
				during := story(r.listFor(0))
				r.change(func() { r.fail, r.logs[0].fault = nil, lag.Fault{} })
				if after := story(r.listFor(0)); during != "UNKNOWN, UNKNOWN" || after != "NOT_MOVING, NO_COMMITS" {
					r.Errorf("got %q, and then %q", during, after)
				}
			})
		})
	}
}

func TestOffsetsThatMayAllBeMarkersAreUnknownToAList(t *testing.T) {
	for _, markers := range []int64{1, 2, lag.MostMarkers} {
		simulate(t, 1, service.Config{}, func(r *run) {
			r.describeOnly = true
			r.topic(100)
			r.joinEach(1000, second)
			r.listFor(minute)
			r.change(func() { r.logs[0].rate = 0 })
			r.listFor(10 * second)
			r.change(func() { r.hang(0); r.logs[0].append(markers, r.now); r.logs[0].markers = markers })
			if got := story(r.listFor(5 * minute)); !strings.HasPrefix(got, "NONE UNKNOWN,") {
				r.Errorf("%d markers: %s", markers, got)
			}
			// Records that have just come did not wait for as long as the markers.
			r.change(func() { r.logs[0].append(1000, r.now) })
			r.expectNoneOf(r.listFor(minute), lagv1.Concern_CONCERN_NOT_MOVING)
		})
	}
}

func TestAFewRecordsThatWereReadOnceAreNotTakenForMarkers(t *testing.T) {
	withFleet(t, nil, func(f *fleet) {
		f.partitions = f.partitions[:1]
		f.partitions[0].Committed.Value, f.counts = 97, true
		for range 3 {
			time.Sleep(5 * second)
			answer, err := f.api.ListGroups(f.Context(), &lagv1.ListGroupsRequest{Attention: true})
			if err != nil || answer.Groups[0].Attention.Concern != lagv1.Concern_CONCERN_OLD_RECORDS || f.asked != 1 {
				t.Fatalf("after %d reads: %v, %v", f.asked, answer, err)
			}
		}
	})
}

func TestAPartitionWithNoCommitIsUnknownToAList(t *testing.T) {
	for name, protocol := range map[string]lagv1.GroupProtocol{
		"it began at the end": lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC,
		"a new share group":   lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE,
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.protocol = protocol
				r.topic(0, 100)
				r.logs[0].append(5000, r.now)
				r.logs[0].committed = lag.Maybe[int64]{}
				r.join(1000, second, 0).nextCommit = r.now.Add(time.Hour)
				r.join(1000, second, 1)
				r.pass(10 * minute)
				if got := story(r.listFor(5 * minute)); got != "UNKNOWN, UNKNOWN" {
					r.Error(got)
				}
			})
		})
	}
}

func TestASinkThatCommitsEveryFewMinutesIsNotFallingBehind(t *testing.T) {
	for _, every := range []time.Duration{130 * second, 3 * minute, 4 * minute} {
		for seed := range phases {
			simulate(t, seed, service.Config{}, func(r *run) {
				r.topic(2)
				r.logs[0].poisson = true
				r.join(1000, every, 0)
				if told := story(r.listFor(20 * minute)); strings.Contains(told, "FALLING_BEHIND") {
					r.Errorf("with commits every %s, the list said %s", every, told)
				}
			})
		}
	}
}

func TestASinkThatLeavesMoreAtEachCommitIsFallingBehind(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(60_000, 10*minute)
		r.join(80, 2*minute, 0)
		r.listFor(8 * minute)
		r.expectText(story(r.listFor(12*minute)), "FALLING_BEHIND")
	})
}

// nameless has one group, whose id is empty, as old clients with no group.id leave it.
type nameless struct{ *world }

func (nameless) Survey(_ context.Context, q lag.SurveyQuery) (survey lag.Survey, _ error) {
	if q.Wanted("") {
		survey = lag.Survey{Groups: []*lag.Snapshot{{}}, More: true}
	}
	return survey, nil
}

func TestAGroupWithAnEmptyIDIsListedOnce(t *testing.T) {
	once(t, func(r *run) {
		r.through(nameless{r.world})
		request := &lagv1.ListGroupsRequest{}
		for _, want := range []int{1, 0} {
			page, err := r.api.ListGroups(r.Context(), request)
			if request.PageToken = page.GetNextPageToken(); err != nil || len(page.Groups) != want {
				r.Fatalf("got %v and %v, want %d groups", page, err, want)
			}
		}
	})
}
