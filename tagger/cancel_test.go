package tagger_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/tagger"
)

func TestCancelAtAnyMomentGivesAModelOrTheCause(t *testing.T) {
	data := noisy(1, 12, 5)
	start, _ := train(t, data[:6], tagger.Options{})
	for _, o := range []tagger.Options{{L1: 0.5}, {Loss: learn.Perceptron, AllPairs: true}, {Start: start, HeldOut: data[:3]}} {
		o.Iterations = 3
		testgraph.EachCancel(t, func(ctx context.Context) {
			m, report, err := tagger.Train(ctx, tagger.All(data), o)
			if err != nil {
				require.ErrorIs(t, err, context.Canceled)
				return
			}
			require.Positive(t, report.Iterations)
			require.Equal(t, must(m.Tag(data[0])), must(must(tagger.Load(bytes.NewReader(saved(t, m)))).Tag(data[0])))
		})
	}
}

func BenchmarkCancel(b *testing.B) {
	for _, shape := range [][3]int{{20, 25, 1_000_000}, {200, 20_000, 100_000}} {
		k := generatedTask(b, shape[0], shape[1], shape[2])
		data := readAll(b, k.train)
		for _, loss := range []learn.Loss{learn.CRF, learn.Perceptron} {
			b.Run(fmt.Sprintf("%v/labels=%d,length=%d", loss, shape[0], shape[1]), func(b *testing.B) {
				o := k.options()
				o.Loss, o.Iterations = loss, 2
				testgraph.Cancel(b, func(ctx context.Context) { _, _, _ = tagger.Train(ctx, tagger.All(data), o) })
			})
		}
	}
}
