package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

func (s *scenario) wantExit(code int, program string, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(s.ctx(), program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("%q: got %v, want exit %d\n%s%s", args, err, code, &out, &errOut)
	}
	s.t.Logf("%q\n%s%s", args, &out, &errOut)
	return out.String(), errOut.String()
}

func (s *scenario) brokersFlag() string { return "--brokers=" + strings.Join(s.cluster.Brokers, ",") }

func (s *scenario) serverFlags(token string) []string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "the caller's token")
	must(s.t, os.WriteFile(path, []byte(token), 0o600))
	return []string{"--server", s.api.conn.Target(), "--token-file", path}
}

func (r resettable) runReset(code int, connection []string, flags ...string) (stdout, stderr string) {
	r.t.Helper()
	return r.wantExit(code, binary, slices.Concat([]string{"reset"}, connection, flags, []string{"--", r.group})...)
}

func (r resettable) undo(output string) {
	r.t.Helper()
	_, command, found := strings.Cut(output, "To undo it:\n")
	if !found {
		r.t.Fatalf("no way back in %q", output)
	}
	r.wantExit(0, "sh", "-c", command)
	r.wantAt(beforeReset)
}

func TestThePrintedCommandUndoesAReset(t *testing.T) {
	base := newResettable(t)
	for name, connection := range map[string][]string{
		`it's "$HOME" * ;`: base.serverFlags("insider"),
		"--execute=":       {base.brokersFlag()},
		"é\x1b[2J\n%s\\":   {"--config", base.config},
	} {
		r := base.forGroup(name + base.group)
		stdout, _ := r.runReset(0, connection, "--all-topics", "--to-time", r.cut.Format(time.RFC3339), "--execute", "--force")
		r.wantAt(positions{{0: 10, 1: 10}, {0: 5}})
		r.undo(stdout)
	}
}

func TestTheResetCommandChangesNothingUnlessToldAndAllowed(t *testing.T) {
	r := newResettable(t)
	stdout, _ := r.runReset(0, []string{r.brokersFlag()}, "--topics", r.topic, "--to-earliest")
	wantMention(t, strings.Join(strings.Fields(stdout), " "), "SKIPPED REPLAYED "+r.topic+"/0 12 4 0 8", "/2 none 0 unknown unknown", "add --execute")
	for mention, connection := range map[string][]string{
		"admin":       r.serverFlags("reader"),
		"south":       append(r.serverFlags("insider"), "--cluster=south"),
		"allow_reset": {"--config", r.config, "--cluster=south"},
	} {
		_, stderr := r.runReset(2, connection, "--all-topics", "--to-latest", "--execute", "--force")
		wantMention(t, stderr, mention)
	}
	r.wantAt(beforeReset)
}

func TestAServerWithoutCallersAllowsNoReset(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	_, stderr := s.wantExit(2, binary, "reset", s.group, "--server", s.api.conn.Target(), "--all-topics", "--to-latest")
	wantMention(t, stderr, "admin")
}

func (s *scenario) refuseCommits() {
	s.t.Helper()
	if fake := s.cluster.Fake; fake != nil {
		s.t.Cleanup(fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: s.topic, Err: kerr.TopicAuthorizationFailed, Count: -1}).Remove)
		return
	}
	s.createACLs(kadm.NewACLs().Topics(s.topic).Allow(anonymous).Operations(kadm.OpDescribe))
	s.await("commits to be refused", func() bool {
		return errors.Is(s.stage.Commit(s.ctx(), s.group, s.topic, s.commits()), kerr.TopicAuthorizationFailed)
	})
}

func TestAResetThatPartlyFailsSaysSoAndCanBeUndone(t *testing.T) {
	r := newResettable(t)
	r.b.refuseCommits()
	stdout, stderr := r.runReset(1, r.serverFlags("insider"), "--all-topics", "--to-latest", "--execute", "--force", "-o", "json")
	got := &lagv1.ResetOffsetsResponse{}
	must(t, protojson.Unmarshal([]byte(stdout), got))
	wantFields(t, got, `executed: false, changes: [{error: ""}, {error: ""}, {error: %q}]`, "the Kafka principal lacks Read on topic "+r.b.topic)
	r.wantAt(positions{{0: 20, 1: 10}, {0: 7}})
	printed, _, _ := strings.Cut(stderr, "lagquery: not every change took")
	r.undo(printed)
}

func TestTheGroupsCommandFollowsPages(t *testing.T) {
	s := newScenario(t, 2)
	s.write(2_000, 100)
	s.withGroup(s.group + kin + "a").commit(stage.Offsets{0: 0, 1: 90})
	s.withGroup(s.group + kin + "b").commit(stage.Offsets{0: 1_500})
	s.withGroup(s.group + kin + "c").commit(stage.Offsets{0: 2_000, 1: 100})
	s.withGroup(s.group+kin+"c").join(1, neverCommits)

	stdout, _ := s.wantExit(0, binary, "groups", s.group+kin+"*", "--include-inactive", "--page-size=1", "--server", s.api.conn.Target())
	wantMention(t, strings.Join(strings.Fields(stdout), " "),
		"3 groups", "-a empty 0 2,010 10 2,000 ████", "-b empty 0 ≥500 500 500 █", "-c stable 1 0 0 0 ·", "note: ")

	stdout, _ = s.wantExit(0, binary, "groups", "--topic", s.topic, "-o", "json", s.brokersFlag())
	got := &lagv1.ListGroupsResponse{}
	must(t, protojson.Unmarshal([]byte(stdout), got))
	got.Groups = slices.DeleteFunc(got.Groups, func(g *lagv1.GroupLag) bool { // other tests' groups, whose topics a rebalance or an ACL hides
		hidden := g.GetState() == lagv1.GroupState_GROUP_STATE_REBALANCING || g.GetState() == lagv1.GroupState_GROUP_STATE_UNKNOWN
		return hidden && !strings.HasPrefix(g.GetGroup(), s.group+kin)
	})
	wantFields(t, got, `next_page_token: "", groups: [{group: %q}]`, s.group+kin+"c")
}
