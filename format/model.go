package format

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format/bif"
	"github.com/ebfg/ebfg/format/uai"
	"github.com/ebfg/ebfg/internal/input"
)

// Kind is a model format.
type Kind string

// The kinds, named as their extensions.
const (
	// Detect goes by the extension. Without a known one, a file that opens like
	// BIF is BIF and any other is UAI.
	Detect Kind = ""
	UAI    Kind = "uai"
	LogUAI Kind = "lg"
	BIF    Kind = "bif"
)

// KindOf returns the kind that a path's extension names, before any .gz and in
// any letter case, or else [Detect].
func KindOf(path string) Kind {
	extension := strings.ToLower(filepath.Ext(withoutGz(path)))
	if kind := Kind(strings.TrimPrefix(extension, ".")); kind.Known() {
		return kind
	}
	return Detect
}

// Known reports whether k names a format.
func (k Kind) Known() bool { return k == UAI || k == LogUAI || k == BIF }

func withoutGz(path string) string {
	if extension := filepath.Ext(path); strings.EqualFold(extension, ".gz") {
		return strings.TrimSuffix(path, extension)
	}
	return path
}

// Read reads a model of kind k.
func (k Kind) Read(r io.Reader) (*factor.Graph, error) {
	switch k {
	case UAI:
		return uai.Read(r)
	case LogUAI:
		return uai.ReadLog(r)
	case BIF:
		return bif.Read(r)
	default:
		return nil, fmt.Errorf("no format is named %q: choose from uai, lg, bif", string(k))
	}
}

// ReadModel reads the model at path.
func ReadModel(ctx context.Context, path string, kind Kind) (*factor.Graph, error) {
	if kind == Detect {
		kind = KindOf(path)
	}
	return input.Parse(path, func(f *input.File) (*factor.Graph, error) {
		if kind == Detect {
			head, _ := f.Peek(256) // an error comes again with the next read
			kind = kindOfText(head)
		}
		return kind.Read(cancellable{ctx, f})
	})
}

func kindOfText(head []byte) Kind {
	head = bytes.ToLower(bytes.TrimSpace(head))
	for _, opening := range []string{"network", "variable", "//", "/*"} {
		if bytes.HasPrefix(head, []byte(opening)) {
			return BIF
		}
	}
	return UAI
}

type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// ReadEvidence reads the UAI evidence for g at path. The empty path is none.
func ReadEvidence(path string, g *factor.Graph) (*factor.Allowed, error) {
	if path == "" {
		return g.Allow(), nil
	}
	return input.Parse(path, func(f *input.File) (*factor.Allowed, error) { return uai.ReadEvidence(f, g) })
}

// Beside returns the file with that suffix which goes with a model, or "" where
// there is none. For m.uai.gz and ".evid" it is m.uai.evid, m.uai.gz.evid or
// m.evid, each perhaps gzipped.
func Beside(model, suffix string) string {
	plain := withoutGz(model)
	for _, stem := range []string{plain, model, strings.TrimSuffix(plain, filepath.Ext(plain))} {
		for _, path := range []string{stem + suffix, stem + suffix + ".gz"} {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}
