package main

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/input"
	"github.com/ebfg/ebfg/tagger"
)

func taggingCommands() []*cobra.Command {
	return []*cobra.Command{trainCommand(), tagCommand(), evalCommand(), explainCommand()}
}

// taggerFlags name a trained model and narrow what it may say.
type taggerFlags struct {
	path       string
	wellFormed bool
	forbid     []string
}

func (f *taggerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.path, "model", "", "the `FILE` that train wrote")
	flags.BoolVar(&f.wellFormed, "well-formed", false, "give only well-formed BIO or BIOES spans")
	flags.StringArrayVar(&f.forbid, "forbid", nil, "never give label B after label A, written `'A B'`; may be repeated")
	_ = cmd.MarkFlagRequired("model") // it fails only for a flag that is not declared
}

func (f *taggerFlags) load(inputs ...string) (*tagger.Model, error) {
	if err := oneStandardInput(append(inputs, f.path)...); err != nil {
		return nil, err
	}
	m, err := loadTagger(f.path)
	if err == nil && f.wellFormed {
		m, err = m.WellFormed()
	}
	if err != nil || f.forbid == nil {
		return m, err
	}
	unmet := map[string]bool{}
	for _, pair := range f.forbid {
		unmet[pair] = true
	}
	m, err = m.Forbid(func(from, to string) bool {
		pair := from + " " + to
		_, forbidden := unmet[pair]
		if forbidden {
			unmet[pair] = false
		}
		return forbidden
	})
	for _, pair := range f.forbid {
		if unmet[pair] {
			return nil, usagef("--forbid %q is not two of the model's labels with a space between them", pair)
		}
	}
	return m, err
}

func loadTagger(path string) (*tagger.Model, error) {
	f, err := input.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := tagger.Load(f)
	return m, inFile(path, err)
}

func oneStandardInput(paths ...string) error {
	seen := false
	for _, path := range paths {
		if path == "-" && seen {
			return usagef("only one input can be standard input")
		}
		seen = seen || path == "-"
	}
	return nil
}

// fileError is an error that already names its file.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func inFile(path string, err error) error {
	if _, named := errors.AsType[fileError](err); err == nil || named {
		return err
	}
	return fileError{fmt.Errorf("%s: %w", input.Name(path), err)}
}

// readSequences streams a file. Its errors name it.
func readSequences(path string, layout column.Layout) iter.Seq2[tagger.Sequence, error] {
	return func(yield func(tagger.Sequence, error) bool) {
		f, err := input.Open(path)
		if err != nil {
			yield(tagger.Sequence{}, fileError{err})
			return
		}
		defer f.Close()
		for s, err := range layout.Read(f) {
			if !yield(s, inFile(path, err)) {
				return
			}
		}
	}
}

// named reports whether a file's name has an extension, perhaps before others.
func named(path, extension string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(path))+".", "."+extension+".")
}
