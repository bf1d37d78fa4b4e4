package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/point"
)

// wantOutput fails unless a command prints exactly this.
func (s *store) wantOutput(want string, args ...string) {
	s.t.Helper()
	if got := s.output(args...); got != want {
		s.t.Errorf("octrail %q printed %d bytes:\n%.500s\nwant %d:\n%.500s", args, len(got), got, len(want), want)
	}
}

// checkRoundTrip imports rows that are in the order of points, and wants them
// back as they are from C0, from the log and from tables.
func checkRoundTrip(t *testing.T, rows []string) {
	text := "id,time,lon,lat\n" + strings.Join(rows, "\n") + "\n"
	s := newStore(t).start()
	if o := s.run(text, "import", "points", "-", "--strict"); o.status != 0 {
		t.Fatal(o)
	}
	for _, next := range []func(){func() {}, func() { s.kill(); s.start() }, func() { s.output("admin", "compact") }} {
		next()
		s.wantOutput(text, "query", "points", "--order", "time")
		s.wantOutput(fmt.Sprintln(len(rows)), "query", "points", "--count")
		last := rows[len(rows)-1]
		id, _, _ := strings.Cut(last, ",")
		s.wantOutput("id,time,lon,lat\n"+last+"\n", "query", "points", "--id", id)
	}
}

func TestAHundredThousandObjectsAtOnePlaceAndTime(t *testing.T) {
	t.Parallel()
	rows := make([]string, 100_000)
	for i := range rows {
		rows[i] = fmt.Sprintf("%06d,2024-07-14T19:00:00Z,13.2395,52.5147", i)
	}
	checkRoundTrip(t, rows)
}

func TestYearOneTheEpochAndTodayAtTheCornersOfTheWorld(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, at := range []time.Time{{}, time.Unix(0, 0), time.Now()} {
		for _, corner := range []string{"-180,-90", "-180,90", "0,0", "180,-90", "180,90"} {
			rows = append(rows, fmt.Sprintf("%02d,%s,%s", len(rows), at.UTC().Format(time.RFC3339), corner))
		}
	}
	checkRoundTrip(t, rows)
}

func TestAHundredProducersWriteOnePointAtATime(t *testing.T) {
	t.Parallel()
	const producers, each = 100, 20
	s := newStore(t).start()
	var running sync.WaitGroup
	for producer := range producers {
		c := s.connect()
		running.Go(func() {
			defer c.Close()
			for i := range int64(each) {
				p := point.Point{ID: strconv.Itoa(producer), Time: time.Unix(1.7e9+i, 0), Lon: 1, Lat: 2}
				if rejected, err := c.Write(t.Context(), "points", p); err != nil || len(rejected) > 0 {
					t.Errorf("writing %+v: rejected %v, error %v", p, rejected, err)
					return
				}
			}
		})
	}
	running.Wait()
	s.kill()
	s.start().wantOutput(fmt.Sprintln(producers*each), "query", "points", "--count")
}
