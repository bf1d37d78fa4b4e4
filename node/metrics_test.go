package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// fetch uses TLS if trust is not nil.
func (n *testNode) fetch(trust *tls.Config, path, token string) (status int, body string) {
	url := "http://" + n.HTTPAddr() + path
	if trust != nil {
		url = "https://" + n.HTTPAddr() + path
	}
	req := must(http.NewRequestWithContext(n.ctx, http.MethodGet, url, nil))
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

// series holds our own metrics, by their names without the prefix, and their labels.
type series map[string]float64

func parseSeries(text string) series {
	all := make(series)
	for line := range strings.Lines(text) {
		if line, isOurs := strings.CutPrefix(strings.TrimSpace(line), "octrail_"); isOurs {
			at := strings.LastIndexByte(line, ' ')
			all[line[:at]] = must(strconv.ParseFloat(line[at+1:], 64))
		}
	}
	return all
}

func (n *testNode) scrape() series {
	_, text := n.fetch(nil, "/metrics", "")
	return parseSeries(text)
}

func (s series) has(want series) (err error) {
	for name, value := range want {
		if got, found := s[name]; !found || got != value {
			err = errors.Join(err, fmt.Errorf("%s is %v (found: %v), want %v", name, got, found, value))
		}
	}
	return err
}

func TestMetricsCountWhatHappensAndReadNoFile(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, member(`a "name"\`))
	b := onePoint("a", 0)
	b.AppendFixed("b", 1, 0, 0)
	b.AppendFixed("", 2, 0, 0)
	b.AppendFixed("c", time.Now().AddDate(1, 0, 0).UnixMicro(), 0, 0)
	must(n.send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(b)}))
	must(n.count("s", query.Selection{}))
	_, err := n.count("missing", query.Selection{})
	wantStatus(t, err, codes.NotFound, "missing")
	if got := n.scrape(); got["c0_bytes"] == 0 || got[`replica_log_bytes{group="1"}`] == 0 {
		t.Errorf("got %v", got)
	}
	check(t, errors.Join(n.compact(), n.write("s", onePoint("a", 0)), n.compact()))

	var touched atomic.Bool
	fsys.SetHook(func(memfs.Call) error {
		if strings.Contains(string(debug.Stack()), "metrics.reporter") {
			touched.Store(true)
		}
		return nil
	})
	got := n.scrape()
	check(t, got.has(series{
		"points_written_total": 3, `replica_points_written_total{group="1"}`: 3, `replica_points{group="1"}`: 2, "write_duration_seconds_count": 2,
		`points_rejected_total{reason="no_id"}`: 1, `points_rejected_total{reason="in_future"}`: 1, `points_rejected_total{reason="other"}`: 0,
		`calls_total{code="OK",method="Count"}`: 1, `calls_total{code="NotFound",method="Count"}`: 1,
		`call_duration_seconds_count{method="Count"}`: 1, `calls_running{method="Count"}`: 0,
		"c0_bytes": 0, "rolls_total": 2, "merges_total": 1, `replica_tables{group="1"}`: 1, "merge_debt_bytes": 0,
		"merged_bytes_total": got[`replica_table_bytes{group="1"}`], "cluster_streams": 1, "ready": 1, `replica_leads{group="catalog"}`: 1,
	}))
	if touched.Load() {
		t.Error("a scrape has used the disk")
	}
}

func TestNoRequestAddsASeries(t *testing.T) {
	n := startOn(t, memfs.New(), member("a"))
	var first []string
	for i := range 20 {
		name := fmt.Sprint("stream-", i)
		check(t, n.write(name, onePoint(name, 0)))
		_, err := n.count(name+"\"}\n", query.Selection{})
		wantStatus(t, err, codes.InvalidArgument, "")
		wantStatus(t, n.conn.Invoke(t.Context(), "/octrail.v1.PointService/"+name, new(pb.CountRequest), new(pb.CountResponse)), codes.Unimplemented, "")
		n.fetch(nil, "/v1/"+name, "")
		if i == 0 {
			eventually(t, func() error { return n.scrape().has(series{`calls_running{method="Write"}`: 0}) })
			first = slices.Sorted(maps.Keys(n.scrape()))
		}
	}
	if last := slices.Sorted(maps.Keys(n.scrape())); !slices.Equal(first, last) {
		t.Errorf("the series were\n%q\nand now are\n%q", first, last)
	}
}

func TestMetricsFollowAClusterThroughATransferAndTheLossOfItsMajority(t *testing.T) {
	nodes, _ := startCluster(t, 3)
	a, r := nodes[0], rand.New(rand.NewPCG(1, 0))
	retry(t, func() error { return a.write("s", town(r, 500, 20)) })
	from := a.placed()[0]
	check(t, a.as(t, "").Move(t.Context(), from.ID, from.Group%3+1, func(string) {}))
	eventually(t, func() error {
		sum := make(series)
		for _, n := range nodes {
			for name, value := range n.scrape() {
				sum[name] += value
			}
		}
		if sum["transfer_points_total"] == 0 || sum[`skew_ratio{load="bytes"}`] <= 1 {
			return fmt.Errorf("the sums are %v", sum)
		}
		return sum.has(series{
			`transfers_total{outcome="finished"}`: 1, `replica_leads{group="1"}`: 1,
			`group_voters_missing{group="1"}`: 0, `group_lag_seconds{follower="c",group="1"}`: 0,
		})
	})

	check(t, nodes[2].stop())
	eventually(t, func() error {
		got := a.scrape()
		if got[`group_lag_seconds{follower="c",group="1"}`] == 0 {
			return errors.New("a node that is down has no lag")
		}
		return got.has(series{`group_voters_missing{group="1"}`: 1, `cluster_nodes{state="down"}`: 1, `group_lag_seconds{follower="b",group="1"}`: 0})
	})
	check(t, nodes[1].stop())
	eventually(t, func() error {
		return a.scrape().has(series{"ready": 0, `replica_ready{group="1"}`: 0, `replica_leads{group="1"}`: 0, `cluster_nodes{state="up"}`: 1})
	})
}

func TestMetricsAndProfilesNeedTheRightToken(t *testing.T) {
	g := startGuarded(t)
	trust, admin, scraper := trusting(g.keys), g.token("admin"), g.token("read", metricsStream)
	want := func(status int, path, token, text string) {
		t.Helper()
		if got, body := g.fetch(trust, path, token); got != status || !strings.Contains(body, text) {
			t.Errorf("%s: got %d %.200q, want %d with %q", path, got, body, status, text)
		}
	}
	profiles := []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile?seconds=0.01", "/debug/pprof/trace?seconds=0.01"}
	for _, token := range g.worthless() {
		for _, path := range append(profiles, "/metrics") {
			want(http.StatusUnauthorized, path, token, "")
		}
	}
	want(http.StatusForbidden, "/metrics", g.token("write"), "read scope")
	want(http.StatusForbidden, "/metrics", g.token("admin", "mine"), metricsStream)
	for _, token := range []string{admin, scraper, g.token("read")} {
		want(http.StatusOK, "/metrics", token, "\noctrail_certificate_expiry_timestamp_seconds ")
	}
	for _, path := range profiles {
		want(http.StatusForbidden, path, g.token("read,write"), "admin scope")
		want(http.StatusForbidden, path, g.token("admin", "mine"), "all streams")
		want(http.StatusOK, path, admin, "")
	}
	want(http.StatusOK, "/debug/pprof/goroutine?debug=1", admin, "keepReloading")
	want(http.StatusBadRequest, "/debug/pprof/profile?seconds=NaN", admin, "at most 300")
	want(http.StatusNotFound, "/debug/pprof/cmdline", admin, "no profile")
}
