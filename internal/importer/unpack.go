package importer

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// Past freeExpansion bytes, an input may unpack to maxExpansion times its size.
	freeExpansion = 100_000_000
	maxExpansion  = 1000

	// maxLayers is how deep archives may lie in one another: an archive can hold itself.
	maxLayers = 6

	// maxZstdWindow is the most that the zstd program accepts unless it is told otherwise.
	maxZstdWindow = 128 << 20
)

// ErrTooLarge is the failure of an input that unpacks too far, or is over Options.MaxTempBytes.
var ErrTooLarge = errors.New("past the limit")

var errExpansion = fmt.Errorf("it unpacks %w of 1,000 times its size; if it is sound, unpack it first", ErrTooLarge)

// A content is the bytes of one file, on disk or inside another.
type content struct {
	Input
	bytes  *bufio.Reader
	file   *io.SectionReader // the same bytes, if they can be read in any order
	layers int               // of compression and archives around them
	picked bool              // an archive around them matches --include, so they need not
}

// unpack takes off the compression and archives, which their first bytes tell, and reads what is inside.
func (r *run) unpack(c content) error {
	if c.layers > maxLayers {
		return fmt.Errorf("%s: archives lie past the limit of %d deep; unpack it first", c.name(), maxLayers)
	}
	const tarMagicAt = 257
	needed := 4 // a pipe may be slow to give more
	if c.upload && c.layers == 0 {
		needed = tarMagicAt + len("ustar  \x00")
	}
	if _, err := c.bytes.Peek(needed); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", c.name(), err)
	}
	start, _ := c.bytes.Peek(c.bytes.Buffered()) // which cannot fail
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case has("\x1f\x8b"):
		unzipped, err := gzip.NewReader(c.bytes)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name(), damaged(err))
		}
		return r.unpack(r.inside(c, c.path, unzipped))
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"): // pzstd begins with a frame to skip
		unzipped, err := zstd.NewReader(c.bytes, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		defer unzipped.Close()
		return r.unpack(r.inside(c, c.path, unzipped))
	case has("PK\x03\x04"), has("PK\x05\x06"):
		return r.withFile(c, r.readZip)
	case has("PAR1"), r.im.format == parquetFormat && c.extension() != ".tar" && !has("\ufeff#") && !has("#"):
		return r.withFile(c, r.readParquet)
	case len(start) > tarMagicAt && (bytes.HasPrefix(start[tarMagicAt:], []byte("ustar\x00")) ||
		bytes.HasPrefix(start[tarMagicAt:], []byte("ustar  \x00"))):
		return r.readTar(c)
	case has("\xd0\xcf\x11\xe0"):
		return spreadsheet(c)
	case has("BZh9"), has("\xfd7zX"), has("7z\xbc\xaf"), has("Rar!"):
		return fmt.Errorf("%s: of compressed files, import reads gzip, zstd and zip; unpack it first", c.name())
	}
	return r.readText(c)
}

func spreadsheet(c content) error {
	return fmt.Errorf("%s: this is a spreadsheet or a document; save it as CSV, or leave it out with --include", c.name())
}

// inside returns the content that comes out of another.
func (r *run) inside(c content, name string, unpacked io.Reader) content {
	c.path, c.file, c.bytes = name, nil, bufio.NewReader(expanding{r, unpacked})
	c.layers++
	return c
}

// expanding holds all that comes out of one input to the limit on expansion.
type expanding struct {
	run *run
	r   io.Reader
}

func (e expanding) Read(into []byte) (int, error) {
	n, err := e.r.Read(into)
	e.run.unpacked += int64(n)
	if expandsTooFar(e.run.packed(), e.run.unpacked) {
		return 0, errExpansion
	}
	return n, damaged(err)
}

func expandsTooFar(packed, unpacked int64) bool {
	return unpacked > freeExpansion && unpacked/maxExpansion > packed
}

var errCutShort = errors.New("the file is cut short; fetch or write it again")

// damaged keeps the end of an archive from passing for that of the text inside it.
func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// withFile reads a format that has its index at its end.
func (r *run) withFile(c content, read func(content) error) error {
	if c.file != nil {
		return read(c)
	}
	temp, err := os.CreateTemp(r.im.TempDir, "octrail-import-*")
	if err != nil {
		return fmt.Errorf("%s: %w", c.name(), err)
	}
	defer temp.Close()
	// With no name, the copy goes with the process however that ends.
	if err := os.Remove(temp.Name()); err != nil {
		return err
	}
	room := cmp.Or(r.im.MaxTempBytes, 1<<62) - r.tempBytes
	size, err := io.Copy(temp, io.LimitReader(c.bytes, room+1))
	if err != nil {
		return fmt.Errorf("%s: %w", c.name(), err)
	}
	if size > room {
		return fmt.Errorf("%s: Parquet and zip must be copied whole before they are read, and this is %w of %d bytes for that",
			c.name(), ErrTooLarge, r.im.MaxTempBytes)
	}
	r.tempBytes += size
	defer func() { r.tempBytes -= size }()
	c.file = io.NewSectionReader(temp, 0, size)
	return read(c)
}

func (r *run) readZip(c content) error {
	archive, err := zip.NewReader(c.file, c.file.Size())
	if err != nil {
		return fmt.Errorf("%s: the zip archive is cut short or damaged: %w", c.name(), err)
	}
	var size int64
	for _, f := range archive.File {
		if f.Name == "[Content_Types].xml" || f.Name == "META-INF/manifest.xml" {
			return spreadsheet(c)
		}
		if size += int64(min(f.UncompressedSize64, 1<<60)); expandsTooFar(c.file.Size(), size) {
			return fmt.Errorf("%s: %w", printable(c.member(f.Name)), errExpansion)
		}
	}
	slices.SortStableFunc(archive.File, func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) })
	for _, f := range archive.File {
		if !f.Mode().IsRegular() || !r.wants(c, f.Name) {
			continue
		}
		if err := r.readZipped(c, f); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) readZipped(c content, f *zip.File) error {
	const encrypted = 1
	if f.Flags&encrypted != 0 {
		return fmt.Errorf("%s: it has a password; unpack it first", printable(c.member(f.Name)))
	}
	unzipped, err := f.Open()
	if err != nil {
		return fmt.Errorf("%s: %w; unpack it first", printable(c.member(f.Name)), err)
	}
	defer unzipped.Close()
	return r.readMember(c, f.Name, unzipped)
}

func (r *run) readTar(c content) error {
	for archive := tar.NewReader(c.bytes); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, c.bytes) // for the checksum of its compression
			if err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name(), damaged(err))
		}
		if h.Typeflag == tar.TypeReg && r.wants(c, h.Name) {
			if err := r.readMember(c, h.Name, archive); err != nil {
				return err
			}
		}
	}
}

func (r *run) readMember(archive content, name string, unpacked io.Reader) error {
	c := r.inside(archive, archive.member(name), unpacked)
	c.picked = r.picks(archive)
	return r.unpack(c)
}

// member returns a path that goes through an archive as through a directory.
func (c content) member(name string) string {
	return path.Join(c.path, path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:])
}

func (r *run) picks(archive content) bool {
	return archive.picked || archive.path != "" && r.im.matches(path.Base(archive.path))
}

// wants applies to a file in an archive the rules for one in a directory.
func (r *run) wants(archive content, name string) bool {
	parts := strings.Split(content{}.member(name), "/")
	return !slices.ContainsFunc(parts, isHidden) && (r.picks(archive) || r.im.includes(parts[len(parts)-1]))
}
