package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/octrail/octrail/point"
)

// geometrySQL is what the GiST index holds. The table has integers, which
// are smaller and faster to filter and to send than a column of geometry.
const geometrySQL = "ST_MakePoint(lon, lat)"

func (b *bench) postGIS(ctx context.Context, dir string) error {
	server, err := findPostgres(b.pgBin)
	if err != nil {
		b.figures.note("PostGIS is missing: %v. Put initdb and postgres in PATH, or name their directory in PGBIN.", err)
		return nil
	}
	return server.serve(ctx, dir, func() error {
		conn, err := server.connect(ctx, "auto")
		if err != nil {
			return err
		}
		defer conn.Close(ctx) //nolint:errcheck // the server is about to be stopped
		var version, postGISVersion string
		err = conn.QueryRow(ctx, "SELECT current_setting('server_version'), default_version FROM pg_available_extensions WHERE name = 'postgis'").
			Scan(&version, &postGISVersion)
		if errors.Is(err, pgx.ErrNoRows) {
			b.figures.note("PostGIS is missing: %s does not have the extension.", server.server)
			return nil
		} else if err != nil {
			return err
		}
		b.figures.note("PostGIS %s in PostgreSQL %s, on a Unix socket, through pgx %s.", postGISVersion, version, moduleVersion("github.com/jackc/pgx/v5"))
		attrs, err := peerAttrs(b.points)
		if err != nil {
			return err
		}
		if err := b.loadPostGIS(ctx, conn, attrs); err != nil {
			return err
		}
		return b.queryPostGIS(ctx, server, attrs)
	})
}

func pgType(attr peerColumn) string {
	if attr.texts != nil {
		return "text"
	}
	return fmt.Sprint("int", attr.values.width)
}

func (b *bench) loadPostGIS(ctx context.Context, conn *pgx.Conn, attrs []peerColumn) (err error) {
	columns := []string{"t bigint NOT NULL, id integer NOT NULL, lon integer NOT NULL, lat integer NOT NULL"}
	for _, attr := range attrs {
		columns = append(columns, attr.name+" "+pgType(attr)+" NOT NULL")
	}
	partitionMicros := b.scale().partition.Microseconds()
	schema := []string{
		"CREATE EXTENSION postgis",
		"CREATE TABLE points (" + strings.Join(columns, ", ") + ") PARTITION BY RANGE (t)",
	}
	for key := range countByTime(b.points, partitionMicros) {
		schema = append(schema, fmt.Sprintf(`CREATE TABLE "points_%d" PARTITION OF points FOR VALUES FROM (%d) TO (%d)`,
			key[0], key[0]*partitionMicros, (key[0]+1)*partitionMicros))
	}
	if err := execAll(ctx, conn, schema...); err != nil {
		return err
	}
	f, copies := &b.figures.postGIS, binaryCopies(b.points, attrs) // before the clock starts, as Octrail's batches are
	f.ingest, err = rate(b.points.Len(), func() error {
		start := time.Now()
		for _, data := range copies {
			if _, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(data), "COPY points FROM STDIN (FORMAT binary)"); err != nil {
				return err
			}
		}
		log.Printf("PostGIS took %.0f s to copy the points, and now builds its indexes", time.Since(start).Seconds())
		return execAll(ctx, conn, "CREATE INDEX ON points USING gist ("+geometrySQL+") WITH (fillfactor = 100)",
			"CREATE INDEX ON points (id, t) WITH (fillfactor = 100)", "CREATE INDEX ON points USING brin (t) WITH (pages_per_range = 16)")
	})
	if err != nil {
		return err
	}
	if err := execAll(ctx, conn, "VACUUM (FREEZE, ANALYZE) points", "CHECKPOINT"); err != nil {
		return err
	}
	return conn.QueryRow(ctx, "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_partition_tree('points')").Scan(&f.bytes)
}

func execAll(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

// binaryCopies returns the points in COPY's binary format, batchRows at a time.
func binaryCopies(points *point.Batch, attrs []peerColumn) (copies [][]byte) {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	const rowBytes = 2 + (4 + 8) + 3*(4+4) // each field follows its length
	fields := uint16(firstAttr + len(attrs))
	order := binary.BigEndian
	for first := 0; first < points.Len(); first += batchRows {
		data := append(make([]byte, 0, len(header)+batchRows*rowBytes+len(trailer)), header...)
		for row := first; row < min(first+batchRows, points.Len()); row++ {
			data = order.AppendUint64(order.AppendUint32(order.AppendUint16(data, fields), 8), uint64(points.Time[row]))
			for _, value := range []uint32{points.ID[row], uint32(points.Lon[row]), uint32(points.Lat[row])} {
				data = order.AppendUint32(order.AppendUint32(data, 4), value)
			}
			for i := range attrs {
				data = appendPGField(data, &attrs[i], row)
			}
		}
		copies = append(copies, append(data, trailer...))
	}
	return copies
}

func appendPGField(data []byte, attr *peerColumn, row int) []byte {
	if attr.texts != nil {
		text := attr.texts[attr.values.at(row)]
		return append(binary.BigEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	width := attr.values.width
	data = append(binary.BigEndian.AppendUint32(data, uint32(width)), attr.values.slice(row, 1)...)
	slices.Reverse(data[len(data)-width:])
	return data
}

// pgValue reads a field in binary.
func pgValue(attr *peerColumn, field []byte) point.Value {
	if attr.texts != nil {
		return point.Text(string(field))
	}
	n := int64(int8(field[0]))
	for _, next := range field[1:] {
		n = n<<8 | int64(next)
	}
	return attr.value(n)
}
