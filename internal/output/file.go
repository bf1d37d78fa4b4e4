package output

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile makes a file of what fill writes. The file appears, or replaces the
// one there, only once it is whole: a failure leaves the path as it was. A
// device or a pipe cannot be replaced, and is written directly.
func WriteFile(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	for _, own := range []*os.File{os.Stdout, os.Stderr} { // such as /dev/stdout, which the shell may be appending to
		if info, ownErr := own.Stat(); err == nil && ownErr == nil && os.SameFile(old, info) {
			return fill(own)
		}
	}
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return cannotWrite(path, err)
		}
		return cmp.Or(fill(f), f.Close())
	}
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm() // a private file stays private
	}
	// Not os.CreateTemp, whose mode ignores the umask.
	temporary := filepath.Join(filepath.Dir(target), ".octrail-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return cannotWrite(path, err)
	}
	if err = cmp.Or(fill(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temporary, target)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first failure is the one to report
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == temporary {
		return cannotWrite(path, cause)
	}
	return err
}

// cannotWrite puts the user's path in place of the one in an error from os.
func cannotWrite(path string, err error) error {
	return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
}
