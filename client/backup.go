package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// BackupInfo says what a backup holds.
type BackupInfo struct {
	Began          time.Time // it has everything that was acknowledged before then
	Streams, Files int
	Points, Bytes  int64
}

func infoOf(s backup.Summary) BackupInfo {
	return BackupInfo{Began: s.Began, Streams: s.Streams, Files: s.Files, Points: s.Points, Bytes: s.Bytes}
}

// BackupReport says what a backup holds, and what it took to bring it up to date.
type BackupReport struct {
	BackupInfo
	CopiedFiles, RemovedFiles int
	CopiedPoints, CopiedBytes int64
}

// Backup makes a local directory hold every stream's settings, and all points that were
// acknowledged before the call. Writes go on meanwhile. If the directory has an earlier
// backup of the cluster, only what has changed is copied, and what has been deleted or has
// expired is removed. That backup stays whole until this one is.
func (c *Client) Backup(ctx context.Context, dir string) (BackupReport, error) {
	s, err := backup.Take(ctx, vfs.OS(), dir, backupSource{c})
	return BackupReport{infoOf(s), s.CopiedFiles, s.RemovedFiles, s.CopiedPoints, s.CopiedBytes}, asDamage(err)
}

// CheckBackup reads every point of the backup in a directory, and fails with
// ErrDamaged if a file of it is damaged or missing.
func CheckBackup(ctx context.Context, dir string) (BackupInfo, error) {
	b, err := backup.Open(ctx, vfs.OS(), dir)
	if err != nil {
		return BackupInfo{}, asDamage(err)
	}
	return infoOf(b.Summary), b.Close()
}

func asDamage(err error) error {
	if errors.Is(err, envelope.ErrDamaged) {
		return &failure{ErrDamaged, err.Error()}
	}
	return err
}

// backupSource is the client as a backup.Source.
type backupSource struct{ *Client }

func (s backupSource) List(ctx context.Context) (*backup.Manifest, error) {
	var response *pb.ListShardsResponse
	err := s.Persist(ctx, func() (err error) {
		response, err = s.admin.ListShards(ctx, new(pb.ListShardsRequest))
		return err
	})
	return &backup.Manifest{Cluster: response.GetCluster(), Streams: backup.DecodeStreams(response.GetStreams())}, err
}

func (s backupSource) Digest(ctx context.Context, stream string, from, to int64) (parts []backup.Part, err error) {
	response, err := s.admin.DigestShard(ctx, &pb.DigestShardRequest{Stream: stream, From: from, To: to})
	for _, m := range response.GetParts() {
		parts = append(parts, backup.Part{From: m.GetFrom(), To: m.GetTo(), Digest: backup.Digest{Points: m.GetPoints(), Sum: m.GetSum()}})
	}
	return parts, asDropped(err)
}

func (s backupSource) Read(ctx context.Context, stream string, from, to int64, emit func(*point.Batch) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return asDropped(s.eachNode(ctx, &s.reader, func(conn *grpc.ClientConn) (bool, error) {
		call, err := pb.NewAdminServiceClient(conn).ReadPart(ctx, &pb.ReadPartRequest{Stream: stream, From: from, To: to})
		if err != nil {
			return false, s.openError(ctx, err)
		}
		for {
			response := wire.Carrier{Message: new(pb.ReadPartResponse)}
			if err := call.RecvMsg(&response); errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, s.callError(ctx, err)
			}
			for _, b := range response.Batches {
				if err := emit(b); err != nil {
					return false, err
				}
			}
		}
	}))
}

func asDropped(err error) error {
	if errors.Is(err, ErrNotFound) {
		return backup.ErrDropped
	}
	return err
}

func (s backupSource) Persist(ctx context.Context, try func() error) error {
	return s.persist(ctx, try)
}

// persist outlasts an election or a restart, as a Writer does, for a call that may be repeated.
func (c *Client) persist(ctx context.Context, try func() error) error {
	err := try()
	giveUp := time.Now().Add(defaultRetryFor)
	for pause := firstPause; (errors.Is(err, ErrUnavailable) || errors.Is(err, errAborted) || errors.Is(err, ErrRateLimited)) && c.reached.Load() && time.Now().Before(giveUp); {
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
		err, pause = try(), min(2*pause, longestPause)
	}
	return err
}
