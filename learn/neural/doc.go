// Package neural lets differentiable modules supply the energies of a factor graph
// or a lattice, and trains them under any loss of package learn.
//
// A [Model] holds the weights: those of each [Module], and plain ones. For each
// input, a function of yours computes values from them on a [Tape], and says where
// the values go:
//
//   - with [Factors], into the tables of a graph with labelled variables;
//   - with [Lattices], onto the arcs of a lattice with a transcript.
//
// A recogniser whose every frame has an arc for each label is:
//
//	model := new(neural.Model)
//	network := model.Add(neural.TimeDelay{Inputs: 1, Outputs: k, Window: 5})
//	reader := neural.Lattices[[]float64]{Model: model}
//	reader.Build = func(_ context.Context, t *neural.Tape, x []float64) (*lattice.Graph, error) {
//		frames, err := lattice.Linear(k, make([]float64, len(x)*k))
//		return t.Arcs(frames, t.Apply(network, t.Input(x))), err
//	}
//	report, err := reader.Fit(ctx, inputs, transcripts, learn.Options{Loss: learn.CRF})
//
// Training finds the gradient on the tables or arcs by inference, and the tape takes
// it back to the weights. A network's outputs are energies, so they need no softmax:
// the loss normalises over whole answers.
package neural
