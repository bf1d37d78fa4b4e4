package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/point"
)

func newFeed(t *testing.T, options Options, w Writer) *Feed {
	t.Helper()
	im, err := New(options)
	must(t, err)
	feed, err := im.NewFeed("topic", w)
	must(t, err)
	return feed
}

func messages(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func TestFeedTellsWhichMessagesHadRejectedRows(t *testing.T) {
	writeFiles(t)
	o := &outcome{recorder: recorder{lazy: true}}
	feed := newFeed(t, Options{Rejects: "bad"}, &o.recorder)
	future := strings.Replace(recordA, "2024", "2099", 1)
	for _, c := range []struct{ send, want []string }{
		{[]string{`{"hello":1}`, "\xff", ""}, []string{"0 no position", "1 " + string(messageNotUTF8)}},
		{[]string{"words", recordA + "\n" + future + "\n{", "[\n" + recordB + "\n]", "[[1]]"},
			[]string{"0 " + string(noRows), "1 " + string(point.InFuture), "1 " + string(notJSON), "3 " + string(notObject)}},
		{[]string{head + rowA, `a,"`, rowB + "c,1\n", recordA}, []string{"1 " + string(noRows), "2 " + string(fewerCells)}},
	} {
		rejected, err := feed.Write(messages(c.send...))
		must(t, err)
		var got []string
		for _, r := range rejected {
			got = append(got, fmt.Sprint(r.Message, " ", r.Reason))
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
	if report, err := feed.Close(); err != nil || report.Written != 5 || report.Rejected != 8 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestFeedStopsWhereAFlagMustDecide(t *testing.T) {
	_, err := newFeed(t, Options{}, new(recorder)).Write(messages(`{"mmsi":1,"imei":2,"time":1704067200,"lon":1,"lat":2}`))
	if err == nil || !strings.Contains(err.Error(), "--id") {
		t.Errorf("got %v", err)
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
