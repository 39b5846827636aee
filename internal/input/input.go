// Package input opens the files that users bring, and replaces files safely.
//
// Every input may be gzipped or start with a UTF-8 byte order mark, and the path
// "-" is standard input. Readers see the plain text.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
)

// MaxBytes is the most that a gzipped input may expand to.
const MaxBytes = 8 << 30

// ErrTooLarge is returned by reads past [MaxBytes].
var ErrTooLarge = errors.New("the decompressed input is larger than 8 GiB")

const (
	gzipMagic     = "\x1f\x8b"
	byteOrderMark = "\ufeff"
)

// Name returns what messages call the input at path.
func Name(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// File is an open input.
type File struct {
	*bufio.Reader
	file io.ReadCloser
}

// Open opens the file at path, or standard input for "-".
func Open(path string) (*File, error) {
	f := new(File)
	var err error
	if path == "-" {
		f.file = io.NopCloser(os.Stdin)
	} else if f.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if f.Reader, err = plain(f.file, MaxBytes); err != nil {
		f.Close()
		if _, named := errors.AsType[*fs.PathError](err); !named {
			err = fmt.Errorf("%s: %w", Name(path), err)
		}
		return nil, err
	}
	return f, nil
}

// Close closes the file, unless it is standard input.
func (f *File) Close() error { return f.file.Close() }

// Parse opens path for parse, and puts the file's name before any error.
func Parse[T any](path string, parse func(*File) (T, error)) (value T, err error) {
	f, err := Open(path)
	if err != nil {
		return value, err
	}
	defer f.Close()
	if value, err = parse(f); err != nil {
		err = fmt.Errorf("%s: %w", Name(path), err)
	}
	return value, err
}

// ReadFile returns all the text at path.
func ReadFile(path string) ([]byte, error) {
	return Parse(path, func(f *File) ([]byte, error) { return io.ReadAll(f) })
}

// Plain returns the text of r: decompressed, and without a byte order mark.
func Plain(r io.Reader) (io.Reader, error) {
	if f, ok := r.(*File); ok {
		return f, nil
	}
	return plain(r, MaxBytes)
}

func plain(r io.Reader, limit int64) (*bufio.Reader, error) {
	text := bufio.NewReader(r)
	gzipped, err := startsWith(text, gzipMagic)
	if gzipped {
		var unzipped *gzip.Reader
		if unzipped, err = gzip.NewReader(text); err == nil {
			text = bufio.NewReader(&limited{unzipped, limit})
		}
	}
	if err != nil {
		return nil, err
	}
	marked, err := startsWith(text, byteOrderMark)
	if marked {
		_, err = text.Discard(len(byteOrderMark))
	}
	return text, err
}

// startsWith waits for no more bytes than it needs, so that a filter answers a
// short first line at once.
func startsWith(r *bufio.Reader, prefix string) (bool, error) {
	for n := 1; n <= len(prefix); n++ {
		head, err := r.Peek(n)
		if err != nil && err != io.EOF {
			return false, err
		}
		if !bytes.Equal(head, []byte(prefix[:n])) {
			return false, nil
		}
	}
	return true, nil
}

// limited is io.LimitedReader with an error in place of a silent cut.
type limited struct {
	r    io.Reader
	left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, ErrTooLarge
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the gzip data is cut short: %w", err)
	}
	return n, err
}
