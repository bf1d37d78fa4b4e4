package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// samplePoints is how many of a shard's points the cluster gets, to cut it by.
const samplePoints = 4096

// RestoreReport says what was restored.
type RestoreReport struct {
	BackupInfo
	Expired int64 // those of its points that their stream's retention hides by now
}

// Restore fills an empty cluster, of any size, from the backup in a local directory. It first
// checks the backup as CheckBackup does, and changes nothing unless that passes. If it is
// interrupted, call it again; until then the cluster has an empty stream named restoring.ID.
func (c *Client) Restore(ctx context.Context, dir string) (report RestoreReport, err error) {
	b, err := backup.Open(ctx, vfs.OS(), dir)
	if err != nil {
		return report, fmt.Errorf("%w; nothing was restored", asDamage(err))
	}
	defer b.Close()
	streams := backup.EncodeStreams(b.Streams)
	for _, s := range streams {
		s.Shards = nil
	}
	if err := c.persist(ctx, func() error {
		_, err := c.admin.BeginRestore(ctx, &pb.BeginRestoreRequest{Backup: b.ID, Streams: streams})
		return err
	}); err != nil {
		return report, err
	}
	for _, s := range b.Streams {
		expired, err := c.restoreStream(ctx, b, s)
		if err != nil {
			return report, fmt.Errorf("the restore has not finished, so run it again: stream %s: %w", s.Name, asDamage(err))
		}
		report.Expired += expired
	}
	if err := c.persist(ctx, func() error {
		_, err := c.admin.FinishRestore(ctx, &pb.FinishRestoreRequest{Backup: b.ID, Streams: streams})
		return err
	}); err != nil {
		return report, fmt.Errorf("the restore may not have finished; if a stream named restoring.%016x is left, run it again: %w", b.ID, err)
	}
	report.BackupInfo = infoOf(b.Summary)
	return report, nil
}

func (c *Client) restoreStream(ctx context.Context, b *backup.Backup, s backup.Stream) (expired int64, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := c.NewWriter(ctx, s.Name, WriterOptions{})
	cutoff := point.MinTime
	if s.RetentionMicros > 0 {
		cutoff = time.Now().UnixMicro() - s.RetentionMicros
	}
	var rejected error // for the Writer's callbacks, until it is closed
	write := func(points *point.Batch) error {
		for _, micros := range points.Time {
			if micros < cutoff {
				expired++
			}
		}
		return w.WriteBatch(points, func(ack Ack) {
			for _, r := range ack.Rejected {
				if r.Reason != point.Expired { // as it can have by a run that got as far as the settings
					rejected = fmt.Errorf("a point was rejected: %w", r.Reason)
				}
			}
		})
	}
	for _, shard := range s.Shards {
		if err := c.restoreShard(ctx, b, s.Name, shard, write); err != nil {
			fail(err)
			_ = w.Close() // fails for the same cause
			return 0, err
		}
	}
	err = w.Close()
	return expired, errors.Join(err, rejected)
}

func (c *Client) restoreShard(ctx context.Context, b *backup.Backup, stream string, shard backup.Shard, write func(*point.Batch) error) error {
	if len(shard.Parts) == 0 {
		return nil
	}
	sample, middle := new(point.Batch), shard.Parts[len(shard.Parts)/2]
	stride, row := int((middle.Points+samplePoints-1)/samplePoints), 0
	if err := b.Read(middle, func(points *point.Batch) error {
		for ; row < points.Len(); row += stride {
			sample.AppendFixed(points.IDs[points.ID[row]], points.Time[row], points.Lon[row], points.Lat[row])
		}
		row -= points.Len()
		return nil
	}); err != nil {
		return err
	}
	request := &pb.RestoreShardRequest{Backup: b.ID, Stream: stream, From: shard.From, To: shard.To, Points: shard.Points(), Sample: wire.EncodeColumns(sample)}
	if err := c.persist(ctx, func() error {
		_, err := c.admin.RestoreShard(ctx, request)
		return err
	}); err != nil {
		return err
	}
	for _, part := range shard.Parts {
		if err := b.Read(part, write); err != nil {
			return err
		}
	}
	return nil
}
