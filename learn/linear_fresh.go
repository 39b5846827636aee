package learn

import (
	"bytes"
	"context"
)

// ExampleOracle does the inference of a [Linear] model on examples that are built
// afresh at each visit, for an [Oracle] that is built on it. It keeps its memory, and
// its compiled graph while only the energies change. The zero value is ready.
type ExampleOracle struct {
	oracle    linearOracle
	example   [1]visits
	key, last []byte // the shapes of this example and of the one before
	singles   []single
}

// Load is [Oracle.Load], under the present weights of e's model.
func (o *ExampleOracle) Load(ctx context.Context, e *Example) error {
	o.key, o.last = e.appendShape(o.last[:0]), o.key
	kept := o.example[0].own
	if len(o.key) == 0 || !bytes.Equal(o.key, o.last) {
		kept = nil
	}
	o.example[0], o.oracle.examples = visits{Example: e, own: kept}, o.example[:]
	return o.oracle.Load(ctx, 0)
}

// Free is [Oracle.Free].
func (o *ExampleOracle) Free(ctx context.Context, q Query) (Answer, error) {
	return o.oracle.Free(ctx, q)
}

// Backward is [Oracle.Backward], into a slice shaped like the weights of e's model.
func (o *ExampleOracle) Backward(gradient []float64, target, rival float64) {
	g := over(gradient)
	g.singles = o.singles
	o.oracle.Backward(g, target, rival)
	g.gather()
	o.singles = g.singles
}
