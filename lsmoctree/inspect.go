package lsmoctree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/envelope"
)

// Inspect describes a table or a checkpoint's manifest, for people to read. It
// checks the whole file, and returns ErrDamaged after printing what it could.
func Inspect(w io.Writer, path string) error {
	e := newEngine(Options{})
	file, err := e.fs.Open(path)
	if err != nil {
		return err
	}
	v := verifier{file: tableFile{table: &table{path: path}, engine: e, file: file}}
	defer v.file.close()
	if v.file.bytes, err = file.Size(); err != nil {
		return err
	}
	magic := make([]byte, envelope.MagicBytes)
	if _, err := file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch {
	case tableFormat().Matches(magic) || strings.HasSuffix(path, tableSuffix):
		return inspectTable(w, &v)
	case manifestFormat().Matches(magic):
		m, err := readManifest(e.fs, path)
		if err != nil {
			return err
		}
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		return out.Encode(m)
	}
	return fmt.Errorf("%s: %w", path, ErrUnknownFile)
}

func inspectTable(w io.Writer, v *verifier) error {
	if err := v.readSections(); err != nil {
		return err
	}
	var leavesAt [maxLevel + 1]int
	var pointChunks, attrChunks int64
	for leaf, level := range v.root.leaves() {
		leavesAt[level]++
		pointChunks += int64(leaf.points.size)
		attrChunks += int64(leaf.attrs.size)
	}
	var dictionaryPages, indexPages int64
	for _, page := range v.ids.pages {
		dictionaryPages += int64(page.dictionary.size)
		indexPages += int64(page.index.size)
	}
	var text bytes.Buffer
	line := func(name any, format string, args ...any) {
		fmt.Fprintf(&text, "%v\t%s\n", name, fmt.Sprintf(format, args...))
	}
	size := func(name any, bytes int64) {
		line(name, "%d bytes, %.2f a point", bytes, float64(bytes)/float64(v.root.count))
	}
	stamp := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
	box := v.root.box

	line("table", "format version %d", tableFormat().Version)
	line("points", "%d, of %d objects", v.root.count, len(dictionary(nil).with(v.points.IDs)))
	line("times", "%s to %s", stamp(v.root.first), stamp(v.root.last))
	line("box", "%v,%v,%v,%v", geo.Degrees(box.West), geo.Degrees(box.South), geo.Degrees(box.East), geo.Degrees(box.North))
	for level, n := range leavesAt {
		if n > 0 {
			line(fmt.Sprint("leaves at level ", level), "%d", n)
		}
	}
	size("file", v.file.bytes)
	size("point chunks", pointChunks)
	size("attribute chunks", attrChunks)
	size("dictionary", dictionaryPages)
	size("id index", indexPages)
	for s, e := range v.layout {
		size(section(s), int64(e.size))
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := text.WriteTo(out)
	return errors.Join(err, out.Flush(), v.verify(func() error { return nil }))
}
