package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// The names in a data directory. docs/formats/data-directory.md draws it.
const (
	identityFile   = "IDENTITY"
	lockFile       = "LOCK"
	adminTokenFile = "admin.token"
	catalogDir     = "catalog"
	groupsDir      = "groups"
	scratchDir     = "scratch"
)

// identityFormat's version is that of the whole directory's layout.
func identityFormat() envelope.Format { return envelope.Format{Magic: "OCTIDENT", Version: 1} }

// directory is a data directory, locked by this process.
type directory struct {
	fs   vfs.FS
	path string
	lock vfs.File

	// One goroutine at a time changes identity, by update, and may read it freely.
	writing  sync.Mutex
	identity *storedpb.Identity
}

// openDirectory changes nothing in a directory that is not ours to use.
func openDirectory(fsys vfs.FS, path string) (*directory, error) {
	d := &directory{fs: fsys, path: path}
	if err := d.readIdentity(); err != nil {
		return nil, err
	}
	if err := vfs.MakeDir(fsys, path); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	var err error
	if d.lock, err = fsys.Lock(d.join(lockFile)); errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is in use by %s", path, d.holder())
	} else if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if err := d.claim(); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	return d, nil
}

func (d *directory) claim() error {
	if err := d.announce(""); err != nil {
		return err
	}
	// Another process may have come and gone between the first look and the lock.
	if err := d.readIdentity(); err != nil || d.identity != nil {
		return err
	}
	d.identity = new(storedpb.Identity)
	return d.update(func(identity *storedpb.Identity) { identity.NodeId = rand.Text() })
}

func (d *directory) join(name string) string { return filepath.Join(d.path, name) }

func (d *directory) groupDir(id uint64) string {
	return filepath.Join(d.path, groupsDir, strconv.FormatUint(id, 10))
}

// readIdentity leaves d.identity nil if the directory is missing, or as good as empty.
func (d *directory) readIdentity() error {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the data directory: %w", err)
	}
	if slices.Contains(names, identityFile) {
		d.identity, err = readIdentity(d.fs, d.join(identityFile))
		return err
	}
	for _, name := range names {
		// A first start that crashed leaves the first two; a fresh volume has the third.
		if name != lockFile && name != identityFile+".tmp" && name != "lost+found" {
			return fmt.Errorf("%s is not an Octrail data directory: it holds %q but no %s file; pass --data a new or empty directory",
				d.path, name, identityFile)
		}
	}
	return nil
}

func readIdentity(fsys vfs.FS, path string) (*storedpb.Identity, error) {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return nil, err
	}
	payload, err := identityFormat().Open(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	identity := new(storedpb.Identity)
	if err := proto.Unmarshal(payload, identity); err != nil || identity.GetNodeId() == "" {
		return nil, fmt.Errorf("%s: %w: it names no node", path, envelope.ErrDamaged)
	}
	return identity, nil
}

// update changes the identity on disk, and then in memory.
func (d *directory) update(change func(*storedpb.Identity)) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	next := proto.CloneOf(d.identity)
	if change(next); proto.Equal(next, d.identity) {
		return nil
	}
	if err := d.write(next); err != nil {
		return err
	}
	d.identity = next
	return nil
}

// rewrite saves the identity anew. It is for any goroutine.
func (d *directory) rewrite() error {
	d.writing.Lock()
	defer d.writing.Unlock()
	return d.write(d.identity)
}

func (d *directory) write(identity *storedpb.Identity) error {
	payload, err := proto.Marshal(identity)
	if err != nil {
		return err
	}
	return vfs.WriteFile(d.fs, d.join(identityFile), identityFormat().Seal(payload))
}

// founded reports whether the directory has ever been part of a cluster, if only of its own.
func (d *directory) founded() bool { return d.identity.GetClusterId() != "" }

// require refuses a founded directory that has lost one of its parts. The part
// would start again empty, and its answers would pass for whole ones.
func (d *directory) require(part string) error {
	if !d.founded() {
		return nil
	}
	names, err := d.fs.List(part)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(names) == 0 {
		return fmt.Errorf("%s is %w: %s is missing or empty; if this is a lone node, put back a copy of the whole directory", d.path, envelope.ErrDamaged, part)
	}
	return err
}

// announce writes in the lock file who holds it, for whoever is refused. It
// leaves out the command's arguments, which may be secret.
func (d *directory) announce(addr string) error {
	holder := fmt.Sprintf("process %d (%s)", os.Getpid(), filepath.Base(os.Args[0]))
	if addr != "" {
		holder += fmt.Sprintf(", which serves it at %s; use --addr %[1]s", addr)
	}
	if _, err := d.lock.WriteAt([]byte(holder+"\n"), 0); err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	return d.lock.Truncate(int64(len(holder) + 1))
}

// holder returns what the process with the lock has announced.
func (d *directory) holder() string {
	const unknown = "another process"
	f, err := d.fs.Open(d.join(lockFile))
	if err != nil {
		return unknown
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<10))
	holder, _, whole := strings.Cut(string(text), "\n")
	if !whole || holder == "" || checkLabel("", holder) != nil {
		return unknown
	}
	return holder
}
