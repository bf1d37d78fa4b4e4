package main

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/octrail/octrail/point"
)

// sizedStore is what is written to a store, and what it must then answer.
type sizedStore struct {
	name    string
	timed   iter.Seq[write]
	isQuick bool           // its ingest is short enough to be timed several times, and too short to be trusted once
	later   []*point.Batch // written afterwards, to the stream that is queried
	probes  []probe        // of the classes
	newest  *point.Batch   // has the last point of every object of that stream
}

// write is a batch, and who sends it where.
type write struct {
	writer int
	stream string
	points *point.Batch
}

// inTurn has one writer send batches to the stream that is queried.
func inTurn(batches iter.Seq[*point.Batch]) iter.Seq[write] {
	return func(yield func(write) bool) {
		for batch := range batches {
			if !yield(write{stream: stream, points: batch}) {
				return
			}
		}
	}
}

func (b *bench) asItIs(name string) sizedStore {
	return sizedStore{name: name, timed: inTurn(slices.Values(b.batches)), probes: b.probes, newest: b.points}
}

// probesWithin returns the probes, cut off where the data ends, so that points before and after it change no answer.
func (b *bench) probesWithin() []probe {
	first, last := slices.Min(b.points.Time), slices.Max(b.points.Time)
	probes := slices.Clone(b.probes)
	for i := range probes {
		p := &probes[i]
		p.from, p.to = min(max(p.from, first), last+1), max(min(p.to, last+1), first)
	}
	return probes
}

// tenTimes repeats the data, whole days apart. The last copy has the data's own times, so that none
// lies in the future. The queries are dealt to all copies.
func (b *bench) tenTimes() pair[sizedStore] {
	const copies, daySeconds = 10, 24 * 60 * 60
	period := ((slices.Max(b.points.Time)-slices.Min(b.points.Time))/1e6/daySeconds + 1) * daySeconds
	once, large := b.asItIs("once"), b.asItIs("ten times")
	once.isQuick, once.probes, large.probes = true, b.probesWithin(), b.probesWithin()
	large.timed = inTurn(func(yield func(*point.Batch) bool) {
		var times []int64
		for back := int64(copies - 1); back >= 0; back-- {
			for _, batch := range b.batches {
				times = append(times[:0], batch.Time...)
				for row := range times {
					times[row] -= back * period * 1e6
				}
				if !yield(&point.Batch{IDs: batch.IDs, ID: batch.ID, Time: times, Lon: batch.Lon, Lat: batch.Lat}) {
					return
				}
			}
		}
	})
	for i := range large.probes {
		p, back := &large.probes[i], int64(i%copies)*period
		p.from, p.to, p.want.secondsSum = p.from-back*1e6, p.to-back*1e6, p.want.secondsSum-back*p.want.rows
	}
	return pair[sizedStore]{once, large}
}

// millionIDs deals the points to a million objects, which take turns in a scrambled order.
// So all are active all the time, and no batch has one twice.
func (b *bench) millionIDs() pair[sizedStore] {
	const objects, stride = 1_000_000, 618_033 // they have no common factor
	dealt := &point.Batch{Time: slices.Clone(b.points.Time), Lon: slices.Clone(b.points.Lon), Lat: slices.Clone(b.points.Lat)}
	for row := range dealt.Time {
		if dealt.ID = append(dealt.ID, uint32(row%objects)); row < objects {
			dealt.IDs = append(dealt.IDs, strconv.Itoa(row*stride%objects))
		}
	}
	dropRepeats(dealt)
	large := sizedStore{name: commas(len(dealt.IDs)) + " ids", timed: inTurn(slices.Values(cut(dealt))), newest: dealt}
	for i, p := range slices.Concat(ofClass(b.probes, "small"), ofClass(b.probes, "track"), ofClass(b.probes, "latest")) {
		p.id = dealt.IDs[i*stride%len(dealt.IDs)]
		p.want = bruteForce(dealt, p)
		large.probes = append(large.probes, p)
	}
	return pair[sizedStore]{b.asItIs(commas(len(b.points.IDs)) + " ids"), large}
}

// thousandStreams deals the objects to 999 writers, each of which sends a small batch whenever it has one:
// all to one stream, or each to its own. The data follows in one more, to be queried.
func (b *bench) thousandStreams() pair[sizedStore] {
	const writers, rowsInBatch = 999, 1000
	var shared, apart []write
	var waiting [writers][]uint32
	send := func(writer int) {
		batch := new(point.Batch)
		batch.AppendRows(b.points, waiting[writer])
		waiting[writer] = waiting[writer][:0]
		shared, apart = append(shared, write{writer, "fleets", batch}), append(apart, write{writer, fmt.Sprint("fleet-", writer), batch})
	}
	for row, object := range b.points.ID {
		writer := int(object % writers)
		if waiting[writer] = append(waiting[writer], uint32(row)); len(waiting[writer]) == rowsInBatch {
			send(writer)
		}
	}
	for writer := range waiting {
		if len(waiting[writer]) > 0 {
			send(writer)
		}
	}
	store := func(name string, writes []write) sizedStore {
		return sizedStore{name: name, timed: slices.Values(writes), later: b.batches, probes: b.probes, newest: b.points}
	}
	return pair[sizedStore]{store("2 streams", shared), store(commas(1+min(writers, len(b.points.IDs)))+" streams", apart)}
}

// tenYears gives the data a past: its own points again, in bursts of a thousand a second, which come
// back to back or over ten years. Shards are sized by their points, so it takes bursts to get many from few.
func (b *bench) tenYears() pair[sizedStore] {
	const (
		apart  = 80 * time.Hour // just too far for the scheduler to take two bursts for one flow
		bursts = int(3653 * 24 * time.Hour / apart)
	)
	rowsInBurst := (b.points.Len() + bursts - 1) / bursts
	store := func(name string, every time.Duration) sizedStore {
		var past []*point.Batch
		start := slices.Min(b.points.Time) - (apart + time.Duration(bursts)*every).Microseconds()
		for from := 0; from < b.points.Len(); from, start = from+rowsInBurst, start+every.Microseconds() {
			to := min(from+rowsInBurst, b.points.Len())
			burst := &point.Batch{IDs: b.points.IDs, ID: b.points.ID[from:to], Lon: b.points.Lon[from:to], Lat: b.points.Lat[from:to]}
			for row := range int64(to - from) {
				burst.Time = append(burst.Time, start+row*time.Millisecond.Microseconds())
			}
			past = append(past, cut(burst)...)
		}
		return sizedStore{name: name, timed: inTurn(slices.Values(past)), later: b.batches, probes: b.probesWithin(), newest: b.points}
	}
	return pair[sizedStore]{store("back to back", time.Duration(rowsInBurst)*time.Millisecond), store("over ten years", apart)}
}
