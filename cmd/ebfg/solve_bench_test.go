package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// chainFile writes a chain with a table of its own on every variable and link.
func chainFile(b *testing.B, variables, states int) string {
	text := fmt.Appendf(nil, "MARKOV\n%d\n", variables)
	for range variables {
		text = fmt.Appendf(text, "%d ", states)
	}
	text = fmt.Appendf(text, "\n%d\n", 2*variables-1)
	for v := range variables {
		if text = fmt.Appendf(text, "1 %d\n", v); v > 0 {
			text = fmt.Appendf(text, "2 %d %d\n", v-1, v)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for f := range 2*variables - 1 {
		entries := states
		if f > 0 && f%2 == 0 {
			entries *= states
		}
		text = fmt.Appendf(text, "\n%d\n", entries)
		for range entries {
			text = append(strconv.AppendFloat(text, 0.01+random.Float64(), 'f', 6, 64), ' ')
		}
	}
	return modelFile(b, string(text))
}

// solveInProcess runs a program on one core, and returns its wall time and the
// energy that it proved.
func solveInProcess(b *testing.B, proof *regexp.Regexp, program string, args ...string) (seconds, energy float64) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = b.TempDir(), append(os.Environ(), "GOMAXPROCS=1")
	start := time.Now()
	out, err := cmd.Output()
	seconds = time.Since(start).Seconds()
	require.NoError(b, err)
	match := proof.FindSubmatch(out)
	require.NotNil(b, match, "%.500s", out)
	energy, err = strconv.ParseFloat(string(match[1]), 64)
	require.NoError(b, err)
	return seconds, energy
}

// BenchmarkSolveProcess times "ebfg solve" from start to exit beside toulbar2. The
// small chain measures little but starting.
func BenchmarkSolveProcess(b *testing.B) {
	toulbar2, err := exec.LookPath("toulbar2")
	if err != nil {
		b.Skip(err)
	}
	ebfg := filepath.Join(b.TempDir(), "ebfg")
	out, err := exec.Command("go", "build", "-o", ebfg, ".").CombinedOutput()
	require.NoError(b, err, "%s", out)
	ourProof, theirProof := regexp.MustCompile(`(?s)optimal.*?energy +(\S+)`), regexp.MustCompile(`Optimum: \d+ energy: (\S+)`)
	for _, size := range [][2]int{{10, 2}, {5000, 20}} {
		b.Run(fmt.Sprintf("chain%dx%d", size[0], size[1]), func(b *testing.B) {
			path := chainFile(b, size[0], size[1])
			var ours, theirs float64
			for b.Loop() {
				ourTime, ourEnergy := solveInProcess(b, ourProof, ebfg, "solve", path)
				theirTime, theirEnergy := solveInProcess(b, theirProof, toulbar2, path)
				require.InDelta(b, theirEnergy, ourEnergy, 0.01)
				ours, theirs = ours+ourTime, theirs+theirTime
			}
			b.ReportMetric(1e3*ours/float64(b.N), "ms")
			b.ReportMetric(1e3*theirs/float64(b.N), "toulbar2-ms")
			b.ReportMetric(theirs/ours, "x-toulbar2")
		})
	}
}
