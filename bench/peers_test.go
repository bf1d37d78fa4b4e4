package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/bench/ships"
	"github.com/octrail/octrail/point"
)

// shipsBench has attributes of each kind, and positions all over the world.
func shipsBench(t *testing.T) *bench {
	t.Helper()
	o, b := options{data: filepath.Join(t.TempDir(), "ships.csv")}, new(bench)
	must(t, simulate(o.data, ships.Config{Seed: 1, Ships: 20, Days: 3}))
	must(t, b.loadPoints(o, ""))
	b.figures.ships = true
	return b
}

// townBench is between 2^15 and 2^16 units each way, so that their product just fits 32 bits, unsigned.
func townBench(t *testing.T) *bench {
	b, o := new(bench), options{data: filepath.Join(t.TempDir(), "town.csv")}
	var points point.Batch
	for n := range int32(501) {
		points.AppendFixed(fmt.Sprint(n%7), int64(n)*60e6, -74e7+n*12_100, 40e7+n*37%501*12_100)
	}
	must(t, writeData(o.data, []*point.Batch{&points}))
	must(t, b.loadPoints(o, ""))
	return b
}

func TestEveryPeerAnswersRightly(t *testing.T) {
	peers, err := chooseParts("duckdb,postgis,clickhouse")
	must(t, err)
	for i, peer := range peers {
		for name, load := range map[string]func(*testing.T) *bench{"awkward": awkwardBench, "ships": shipsBench, "town": townBench} {
			t.Run(peer.name+"/"+name, func(t *testing.T) {
				b := load(t)
				for _, p := range b.scale().drawProbes(b.points, 1) {
					if len(ofClass(b.probes, p.class.name)) < 3 {
						b.probes = append(b.probes, p)
					}
				}
				must(t, peer.run(b, t.Context(), t.TempDir()))
				if note := b.figures.notes[len(b.figures.notes)-1]; strings.Contains(note, "is missing") {
					t.Skip(note)
				}
				if f := b.figures.peers()[i]; f.queries.mean() == 0 || f.bytes == 0 {
					t.Errorf("something was not measured: %+v", f)
				}
			})
		}
	}
}

func TestAPeerThatIsNotInstalledIsReportedAsMissing(t *testing.T) {
	b := &bench{pgBin: t.TempDir(), clickHouseBin: filepath.Join(t.TempDir(), "clickhouse")}
	must(t, b.postGIS(t.Context(), t.TempDir()))
	must(t, b.clickHouse(t.Context(), t.TempDir()))
	if notes := b.figures.notes; len(notes) != 2 || !strings.HasPrefix(notes[0], "PostGIS is missing") || !strings.HasPrefix(notes[1], "ClickHouse is missing") {
		t.Errorf("noted %q", notes)
	}
}
