package backup

import (
	"fmt"
	"io"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
)

// Matches reports whether a file that begins with these bytes is of a backup.
func Matches(magic []byte) bool {
	return manifestFormat().Matches(magic) || partFormat().Matches(magic)
}

// Inspect prints a file of a backup, which begins with magic, for people to read. It fails if the file is damaged.
func Inspect(w io.Writer, fsys vfs.FS, path string, magic []byte) error {
	if manifestFormat().Matches(magic) {
		return inspectManifest(w, fsys, path)
	}
	fmt.Fprintln(w, "part of a backup")
	return InspectPoints(fsys, path, func(b *point.Batch) error {
		_, err := fmt.Fprintf(w, "block of %d points, %d objects and %d attribute names\n", b.Len(), len(b.IDs), len(b.Attrs))
		return err
	})
}

// InspectPoints gives emit the points in a part's file.
func InspectPoints(fsys vfs.FS, path string, emit func(*point.Batch) error) error {
	r, err := openPart(fsys, path)
	if err == nil {
		defer r.file.Close()
		err = r.eachBatch(emit)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func inspectManifest(w io.Writer, fsys vfs.FS, path string) error {
	m, id, err := readManifest(fsys, path)
	if err != nil {
		return err
	}
	at := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
	_, err = fmt.Fprintf(w, "manifest of backup %016x\ncluster  %q\nbegan    %s\n", id, m.Cluster, at(m.Began.UnixMicro()))
	for _, s := range m.Streams {
		fmt.Fprintf(w, "stream %q: retention %v, max-future %v, floor %s\n",
			s.Name, time.Duration(s.RetentionMicros)*time.Microsecond, time.Duration(s.MaxFutureMicros)*time.Microsecond, at(s.Floor))
		for _, shard := range s.Shards {
			fmt.Fprintf(w, "  shard %s to %s: %d points, version %016x\n", at(shard.From), at(shard.To), shard.Points(), shard.Version)
			for _, p := range shard.Parts {
				fmt.Fprintf(w, "    part %s to %s: %s\n", at(p.From), at(p.To), p.fileName())
			}
		}
	}
	return err
}
