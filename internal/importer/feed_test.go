package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/point"
)

func newFeed(t *testing.T, options Options, w Writer) *Feed {
	t.Helper()
	im, err := ForFeed(options)
	must(t, err)
	feed, err := im.NewFeed("topic", w)
	must(t, err)
	return feed
}

func messages(texts ...string) (all []Message) {
	for i, text := range texts {
		all = append(all, Message{Body: []byte(text), Place: fmt.Sprint(i)})
	}
	return all
}

func TestFeedTellsWhichMessagesHadRejectedRows(t *testing.T) {
	writeFiles(t)
	o := &outcome{recorder: recorder{lazy: true}}
	feed := newFeed(t, Options{Rejects: "bad"}, &o.recorder)
	future := strings.Replace(recordA, "2024", "2099", 1)
	for _, c := range []struct{ send, want []string }{
		{[]string{`{"hello":1}`, "\xff", ""}, []string{"0 no position", "1 " + string(messageNotUTF8), "2 " + string(emptyMessage)}},
		{[]string{"words", recordA + "\n" + future + "\n{", "[\n" + recordB + "\n]", "[[1]]"},
			[]string{"0 " + string(noRows), "1 " + string(point.InFuture), "1 " + string(notJSON), "3 " + string(notObject)}},
		{[]string{head + rowA, `a,"`, rowB + "c,1\n", recordA}, []string{"1 " + string(noRows), "2 " + string(fewerCells)}},
	} {
		rejected, err := feed.Write(messages(c.send...))
		must(t, err)
		var got []string
		for _, r := range rejected {
			got = append(got, fmt.Sprint(r.Place, " ", r.Reason))
		}
		if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%q: got %q, want %q", c.send, got, c.want)
		}
	}
	if got, want := o.lines(), []string{pointA, pointB, pointA, pointB, pointA}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(readFile(t, "bad"), future) {
		t.Errorf("the rejects are\n%s", readFile(t, "bad"))
	}
	if report, err := feed.Close(); err != nil || report.Written != 5 || report.Rejected != 9 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestFeedStopsWhereAFlagMustDecide(t *testing.T) {
	_, err := newFeed(t, Options{}, new(recorder)).Write(messages(`{"mmsi":1,"imei":2,"time":1704067200,"lon":1,"lat":2}`))
	if err == nil || errors.Is(err, ErrHeld) || !strings.Contains(err.Error(), "--id") {
		t.Errorf("got %v", err)
	}
}

func TestABadFirstMessageDoesNotDecideHowOthersAreRead(t *testing.T) {
	const good = `{"id":"a","time":1704067200,"lon":1,"lat":2}`
	for _, bad := range []string{
		`{"lon":1,"lat":2}`,
		`{"time":1704067200,"lon":1,"lat":2}`,
		`{"id":"a","time":"noon","lon":1,"lat":2}`,
		`{"mmsi":7,"timestamp":"2024-01-01","longitude":181,"latitude":91}`,
	} {
		feed := newFeed(t, Options{}, new(recorder))
		for _, text := range []string{bad, good, good} {
			if _, err := feed.Write(messages(text)); !errors.Is(err, ErrHeld) {
				must(t, err)
			}
		}
		if report, _ := feed.Close(); report.Written != 2 || report.Rejected != 1 {
			t.Errorf("after %s: %+v", bad, report)
		}
	}
}

func TestABadFirstMessageDoesNotDecideTheDelimiter(t *testing.T) {
	for _, bad := range []string{"a;b;1;2", "a b 1 2", "sep=;"} {
		feed := newFeed(t, Options{Columns: []string{"id", "time", "lon", "lat"}}, new(recorder))
		for _, text := range []string{bad, "a,2024-01-01,1,2"} {
			_, err := feed.Write(messages(text))
			must(t, err)
		}
		if feed.Written() != 1 {
			t.Errorf("a good row is rejected after %s", bad)
		}
	}
}

