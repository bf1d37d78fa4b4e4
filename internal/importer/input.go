package importer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Input is a file or a stream to import.
type Input struct {
	path   string      // empty for standard input
	reader io.Reader   // nil for a file that is still to be opened
	info   fs.FileInfo // nil for a reader that is not a file
	upload bool        // reader holds a file, however slowly it comes
}

// Upload returns an Input that reads one file of any format from r. The name,
// which may be empty, is for messages and ids; it is never opened.
func Upload(name string, r io.Reader) Input { return Input{path: name, reader: r, upload: true} }

// Inputs lists what the arguments name, in order: "-" is stdin, and a directory
// is the files under it by name, less hidden ones and those that match none of
// Options.Include.
func (im *Importer) Inputs(args []string, stdin io.Reader) ([]Input, error) {
	var inputs []Input
	for _, arg := range args {
		if arg == "-" {
			inputs = append(inputs, standardInput(stdin))
			continue
		}
		info, err := os.Stat(arg)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			inputs = append(inputs, Input{path: arg, info: info})
			continue
		}
		found, err := im.walk(arg, []fs.FileInfo{info})
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && len(im.Include) > 0 {
			return nil, fmt.Errorf("no file under %s matches --include %s", printable(arg), strings.Join(im.Include, " or "))
		}
		inputs = append(inputs, found...)
	}
	if len(inputs) == 0 {
		return nil, errors.New("there are no files to import")
	}
	return inputs, nil
}

func standardInput(stdin io.Reader) Input {
	in := Input{reader: stdin}
	if file, ok := stdin.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			in.info = info
		}
	}
	return in
}

// walk follows symbolic links, which filepath.WalkDir would leave out in silence.
// It keeps the directories that it is inside of, so as not to follow one in a circle.
func (im *Importer) walk(dir string, inside []fs.FileInfo) ([]Input, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var inputs []Input
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil && im.includes(entry.Name()):
			return nil, err
		case err != nil: // a broken link that was not asked for
		case info.Mode().IsRegular() && im.includes(entry.Name()):
			inputs = append(inputs, Input{path: path, info: info})
		case info.IsDir() && !slices.ContainsFunc(inside, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
			found, err := im.walk(path, append(inside, info))
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, found...)
		}
	}
	return inputs, nil
}

// isHidden also knows what macOS adds to an archive, and Spark to a directory of Parquet.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"__MACOSX", "_SUCCESS", "_metadata", "_common_metadata"}, name)
}

// includes reports whether a file is to be read. An archive is, for the files in it that match.
func (im *Importer) includes(name string) bool {
	extension := Input{path: name}.extension()
	return len(im.Include) == 0 || im.matches(name) || extension == ".zip" || extension == ".tar" || extension == ".tgz"
}

func (im *Importer) matches(name string) bool {
	return slices.ContainsFunc(im.Include, func(pattern string) bool {
		whole, _ := filepath.Match(pattern, name) // New has checked the pattern
		unpacked, _ := filepath.Match(pattern, uncompressed(name))
		return whole || unpacked
	})
}

// uncompressed returns a path without the extension that compression added.
func uncompressed(path string) string {
	if extension := filepath.Ext(path); strings.EqualFold(extension, ".gz") || strings.EqualFold(extension, ".zst") {
		return strings.TrimSuffix(path, extension)
	}
	return path
}

func (in Input) extension() string { return strings.ToLower(filepath.Ext(uncompressed(in.path))) }

// Size returns the bytes in all the inputs, or -1 if one of them is a pipe.
func Size(inputs []Input) int64 {
	var size int64
	for _, in := range inputs {
		if !in.isFile() {
			return -1
		}
		size += in.info.Size()
	}
	return size
}

// isPipe reports whether a read may have to wait for someone else.
func (in Input) isPipe() bool { return !in.upload && !in.isFile() }

func (in Input) isFile() bool { return in.info != nil && in.info.Mode().IsRegular() }

func (in Input) name() string {
	switch {
	case in.path != "":
		return printable(in.path)
	case in.upload:
		return "upload"
	}
	return "stdin"
}

func (in Input) open() (io.ReadCloser, error) {
	if in.reader != nil {
		return io.NopCloser(in.reader), nil
	}
	return os.Open(in.path)
}
