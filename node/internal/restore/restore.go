package restore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/names"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/point"
)

const (
	markPrefix = "restoring."

	// longest is the longest setting that a stream can have, some 292 years.
	longest = math.MaxInt64 / 1000 * time.Microsecond
)

func mark(backup uint64) string { return fmt.Sprintf("%s%016x", markPrefix, backup) }

// IsMark reports whether a stream stands for an unfinished restore.
func IsMark(stream string) bool {
	id, err := strconv.ParseUint(strings.TrimPrefix(stream, markPrefix), 16, 64)
	return err == nil && stream == mark(id)
}

// Restore is the restoring of one backup.
type Restore struct {
	Backup   uint64
	Ingester *ingest.Ingester
	Eraser   *coordinator.Eraser
}

// Begin creates the streams, so that they take points of any time from their floor on.
func (r Restore) Begin(ctx context.Context, streams []backup.Stream) error {
	if err := check(streams); err != nil {
		return err
	}
	if err := r.claim(ctx); err != nil {
		return err
	}
	for _, s := range streams {
		view, err := r.Ingester.CreateStream(ctx, s.Name)
		if err != nil {
			return err
		}
		// A floor rises only to where a retention reaches from a given time.
		stream, _ := view.Stream(s.Name)
		early := time.UnixMicro(point.MinTime)
		if s.Floor > stream.Floor() {
			if err := r.Eraser.Catalog.Configure(ctx, stream, catalog.Settings{Retention: new(longest)}, early); err != nil {
				return err
			}
			early = time.UnixMicro(s.Floor).Add(longest)
		}
		open := catalog.Settings{Retention: new(time.Duration(0)), MaxFuture: new(longest)}
		if err := r.Eraser.Catalog.Configure(ctx, stream, open, early); err != nil {
			return err
		}
		if err := r.Eraser.Configure(ctx, s.Name, open); err != nil { // which waits for the other nodes
			return err
		}
	}
	return nil
}

func check(streams []backup.Stream) error {
	for _, s := range streams {
		if err := names.Check(s.Name); err != nil {
			return err
		}
		if IsMark(s.Name) || s.Floor < point.MinTime || s.Floor > point.MaxTime ||
			min(s.RetentionMicros, s.MaxFutureMicros) < 0 || max(s.RetentionMicros, s.MaxFutureMicros) > longest.Microseconds() {
			return catalog.Refuse("stream %q has a name or a setting that no backup has", s.Name)
		}
	}
	return nil
}

// claim marks the cluster as this backup's. Of two that race, the later mark yields.
func (r Restore) claim(ctx context.Context) error {
	view, err := r.Eraser.Coordinator.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	if _, begun := view.Stream(mark(r.Backup)); !begun {
		if err := refuseOlder(view, math.MaxUint64); err != nil {
			return err
		}
		if view, err = r.Ingester.CreateStream(ctx, mark(r.Backup)); err != nil {
			return err
		}
	}
	own, _ := view.Stream(mark(r.Backup))
	if err := refuseOlder(view, own.Number()); err != nil {
		return errors.Join(err, r.Eraser.DropStream(ctx, own.Name))
	}
	return nil
}

// refuseOlder fails if there is a stream from before the one with a number.
func refuseOlder(view *catalog.View, number uint64) (err error) {
	for s := range view.Streams() {
		switch {
		case s.Number() >= number:
		case IsMark(s.Name):
			return catalog.Refuse("the cluster holds a part of another backup; restore that one again, or drop every stream first")
		case err == nil:
			err = catalog.Refuse("a restore needs an empty cluster, and this one has the stream %q; start a new one, or drop every stream first", s.Name)
		}
	}
	return err
}

func (r Restore) requireBegun(ctx context.Context) (*catalog.View, error) {
	view, err := r.Eraser.Coordinator.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	if _, begun := view.Stream(mark(r.Backup)); !begun {
		return nil, catalog.Refuse("this backup is not being restored: that has not begun, or has ended, or the stream %s was dropped", mark(r.Backup))
	}
	return view, nil
}

// Shard creates the one for the times [from, to), which are to hold so many points like the sample.
func (r Restore) Shard(ctx context.Context, stream string, from, to, points int64, sample *point.Batch) error {
	view, err := r.requireBegun(ctx)
	if err != nil {
		return err
	}
	if err := view.Require(stream); err != nil {
		return err
	}
	return r.Ingester.CreateShard(ctx, stream, from, to, points, sample)
}

// Finish gives the streams their settings, and takes the mark away.
func (r Restore) Finish(ctx context.Context, streams []backup.Stream) error {
	if err := check(streams); err != nil {
		return err
	}
	if _, err := r.requireBegun(ctx); err != nil {
		return err
	}
	for _, s := range streams {
		retention, maxFuture := time.Duration(s.RetentionMicros)*time.Microsecond, time.Duration(s.MaxFutureMicros)*time.Microsecond
		if err := r.Eraser.Configure(ctx, s.Name, catalog.Settings{Retention: &retention, MaxFuture: &maxFuture}); err != nil {
			return err
		}
	}
	return r.Eraser.DropStream(ctx, mark(r.Backup))
}
