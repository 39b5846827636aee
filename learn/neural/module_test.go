package neural_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/ebfg/ebfg/learn/neural"
)

func normal(random *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}

// slope returns the gradient of f at x by central differences.
func slope(f func([]float64) float64, x []float64) []float64 {
	return fd.Gradient(nil, f, x, &fd.Settings{Formula: fd.Central, Step: 1e-6})
}

var modules = map[string]neural.Module{
	"linear":      neural.Linear{Inputs: 5, Outputs: 3},
	"wide linear": neural.Linear{Inputs: 3, Outputs: 37},
	"time delay":  neural.TimeDelay{Inputs: 3, Outputs: 2, Window: 5},
	"even window": neural.TimeDelay{Inputs: 9, Outputs: 2, Window: 2},
	"convolution": neural.Convolution{Height: 4, Width: 3, Channels: 3, Filters: 2, Window: 3},
	"stride":      neural.Convolution{Height: 5, Width: 2, Channels: 1, Filters: 3, Window: 4, Stride: 2},
	"sequence": neural.Sequence{
		neural.Tanh{},
		neural.Convolution{Height: 3, Width: 4, Channels: 1, Filters: 2, Window: 3, Stride: 2},
		neural.ReLU{},
		neural.Sequence{neural.TimeDelay{Inputs: 8, Outputs: 4, Window: 3}, neural.Tanh{}},
		neural.Linear{Inputs: 4, Outputs: 2},
	},
}

func TestModuleGradients(t *testing.T) {
	for name, module := range modules {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			shape, err := module.Shape()
			require.NoError(t, err)
			pass := module.NewPass()
			for _, rows := range []int{6, 1, 2, 9} {
				w, x, dy := normal(random, shape.Weights), normal(random, rows*shape.Inputs), normal(random, rows*shape.Outputs)
				wantW := slope(func(w []float64) float64 { return floats.Dot(pass.Forward(w, x), dy) }, w)
				wantX := slope(func(x []float64) float64 { return floats.Dot(pass.Forward(w, x), dy) }, x)

				dw, dx := make([]float64, len(w)), normal(random, len(x))
				pass.Forward(w, x)
				pass.Backward(dw, dx, dy)
				require.InDeltaSlice(t, wantW, dw, 1e-6)
				require.InDeltaSlice(t, wantX, dx, 1e-6)

				pass.Backward(dw, nil, dy)
				pass.Backward(nil, dx, dy)
				floats.Scale(2, wantW)
				require.InDeltaSlice(t, wantW, dw, 2e-6, "weight gradients add up")
				require.InDeltaSlice(t, wantX, dx, 1e-6, "input gradients do not")

				require.Zero(t, testing.AllocsPerRun(3, func() {
					pass.Forward(w, x[:shape.Inputs])
					pass.Forward(w, x)
					pass.Backward(dw, dx, dy)
				}))
			}
			w := make([]float64, shape.Weights)
			require.Empty(t, pass.Forward(w, nil))
			pass.Backward(w, []float64{}, nil)
		})
	}
}

func TestLayersByHand(t *testing.T) {
	forward := func(m neural.Module, weights []float64, x ...float64) []float64 {
		return m.NewPass().Forward(weights, x)
	}
	require.Equal(t, []float64{17, 30, 11, 22},
		forward(neural.Linear{Inputs: 2, Outputs: 2}, []float64{1, 2, 3, 4, 10, 20}, 1, 2, 1, 0))
	require.Equal(t, []float64{112.5, 123.5, 233.5},
		forward(neural.TimeDelay{Inputs: 1, Outputs: 1, Window: 3}, []float64{100, 10, 1, 0.5}, 1, 2, 3))
	require.Equal(t, []float64{0, 0, 2}, forward(neural.ReLU{}, nil, -1, 0, 2))
	x := []float64{-1e300, -400, -3, -1e-9, 0, 0.5, 20, 1e300}
	for i, y := range forward(neural.Tanh{}, nil, x...) {
		require.InDelta(t, math.Tanh(x[i]), y, 1e-14)
	}
}

func TestConvolutionMatchesItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		size := func(most int) int { return 1 + random.IntN(most) }
		c := neural.Convolution{Height: size(6), Width: size(6), Channels: size(3), Filters: size(3), Window: size(5), Stride: size(3)}
		shape, err := c.Shape()
		require.NoError(t, err)
		w, x := normal(random, shape.Weights), normal(random, 2*shape.Inputs)
		var want []float64
		for image := range slices.Chunk(x, shape.Inputs) {
			for y := 0; y < c.Height; y += c.Stride {
				for x := 0; x < c.Width; x += c.Stride {
					sums := slices.Clone(w[len(w)-c.Filters:])
					for i := range c.Window * c.Window * c.Channels {
						row, column := y+i/c.Channels/c.Window-c.Window/2, x+i/c.Channels%c.Window-c.Window/2
						if row >= 0 && row < c.Height && column >= 0 && column < c.Width {
							floats.AddScaled(sums, image[(row*c.Width+column)*c.Channels+i%c.Channels], w[i*c.Filters:][:c.Filters])
						}
					}
					want = append(want, sums...)
				}
			}
		}
		require.Len(t, want, 2*shape.Outputs)
		require.InDeltaSlice(t, want, c.NewPass().Forward(w, x), 1e-12, "%+v", c)
	}
}

func TestUnsoundModules(t *testing.T) {
	for want, module := range map[string]neural.Module{
		"must be positive":                      neural.Linear{Inputs: 3},
		"more than":                             neural.TimeDelay{Inputs: math.MaxInt, Outputs: 2, Window: 2},
		"stride is negative":                    neural.Convolution{Stride: -1},
		"no layers":                             neural.Sequence{},
		"layer 1 is nil":                        neural.Sequence{neural.Tanh{}, nil},
		"layer 0: neural.Convolution":           neural.Sequence{neural.Convolution{}},
		"layer 2 takes 4 inputs and is given 3": neural.Sequence{neural.Linear{Inputs: 2, Outputs: 3}, neural.ReLU{}, neural.Linear{Inputs: 4, Outputs: 1}},
	} {
		_, err := module.Shape()
		require.ErrorContains(t, err, want)
	}
}
