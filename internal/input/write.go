package input

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// WriteFile replaces the file at path with what write produces, or leaves it as
// it was. The writer is buffered, and keeps its first error. A path that ends in
// .gz is compressed, and "-" is standard output.
func WriteFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return buffered(os.Stdout, write)
	}
	if strings.HasSuffix(strings.ToLower(path), ".gz") {
		write = compressed(write)
	}
	if err := replace(path, write); err != nil {
		// The temporary name means nothing to the user.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() { // a device or a pipe must stay what it is
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(buffered(f, write), f.Close())
	}
	temporary := filepath.Join(filepath.Dir(path), fmt.Sprintf(".ebfg-%016x.tmp", rand.Uint64()))
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if exists {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err := cmp.Or(buffered(f, write), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 1<<16)
	return cmp.Or(write(buffer), buffer.Flush())
}

func compressed(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		return cmp.Or(buffered(zipped, write), zipped.Close())
	}
}
