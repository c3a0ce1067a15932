package promclient

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/service/lag"
)

// The queries themselves are tested against a real Prometheus, in deploy/.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func clientOf(t *testing.T, address, tokenFile string) *Client {
	u, err := ParseURL(address)
	must(t, err)
	c, err := New(Config{URL: u, TokenFile: tokenFile})
	must(t, err)
	return c
}

func ask(ctx context.Context, c *Client) (lag.Samples, error) {
	return c.Samples(ctx, "g", []string{"t"}, time.Unix(100, 0), time.Unix(400, 0), 100*time.Second)
}

func matrix(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + `]}}`
}

// series takes samples as value@time, one for each step of ask.
func series(labels, samples string) string {
	var values, times []string
	for i, text := range strings.Fields(samples) {
		if value, taken, present := strings.Cut(text, "@"); present {
			values, times = append(values, fmt.Sprintf("[%d,%q]", 100*(i+1), value)), append(times, fmt.Sprintf("[%d,%q]", 100*(i+1), taken))
		}
	}
	return fmt.Sprintf(`{"metric":{"__name__":"m",%s},"values":[%s]},{"metric":{%q:"yes",%[1]s},"values":[%[4]s]}`,
		labels, strings.Join(values, ","), timesLabel, strings.Join(times, ","))
}

func replica(name, samples string) string {
	return series(`"topic":"t","partition":"0",`+name, samples)
}

func answering(t *testing.T, commits, members string) *Client {
	return clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.FormValue("query"), membersMetric) {
			fmt.Fprint(w, members)
		} else {
			fmt.Fprint(w, commits)
		}
	}).URL, "")
}

func TestEachSampleCountsOnceAtItsOwnTime(t *testing.T) {
	const a, b = `"pod":"a","cluster":"prod"`, `"pod":"b"`
	for name, c := range map[string]struct {
		series []string
		want   string
	}{
		"a series that ends":           {[]string{replica(a, "5@90.25 8@150 8@150 8@150")}, "5@90.25 8@150"},
		"no commit":                    {[]string{replica(a, "-1@90 0@190 7@290 -1@390")}, "none@90 0@190 7@290 none@390"},
		"values that are no offset":    {[]string{replica(a, "NaN@90 +Inf@190 1e30@290 4@390")}, "4@390"},
		"one replica takes over":       {[]string{replica(a, "1@90 2@190"), replica(b, "- 2@195 3@295 4@395")}, "1@90 2@195 3@295 4@395"},
		"a replica serves old reading": {[]string{replica(a, "9@90"), replica(b, "7@95")}, "9@90"},
		"a dead replica, and a rewind": {[]string{replica(a, "9@90 9@90 9@90"), replica(b, "9@95 2@195 3@295")}, "9@95 2@195 3@295"},
		"a cluster that was renamed":   {[]string{replica(a, "1@90"), replica(`"cluster":"live"`, "- 2@190")}, "1@90 2@190"},
		"a series with no partition":   {[]string{series(`"topic":"t"`, "1@90"), "null"}, ""},
	} {
		samples, err := ask(t.Context(), answering(t, matrix(c.series...), matrix()))
		got := lag.Map(samples.Commits[lag.TopicPartition{Topic: "t"}], func(c lag.LoggedCommit) string {
			at := float64(c.Time.UnixMilli()) / 1000
			if !c.Offset.Known {
				return fmt.Sprint("none@", at)
			}
			return fmt.Sprint(c.Offset.Value, "@", at)
		})
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestMembersAreCountedOnlyWhileFresh(t *testing.T) {
	members := matrix(series(`"pod":"a"`, "3@90 0@190 0@190 0@190"), series(`"pod":"b"`, "3@95"))
	samples, err := ask(t.Context(), answering(t, matrix(replica(`"pod":"a"`, "1@90")), members))
	must(t, err)
	if diff := cmp.Diff(map[int64]int{100: 3, 200: 0, 300: 0}, samples.Members); diff != "" {
		t.Error(diff)
	}
}

func TestAnotherClusterDoesNotPassForAReplica(t *testing.T) {
	for _, label := range []string{"cluster", "exported_cluster"} {
		both := matrix(replica(`"`+label+`":"prod"`, "1@90"), replica(`"`+label+`":"staging"`, "900@90"))
		if _, err := ask(t.Context(), answering(t, both, matrix())); !strings.Contains(fmt.Sprint(err), "differ in the label "+label) {
			t.Errorf("%s: got %v", label, err)
		}
	}
}

func writeToken(t *testing.T, token string) string {
	path := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte(token+"\n"), 0o600))
	return path
}

func TestTheTokenMayRotate(t *testing.T) {
	var sent atomic.Value
	file := writeToken(t, "first")
	c := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.URL.Path + " " + r.Header.Get("Authorization"))
		fmt.Fprint(w, matrix())
	}).URL+"/prefix/", file)
	for _, token := range []string{"first", "second"} {
		must(t, os.WriteFile(file, []byte(token), 0o600))
		if _, err := ask(t.Context(), c); err != nil || sent.Load() != "/prefix/api/v1/query_range Bearer "+token {
			t.Errorf("sent %q: %v", sent.Load(), err)
		}
	}
	must(t, os.Remove(file))
	if _, err := ask(t.Context(), c); !strings.Contains(fmt.Sprint(err), "token_file cannot be read") {
		t.Errorf("got %v", err)
	}
}

func TestFailuresNameTheirCauseAndNoSecret(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	replying := func(status int, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}).URL
	}
	hangsUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, c := range [][2]string{
		{hangsUp.URL, "EOF"},
		{replying(401, "hunter2"), "401 Unauthorized"},
		{replying(503, "hunter2"), "503"},
		{replying(422, `{"status":"error","errorType":"execution","error":"too many samples for hunter2"}`), "too many samples for ***"},
		{replying(307, ""), "check the url"},
		{replying(200, "<html>hunter2"), "check the url"},
		{replying(200, `{"status":"success","data":{"resultType":"vector","result":[]}}`), "check the url"},
		{replying(200, strings.Repeat(" ", largestResponse)+matrix()), "over 16 MiB"},
	} {
		withUser := strings.Replace(c[0], "//", "//hunter2:hunter2@", 1)
		for _, client := range []*Client{clientOf(t, c[0], writeToken(t, "hunter2")), clientOf(t, withUser, "")} {
			if _, err := ask(t.Context(), client); !strings.Contains(fmt.Sprint(err), c[1]) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, c[1])
			}
		}
	}
}

func TestASilentPrometheusIsLeftBeforeTheCallersDeadline(t *testing.T) {
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // only then does the server notice that the client has left
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := ask(ctx, clientOf(t, silent.URL, "")); !strings.Contains(fmt.Sprint(err), "did not answer within") {
		t.Errorf("got %v, which is not our own timeout", err)
	}
}
