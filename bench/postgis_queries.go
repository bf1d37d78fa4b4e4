package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/octrail/octrail/geo"
)

// A class is tried in each way on its first trialQueries, or on those that fit in trialBudget.
const (
	trialQueries = 15
	trialBudget  = time.Second
)

// pgWay is one way to put the queries to PostGIS. Its planner does not always find the best by itself.
type pgWay struct {
	name          string
	planCacheMode string
	gist          bool // boxes are put to the GiST index; otherwise they only filter
	conn          *pgx.Conn
}

// queryPostGIS times each class in the way that does best in a trial.
func (b *bench) queryPostGIS(ctx context.Context, server *postgres) (_ latencies, err error) {
	ways := []pgWay{
		{name: "planned once, with GiST", planCacheMode: "force_generic_plan", gist: true},
		{name: "planned each time, with GiST", planCacheMode: "force_custom_plan", gist: true},
		{name: "planned each time, boxes without GiST", planCacheMode: "force_custom_plan"},
	}
	for i := range ways {
		if ways[i].conn, err = server.connect(ctx, ways[i].planCacheMode); err != nil {
			return nil, err
		}
		defer ways[i].conn.Close(ctx) //nolint:errcheck // the server is about to be stopped
	}
	best := make(map[class]pgWay)
	for _, c := range allClasses() {
		if best[c], err = bestWay(ctx, ways, ofClass(b.probes, c.name)); err != nil {
			return nil, err
		}
		log.Printf("PostGIS's %s queries are %s", c.name, best[c].name)
	}
	return timeClasses(ctx, b.probes, func(ctx context.Context, p probe) (answer, error) { return best[p.class].answer(ctx, p) })
}

// bestWay compares two ways by their median over the queries that both got through.
func bestWay(ctx context.Context, ways []pgWay, probes []probe) (best pgWay, err error) {
	probes = probes[:min(len(probes), trialQueries)]
	var bestTimes []time.Duration
	for i, way := range ways {
		var times []time.Duration
		for range 2 { // the first warms up
			if times, err = timeWithin(ctx, trialBudget, probes, way.answer); err != nil {
				return pgWay{}, fmt.Errorf("%s: %w", way.name, err)
			}
		}
		both := min(len(times), len(bestTimes))
		if i == 0 || summarize(slices.Clone(times[:both])).median < summarize(slices.Clone(bestTimes[:both])).median {
			best, bestTimes = way, times
		}
	}
	return best, nil
}

// All statements take the time range as $1 and $2, and a box, if they have one, as $3 to $6.
const (
	selectSQL = "SELECT id, t, lon, lat FROM "
	duringSQL = "points WHERE t >= $1 AND t < $2"
	inBoxSQL  = "lon BETWEEN $3::integer AND $5::integer AND lat BETWEEN $4::integer AND $6::integer"
)

func (w pgWay) searchSQL() string {
	if w.gist { // which rounds to floats, so the integers have the last word
		return duringSQL + " AND " + inBoxSQL + " AND " + geometrySQL + " && ST_MakeEnvelope($3, $4, $5, $6)"
	}
	return duringSQL + " AND " + inBoxSQL
}

func searchArgs(p probe, box geo.Box, more ...any) []any {
	return append([]any{p.from, p.to, box.West, box.South, box.East, box.North}, more...)
}

func (w pgWay) answer(ctx context.Context, p probe) (a answer, err error) {
	switch p.class.kind {
	case boxCount:
		err = w.conn.QueryRow(ctx, "SELECT count(*) FROM "+w.searchSQL(), searchArgs(p, p.box)...).Scan(&a.rows)
		return a, err
	case track:
		return w.read(ctx, p, duringSQL+" AND id = $3 ORDER BY t", p.from, p.to, p.object)
	case nearest:
		return w.nearest(ctx, p)
	case latest: // only an object that was in the box can have ended there, and the B-tree has its last point
		return w.read(ctx, p, "(SELECT DISTINCT id AS seen FROM "+w.searchSQL()+") AS objects, LATERAL ("+
			selectSQL+duringSQL+" AND id = seen ORDER BY t DESC, lon DESC, lat DESC LIMIT 1) AS last WHERE "+inBoxSQL, searchArgs(p, p.box)...)
	}
	return w.read(ctx, p, w.searchSQL(), searchArgs(p, p.box)...)
}

// nearest has the KNN operator find points that are near on the plane. None of the nearest
// on the sphere is further than they are, so it then ranks all within that distance.
func (w pgWay) nearest(ctx context.Context, p probe) (answer, error) {
	limit := fmt.Sprint(" LIMIT ", nearestK)
	flat, err := w.read(ctx, p, duringSQL+" ORDER BY "+geometrySQL+" <-> ST_MakePoint($3, $4)"+limit,
		p.from, p.to, float64(p.near.Lon), float64(p.near.Lat))
	if err != nil {
		return answer{}, err
	}
	return w.read(ctx, p, w.searchSQL()+" ORDER BY "+haversineSQL(1, "$7::FLOAT8", "$8::FLOAT8")+limit,
		searchArgs(p, boxOfCircle(p.near, flat.farthestMetres), float64(p.near.Lon)*radiansPerUnit, float64(p.near.Lat)*radiansPerUnit)...)
}

func (w pgWay) read(ctx context.Context, p probe, from string, args ...any) (answer, error) {
	rows, err := w.conn.Query(ctx, selectSQL+from, args...)
	if err != nil {
		return answer{}, err
	}
	defer rows.Close()
	r, order := reading{of: &p}, binary.BigEndian
	for rows.Next() {
		fields := rows.RawValues()
		r.addRow(int64(order.Uint64(fields[1])), int32(order.Uint32(fields[2])), int32(order.Uint32(fields[3])))
	}
	return r.answer, rows.Err()
}