func TestTheNamesInABadMessageDoNotSpoilLaterOnes(t *testing.T) {
	with := func(members string) string { return strings.TrimSuffix(recordA, "}") + members + "}" }
	var crowd strings.Builder
	for i := range maxKeys {
		fmt.Fprintf(&crowd, `,"n%d":1`, i)
	}
	for bad, reason := range map[string]point.Reason{crowd.String(): tooManyKeys, `,"SPEED":1`: unclearKey, `,"SPEED":1,"SPEED":2`: repeatedKey} {
		feed := newFeed(t, Options{Rename: []string{"speed=v"}}, new(recorder))
		_, err := feed.Write(messages(with(`,"Speed":1`)))
		must(t, err)
		rejected, err := feed.Write(messages(with(bad), with(`,"Speed":2,"new":3`)))
		if err != nil || len(rejected) != 1 || rejected[0].Reason != reason || feed.Written() != 2 {
			t.Errorf("after %.30s: %d written, %d rejected, error %v", bad, feed.Written(), len(rejected), err)
		}
	}
}

func TestFeedHoldsAFewMessagesThatItCannotMapAndThenStops(t *testing.T) {
	feed := newFeed(t, Options{}, new(recorder))
	for n := 1; n <= mostHeld; n++ {
		_, err := feed.Write(messages(`{"time":1704067200,"lon":1,"lat":2}`))
		if errors.Is(err, ErrHeld) != (n < mostHeld) || !strings.Contains(fmt.Sprint(err), "--id-from topic|key") {
			t.Fatalf("message %d: %v", n, err)
		}
	}
}

func TestTheRejectsOfSeveralRunsImportAgainWithTheirIDs(t *testing.T) {
	for _, c := range []struct{ body, columns string }{
		{`{"time":"2024-01-01","lon":181,"lat":2}`, ""},
		{"time,lon,lat\n2024-01-01,181,2", ""},
		{"2024-01-01,181,2", "time,lon,lat"},
	} {
		writeFiles(t)
		options := Options{IDFrom: "topic", IDRegex: "fleet/(.*)", Rejects: "bad"}
		if c.columns != "" {
			options.Columns = strings.Split(c.columns, ",")
		}
		for _, topics := range [][2]string{{"fleet/a", "fleet/b\nc"}, {"fleet/d", "fleet/d"}} {
			feed := newFeed(t, options, new(recorder))
			_, err := feed.Write([]Message{{[]byte(c.body), topics[0], topics[0]}, {[]byte(c.body), topics[1], topics[1]}})
			must(t, err)
			_, err = feed.Close()
			must(t, err)
		}
		options.IDFrom, options.Rejects, options.Lon360 = "path", "", true
		im, err := New(options)
		must(t, err)
		inputs, err := im.Inputs([]string{"bad"}, nil)
		must(t, err)
		var dry DryRun
		_, err = im.Run(t.Context(), inputs, &dry)
		must(t, err)
		var ids []string
		for row := range dry.First.Len() {
			ids = append(ids, dry.First.Point(row).ID)
		}
		if !slices.Equal(ids, []string{"a", "b", "d", "d"}) {
			t.Errorf("got %q from\n%s", ids, readFile(t, "bad"))
		}
	}
}

func FuzzNoMessageStopsASettledFeed(f *testing.F) {
	for _, text := range jsonSpellings() {
		f.Add(text)
	}
	f.Add("lon,lat\n1,2")
	f.Add(`{"temporalGeometry":{"type":"MovingPoint","datetimes":[1704067200],"coordinates":[[1,2]]}}`)
	f.Fuzz(func(t *testing.T, message string) {
		var o outcome
		feed := newFeed(t, Options{}, &o.recorder)
		for _, texts := range [][]string{{recordA}, {message, recordB}} {
			_, err := feed.Write(messages(texts...))
			must(t, err)
		}
		if lines := o.lines(); lines[len(lines)-1] != pointB {
			t.Errorf("got %q", lines)
		}
	})
}
