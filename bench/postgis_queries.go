package main

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// pgWay is a connection with its own way to plan.
type pgWay struct {
	conn      *pgx.Conn
	gist      bool // boxes are put to the GiST index; otherwise they only filter
	attrs     []peerColumn
	selectSQL string
}

func (b *bench) queryPostGIS(ctx context.Context, server *postgres, attrs []peerColumn) error {
	selectSQL := "SELECT " + namesSQL(append([]peerColumn{{name: "id"}, {name: "t"}, {name: "lon"}, {name: "lat"}}, attrs...))
	var ways []way
	for _, w := range []struct {
		name, planCacheMode string
		gist                bool
	}{
		{"planned once", "force_generic_plan", true},
		{"planned each time", "force_custom_plan", true},
		{"planned each time; boxes without GiST", "force_custom_plan", false},
	} {
		conn, err := server.connect(ctx, w.planCacheMode)
		if err != nil {
			return err
		}
		defer conn.Close(ctx) //nolint:errcheck // the server is about to be stopped
		ways = append(ways, way{w.name, pgWay{conn, w.gist, attrs, selectSQL + " FROM "}.answer})
	}
	return b.figures.postGIS.timeBestWays(ctx, b.probes, ways)
}

// All statements take the time range as $1 and $2, and a box, if they have one, as $3 to $6.
const (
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
			w.selectSQL+duringSQL+" AND id = seen ORDER BY t DESC, lon DESC, lat DESC LIMIT 1) AS last WHERE "+inBoxSQL, searchArgs(p, p.box)...)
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
	return w.read(ctx, p, w.searchSQL()+" ORDER BY "+haversineSQL(fmt.Sprintf("%.17e::FLOAT8", radiansPerUnit), "$7::FLOAT8", "$8::FLOAT8")+limit,
		searchArgs(p, boxOfCircle(p.near, flat.farthestMetres), float64(p.near.Lon)*radiansPerUnit, float64(p.near.Lat)*radiansPerUnit)...)
}

func (w pgWay) read(ctx context.Context, p probe, from string, args ...any) (answer, error) {
	rows, err := w.conn.Query(ctx, w.selectSQL+from, args...)
	if err != nil {
		return answer{}, err
	}
	defer rows.Close()
	r, order := reading{of: &p}, binary.BigEndian
	for rows.Next() {
		fields := rows.RawValues()
		micros := int64(order.Uint64(fields[1]))
		r.addRow(micros, int32(order.Uint32(fields[2])), int32(order.Uint32(fields[3])))
		r.addAttrs(micros, len(w.attrs), func(i int) point.Value { return pgValue(&w.attrs[i], fields[firstAttr+i]) })
	}
	return r.answer, rows.Err()
}
