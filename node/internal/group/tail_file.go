package group

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/storedpb"
)

const tailName = "TAIL"

// TailFormat is that of the file in which a stopped replica keeps its recent writes.
func TailFormat() envelope.Format { return envelope.Format{Magic: "OCTTAIL\n", Version: 1} }

// tailFile carries a tail over a clean restart. It exists only while the replica is
// stopped, and only if it has been watched, so no other store pays for it.
// Losing it can only expire tokens.
type tailFile struct {
	fs     vfs.FS
	path   string
	logger *slog.Logger
}

// save is for a tail that nothing uses any more.
func (f tailFile) save(t *tail) {
	m := t.encode(0)
	if len(m.GetWrites()) == 0 || time.Since(t.readAt) > maxTailAge {
		return
	}
	m.ReadAt = t.readAt.Unix()
	if err := f.write(t, m); err != nil {
		f.logger.Warn("recent writes could not be saved, so watches may not resume", "file", f.path, "error", err)
	}
}

func (f tailFile) write(t *tail, m *storedpb.Tail) error {
	if err := hideDeleted(m.GetWrites(), t.currentDeletes()); err != nil {
		return err
	}
	data, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return vfs.WriteFile(f.fs, f.path, TailFormat().Seal(data))
}

// take fills a tail that nothing uses yet, and removes the file.
func (f tailFile) take(t *tail) error {
	if err := f.fs.RemoveAll(f.path + ".tmp"); err != nil { // of a stop that was cut short
		return err
	}
	switch m, err := readTail(f.fs, f.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		f.logger.Warn("recent writes could not be read, so watches may not resume", "error", err)
	default:
		t.restore(m)
		t.expire(time.Now())
		t.readAt = time.Unix(m.GetReadAt(), 0)
	}
	if err := f.fs.RemoveAll(f.path); err != nil {
		return err
	}
	return f.fs.SyncDir(filepath.Dir(f.path))
}

func readTail(fsys vfs.FS, path string) (*storedpb.Tail, error) {
	m := new(storedpb.Tail)
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return nil, err
	}
	if data, err = TailFormat().Open(data); err == nil {
		err = proto.Unmarshal(data, m)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// InspectTail prints a file of TailFormat.
func InspectTail(w io.Writer, fsys vfs.FS, path string) error {
	m, err := readTail(fsys, path)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "recent writes of a stopped replica, for watches\nwrites     %d\nthrough    entry %d\nforgotten  %v, by stream\nlast read  %s\n",
		len(m.GetWrites()), m.GetThrough(), m.GetForgotten(), time.Unix(m.GetReadAt(), 0).UTC().Format(time.RFC3339))
	return err
}
