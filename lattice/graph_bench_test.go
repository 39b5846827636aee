package lattice_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/format/fst"
	"github.com/ebfg/ebfg/lattice"
)

const benchLabels = 50

// denseLattice is 1,000 layers of 50 nodes, each joined to all of the next.
func denseLattice(b *lattice.Builder, random *rand.Rand) {
	const k, layers = benchLabels, 1000
	for from := range 1 + (layers-1)*k {
		for j := range k {
			b.Arc(from, 1+(from+k-1)/k*k+j, j, 5*random.Float64())
		}
	}
	for j := range k {
		b.Final(layers*k-j, 0)
	}
}

// sparseLattice is 200,000 nodes, each with an arc to the next and, on average, four
// more of up to 50 nodes' length.
func sparseLattice(b *lattice.Builder, random *rand.Rand) {
	const last = 200_000 - 1
	for from := range last {
		b.Arc(from, from+1, random.IntN(benchLabels), 5*random.Float64())
		for range 2 + random.IntN(5) {
			b.Arc(from, min(from+1+random.IntN(50), last), random.IntN(benchLabels), 5*random.Float64())
		}
	}
	b.Final(last, 0)
}

func eachLattice(b *testing.B, run func(b *testing.B, g *lattice.Graph)) {
	for i, declare := range []func(*lattice.Builder, *rand.Rand){denseLattice, sparseLattice} {
		b.Run([]string{"dense", "sparse"}[i], func(b *testing.B) {
			var builder lattice.Builder
			declare(&builder, rand.New(rand.NewPCG(1, 1)))
			run(b, built(b, &builder))
		})
	}
}

// openFst starts the compiled peer on two graphs, and returns a way to run its tasks.
func openFst(b *testing.B, program string, graphs ...*lattice.Graph) func(task string) (seconds, figure float64) {
	command := exec.Command(program)
	for _, g := range graphs {
		file, err := os.CreateTemp(b.TempDir(), "")
		require.NoError(b, err)
		require.NoError(b, fst.Write(file, g, fst.Dialect{Acceptor: true}))
		require.NoError(b, file.Close())
		command.Args = append(command.Args, file.Name())
	}
	tasks, err := command.StdinPipe()
	require.NoError(b, err)
	out, err := command.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, command.Start())
	b.Cleanup(func() {
		require.NoError(b, tasks.Close())
		require.NoError(b, command.Wait())
	})
	answers := bufio.NewReader(out)
	return func(task string) (seconds, figure float64) {
		fmt.Fprintln(tasks, task)
		_, err := fmt.Fscanln(answers, &seconds, &figure)
		require.NoError(b, err)
		return seconds, figure
	}
}

// BenchmarkOpenFst takes turns with OpenFst, and checks that the answers agree.
func BenchmarkOpenFst(b *testing.B) {
	program, ctx := filepath.Join(b.TempDir(), "openfst"), b.Context()
	if out, err := exec.Command("g++", "-std=c++17", "-O3", "-DNDEBUG", "-o", program, "testdata/openfst.cc", "-lfst", "-ldl").CombinedOutput(); err != nil {
		b.Skipf("needs g++ and OpenFst's headers: %v\n%.500s", err, out)
	}
	random := rand.New(rand.NewPCG(2, 2))
	var loops lattice.Builder
	for label := range benchLabels {
		loops.Arc(0, 0, label, random.Float64())
	}
	loops.Final(0, 0)
	oneState, bigram := built(b, &loops), made(b)(lattice.Bigram(benchLabels, uniform(random, benchLabels*benchLabels, 1)))

	eachLattice(b, func(b *testing.B, g *lattice.Graph) {
		compare := func(name, task string, peer func(string) (float64, float64), tolerance float64, ours func() (float64, error)) {
			b.Run(name, func(b *testing.B) {
				var spent, theirs float64
				for b.Loop() {
					seconds, want := peer(task)
					start := time.Now()
					got, err := ours()
					spent, theirs = spent+time.Since(start).Seconds(), theirs+seconds
					require.NoError(b, err)
					require.InEpsilon(b, want, got, tolerance)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(spent*1e9/float64(b.N)/float64(g.NumArcs()), "ns/arc")
				b.ReportMetric(theirs/spent, "×OpenFst")
			})
		}
		composed := func(grammar *lattice.Graph) func() (float64, error) {
			return func() (float64, error) { return float64(made(b)(lattice.Compose(ctx, g, grammar)).NumArcs()), nil }
		}
		peer := openFst(b, program, g, oneState)
		compare("best", "1", peer, 1e-4, func() (float64, error) {
			best, err := g.Viterbi(ctx)
			return best.Energy, err
		})
		compare("100best", "100", peer, 1e-4, func() (float64, error) {
			var paths []lattice.Path
			for p, err := range g.Ranked(ctx) {
				if paths = append(paths, p); err != nil || len(paths) == 100 {
					return paths[0].Energy, err
				}
			}
			return 0, nil
		})
		compare("forward", "forward", peer, 1e-9, func() (float64, error) { return g.FreeEnergy(ctx, 1, nil, 0) })
		compare("composeOneState", "compose", peer, 0, composed(oneState))
		compare("composeBigram", "compose", openFst(b, program, g, bigram), 0, composed(bigram))
	})
}

// BenchmarkGraphGradient reports forward plus gradient as a multiple of forward.
func BenchmarkGraphGradient(b *testing.B) {
	eachLattice(b, func(b *testing.B, g *lattice.Graph) {
		var spent [2]time.Duration
		gradients := [][]float64{nil, g.Energies()}
		for b.Loop() {
			for i, gradient := range gradients {
				start := time.Now()
				_, err := g.FreeEnergy(b.Context(), 1, gradient, 1)
				spent[i] += time.Since(start)
				require.NoError(b, err)
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(spent[1])/float64(b.N)/float64(g.NumArcs()), "ns/arc")
		b.ReportMetric(float64(spent[1])/float64(spent[0]), "×forward")
	})
}

// BenchmarkWarp races a plain double loop on 1,000 × 1,000 frames of 12 channels.
func BenchmarkWarp(b *testing.B) {
	const n, channels = 1000, 12
	random, w := rand.New(rand.NewPCG(3, 3)), lattice.Warp{Channels: channels}
	x, y, cells := normals(random, n*channels), normals(random, n*channels), make([]float64, (n+1)*(n+1))
	for i := 1; i <= n; i++ {
		cells[i], cells[i*(n+1)] = forbidden, forbidden
	}
	plain := func(int) {
		for i := range n {
			above, row := cells[i*(n+1):][:n+1], cells[(i+1)*(n+1):][:n+1]
			for j := range n {
				row[j+1] = squaredDistance(x[i*channels:][:channels], y[j*channels:][:channels]) + min(above[j], above[j+1], row[j])
			}
		}
	}
	for _, path := range []bool{false, true} {
		b.Run(fmt.Sprint("path=", path), func(b *testing.B) {
			var energy float64
			var err error
			race(b, n*n, func(int) {
				if path {
					_, energy, err = w.Path(b.Context(), x, y)
				} else {
					energy, err = w.Energy(b.Context(), x, y)
				}
			}, plain)
			require.NoError(b, err)
			require.InEpsilon(b, cells[len(cells)-1], energy, 1e-12)
		})
	}
}
