package infer_test

import (
	"context"
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/testgraph"
)

// However far it gets in a moment, every claim about a competition model must hold.
func TestRealModelsGetTruthfulAnswers(t *testing.T) {
	file, err := os.Open(testgraph.Data(t, "uai", "reference.tsv"))
	require.NoError(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	for _, row := range rows[1:] {
		t.Run(row[0], func(t *testing.T) {
			path := testgraph.Data(t, "uai", row[0])
			g, err := format.ReadModel(t.Context(), path, format.Detect)
			require.NoError(t, err)
			allowed, err := format.ReadEvidence(t.Context(), format.Beside(path, ".evid"), g)
			require.NoError(t, err)
			known, err := strconv.ParseFloat(row[2], 64)
			require.NoError(t, err)
			slack := map[string]float64{"yes": 1e-5, "no": 0.12}[row[3]]

			result, err := infer.Minimize(briefly(t), g, factor.Query{Allowed: allowed})
			require.NoError(t, err)
			require.LessOrEqual(t, result.Bound, known+slack)
			require.NotEqual(t, factor.Infeasible, result.Status)
			if result.Status != factor.Unknown {
				testgraph.Truth{Graph: g, Allowed: allowed}.Scored(t, factor.Solution{Assignment: result.Assignment, Energy: result.Energy})
			}
			if row[3] == "yes" {
				require.GreaterOrEqual(t, result.Energy, known-slack)
			}

			if logZ, err := strconv.ParseFloat(row[4], 64); err == nil {
				ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
				defer cancel()
				sums, err := infer.LogZ(ctx, g, factor.Query{Allowed: allowed})
				require.NoError(t, err)
				tolerance := max(1e-3, 5e-6*math.Abs(logZ))
				require.GreaterOrEqual(t, sums.LogZBound, logZ-tolerance)
				require.True(t, !sums.Exact || math.Abs(sums.LogZ-logZ) <= tolerance, "log Z is %v, and was given as exactly %v", logZ, sums.LogZ)
			}
		})
	}
}
