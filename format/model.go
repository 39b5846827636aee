package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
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
	kind, _ := ParseKind(strings.TrimPrefix(filepath.Ext(withoutGz(path)), "."))
	return kind
}

// ParseKind returns the kind of that name, in any letter case. The empty name is
// [Detect].
func ParseKind(name string) (Kind, error) {
	switch kind := Kind(strings.ToLower(name)); kind {
	case Detect, UAI, LogUAI, BIF:
		return kind, nil
	default:
		return Detect, fmt.Errorf("no format is named %q: choose from uai, lg, bif", name)
	}
}

func withoutGz(path string) string {
	if extension := filepath.Ext(path); strings.EqualFold(extension, ".gz") {
		return strings.TrimSuffix(path, extension)
	}
	return path
}

// Read reads a model of kind k. For [Detect] it goes by the text.
func (k Kind) Read(r io.Reader) (*factor.Graph, error) {
	k, err := ParseKind(string(k))
	if err != nil {
		return nil, err
	}
	text, err := input.Plain(r)
	if err != nil {
		return nil, err
	}
	if k == Detect {
		head, err := text.Peek(input.MaxPeek)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		k = kindOfText(head)
	}
	switch k {
	case LogUAI:
		return uai.ReadLog(text)
	case BIF:
		return bif.Read(text)
	default:
		return uai.Read(text)
	}
}

// ReadModel reads the model at path. It looks at ctx between pieces of the file, and
// while it waits on a pipe, but not while it copies one table into the graph.
func ReadModel(ctx context.Context, path string, kind Kind) (*factor.Graph, error) {
	return input.Parse(ctx, path, func(f *input.File) (*factor.Graph, error) {
		return cmp.Or(kind, KindOf(path)).Read(f)
	})
}

func kindOfText(head []byte) Kind {
	head = bytes.ToLower(bytes.TrimSpace(head))
	for _, opening := range []string{"network", "variable", "probability", "//", "/*"} {
		if bytes.HasPrefix(head, []byte(opening)) {
			return BIF
		}
	}
	return UAI
}

// ReadEvidence reads the UAI evidence for g at path. The empty path is none.
func ReadEvidence(ctx context.Context, path string, g *factor.Graph) (*factor.Allowed, error) {
	if path == "" {
		return g.Allow(), nil
	}
	return input.Parse(ctx, path, func(f *input.File) (*factor.Allowed, error) { return uai.ReadEvidence(f, g) })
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
