// Package output gives the examples a folder to write into.
package output

import (
	"fmt"
	"io"
	"os"
)

// Usage describes the -out flag.
const Usage = "`folder` to write into (default: a new temporary one)"

// Folder makes the folder or, where its path is empty, a temporary one named after
// the example. It prints the path and returns it.
func Folder(w io.Writer, path, example string) (string, error) {
	var err error
	if path == "" {
		path, err = os.MkdirTemp("", "ebfg-"+example+"-")
	} else {
		err = os.MkdirAll(path, 0o777)
	}
	if err != nil {
		return "", err
	}
	fmt.Fprintln(w, "writing to", path)
	return path, nil
}
