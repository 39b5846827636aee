package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ebfg/ebfg/internal/decimal"
	"github.com/ebfg/ebfg/internal/input"
)

// number is a float64 that JSON shows as null where it is infinite or unknown.
type number = decimal.Number

// printJSON writes value as one line of JSON.
func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// warnf writes one line to standard error.
func warnf(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "ebfg: "+format+"\n", args...)
}

// complete offers a flag's values to the shell.
func complete(cmd *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that is not declared, or completed twice.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// checkOutput finds, before any time is spent, why a flag's file should not be written.
func checkOutput(flag, path string, inputs ...string) error {
	if path == "" || path == "-" {
		return nil
	}
	if old, err := os.Stat(path); err == nil {
		if old.IsDir() {
			return fmt.Errorf("%s %s is a folder", flag, path)
		} else if !old.Mode().IsRegular() {
			return nil
		}
		for _, name := range inputs {
			if in, err := input.Stat(name); err == nil && os.SameFile(old, in) {
				return usagef("%s would overwrite %s, which is an input", flag, path)
			}
		}
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".ebfg-*.tmp")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return cmp.Or(probe.Close(), os.Remove(probe.Name()))
}
