package ebfg_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files returns the text of every file with an extension, each line trimmed.
func files(t *testing.T, extension string) map[string]string {
	found := map[string]string{}
	indent := regexp.MustCompile(`(?m)^[ \t]+|\r`)
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		found[path] = indent.ReplaceAllString(string(text), "")
		return err
	}))
	return found
}

func TestCodeInTheDocsIsCompiled(t *testing.T) {
	var compiled strings.Builder
	for _, text := range files(t, ".go") {
		compiled.WriteString(text)
	}
	blocks := 0
	for page, text := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go(\n.*?)```").FindAllStringSubmatch(text, -1) {
			blocks++
			assert.True(t, strings.Contains(compiled.String(), block[1]), "%s shows code that no Go file has:%s", page, block[1])
		}
	}
	require.Positive(t, blocks)
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for page, text := range files(t, ".md") {
		text = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[#)]`).FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}
