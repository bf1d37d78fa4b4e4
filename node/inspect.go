package node

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/disk"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// Inspect prints any file of a data directory or a backup, for people to read. It only
// reads, so the directory may be in use. It fails if the file is damaged.
func Inspect(w io.Writer, path string) error { return inspect(w, vfs.OS(), path) }

func inspect(w io.Writer, fsys vfs.FS, path string) error {
	magic, err := readMagic(fsys, path)
	if err != nil {
		return err
	}
	if identityFormat().Matches(magic) {
		identity, err := readIdentity(fsys, path)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(w, "identity of a data directory\nnode      %q\ncluster   %q\nname      %q\nzone      %q\naddr      %q\nreplicas  %v, by group\n",
			identity.GetNodeId(), identity.GetClusterId(), identity.GetName(), identity.GetZone(), identity.GetAddr(), identity.GetReplicas())
		return err
	}
	if filepath.Base(path) == lockFile {
		d := directory{fs: fsys, path: filepath.Dir(path)}
		_, err = fmt.Fprintf(w, "lock of a data directory or a backup\nlast held by %s\n", d.holder())
		return err
	}
	if filepath.Base(path) == disk.ReserveName {
		_, err = fmt.Fprintln(w, "room kept for a full disk; it holds nothing")
		return err
	}
	if backup.Matches(magic) {
		return backup.Inspect(w, fsys, path, magic)
	}
	if group.TailFormat().Matches(magic) {
		return group.InspectTail(w, fsys, path)
	}
	if err := raftnode.Inspect(w, fsys, path); !errors.Is(err, raftnode.ErrUnknownFile) {
		return err
	}
	if err := lsmoctree.Inspect(w, path); !errors.Is(err, lsmoctree.ErrUnknownFile) {
		return err
	}
	return fmt.Errorf("%s is not a file that inspect reads, or its first bytes are damaged", path)
}

func readMagic(fsys vfs.FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, 0, envelope.MagicBytes))
}
