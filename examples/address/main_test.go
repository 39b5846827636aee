package main

import (
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/tagger"
)

func TestTheAutomatonHelps(t *testing.T) {
	alone, once, err := run(t.Context(), io.Discard, []string{"12 Elm Road", ""})
	require.NoError(t, err)
	require.Greater(t, once.Sequences.Correct, alone.Sequences.Correct)
	require.Greater(t, once.Spans.F1(), 0.85)
}

func TestConfidencesAgreeWithListingEveryLabelling(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	model, _, err := tagger.Train(t.Context(), tagger.All([]tagger.Sequence{generate(random), generate(random), generate(random)}), tagger.Options{WellFormed: true})
	require.NoError(t, err)
	p, err := newParser(model)
	require.NoError(t, err)
	s := tagger.Words("12", "7", "Elm", "9")
	found, err := p.parse(t.Context(), s)
	require.NoError(t, err)
	require.NotEmpty(t, found)

	l, err := model.Lattice(s)
	require.NoError(t, err)
	total, mass := 0.0, map[tagger.Span]float64{}
	for next, err := range l.Ranked(t.Context()) {
		require.NoError(t, err)
		spans, seen := tagger.Spans(next.Labels), map[string]bool{}
		if slices.ContainsFunc(spans, func(s tagger.Span) bool {
			again := seen[s.Type]
			seen[s.Type] = true
			return again
		}) {
			continue
		}
		total += next.Probability
		for _, span := range spans {
			mass[span] += next.Probability
		}
	}
	require.Less(t, total, 0.99)
	for _, f := range found {
		require.InDelta(t, mass[f.Span]/total, f.confidence, 1e-9)
	}
}
