package bench

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/minsum"
)

// tolerance is how far two energies may differ and count as one: what a proof
// allows, and the rounding of a reference to six decimals.
func tolerance(energy Number) Number { return Number(factor.Tolerance(float64(energy))) + 1e-6 }

// marginalTolerance is how far a probability that is called exact may be from the
// reference, which may be published in few digits.
const marginalTolerance = 1e-3

func (p *problem) describe() {
	p.entry = Entry{Name: p.Name, Family: p.Family, FromFile: p.Graph == nil, Best: inf, LogZ: unknown, LogZTolerance: unknown}
	if p.err == nil {
		p.entry.Variables, p.entry.Factors = p.g.NumVars(), p.g.NumFactors()
	}
	if len(p.Reference.Rivals) > 0 {
		p.entry.Rivals = map[string]Number{}
	}
	for name, energy := range p.Reference.Rivals {
		p.entry.Rivals[name] = Number(energy)
	}
	if logZ := p.Reference.LogZ; logZ != nil {
		sixthDigit := math.Pow(10, math.Floor(math.Log10(math.Abs(*logZ)/math.Ln10))-5)
		p.entry.LogZ, p.entry.LogZTolerance = Number(*logZ), Number(max(1e-3, 0.51*sixthDigit*math.Ln10))
	}
}

// findSums computes what the reference lacks, where elimination can do so in time.
func (h *harness) findSums(ctx context.Context, p *problem) {
	sum := minsum.Exact{}.LogZ
	if p.Reference.Marginals == nil && slices.Contains(h.Tasks, Marginals) {
		sum = minsum.Exact{}.Marginals
	} else if p.Reference.LogZ != nil {
		return
	}
	exact, returned := h.await(ctx, func(ctx context.Context, q factor.Query, _ *tracer) (o outcome) {
		o.sums, o.err = sum(ctx, p.g, q)
		return o
	}, factor.Query{Allowed: p.allowed}, new(tracer))
	if !returned || exact.err != nil {
		return
	}
	if p.Reference.LogZ == nil {
		p.entry.LogZ = Number(exact.sums.LogZ)
		p.entry.LogZTolerance = 1e-6 + 1e-9*abs(p.entry.LogZ)
	}
	if p.Reference.Marginals == nil {
		p.Reference.Marginals = exact.sums.P
	}
}

// score checks what can be checked of one outcome alone.
func (p *problem) score(run *Run, o outcome) {
	switch {
	case errors.Is(o.err, factor.ErrInfeasible):
		run.Status = Infeasible
	case o.err != nil:
		run.fail(o.err)
		return
	case run.Task == Minimize:
		p.scoreMinimum(run, o.result)
	default:
		p.scoreSums(run, o.sums)
	}
	switch {
	case run.Proved():
		run.SecondsToProof = run.Seconds
	case o.expired && run.slack > 0 && run.Refuted != "":
		// An outside program can be stopped between printing a solution and saving it.
		if run.Refuted, run.Note = "", "stopped at the limit; "+run.Refuted; !finite(run.Energy) {
			run.Status = Timeout
		}
	case o.expired && run.Status == Unknown:
		run.Status = Timeout
	case o.expired:
		run.Note = "stopped at the limit"
	}
}

func (p *problem) scoreMinimum(run *Run, r factor.Result) {
	run.Status, run.Energy, run.Bound = Status(r.Status.String()), inf, Number(r.Bound)
	if r.Assignment == nil && p.g.NumVars() > 0 {
		if run.Status == Optimal || run.Status == Feasible {
			run.refute("%s, but with no assignment", run.Status)
		}
		return
	}
	energy, err := p.g.Energy(r.Assignment)
	if err != nil {
		run.refute("%v", err)
		return
	}
	for v, value := range r.Assignment {
		if !p.allowed.Has(factor.Var(v), value) {
			run.refute("the assignment breaks the evidence on %s", p.g.Name(factor.Var(v)))
			return
		}
	}
	run.Energy = Number(energy)
	if energy != r.Energy && !(abs(Number(r.Energy-energy)) <= tolerance(Number(r.Energy))+run.slack && finite(Number(r.Energy))) {
		run.refute("claimed energy %.6f scores %.6f", r.Energy, energy)
	} else if !finite(run.Energy) && (run.Status == Optimal || run.Status == Feasible) {
		run.refute("%s, but the assignment is forbidden", run.Status)
	} else if run.slack > 0 && finite(run.Energy) {
		run.Bound += run.Energy - Number(r.Energy) // the gap is known in more digits than its ends
	}
}

func (p *problem) scoreSums(run *Run, sums factor.Marginals) {
	if run.Status = Approximate; sums.Exact {
		run.Status = Exact
	}
	if sums.HasLogZ {
		run.LogZ = Number(sums.LogZ)
		run.LogZError = run.LogZ - p.entry.LogZ
		if sums.Exact && (math.IsNaN(sums.LogZ) || abs(run.LogZError) > p.entry.LogZTolerance+run.slack) {
			run.refute("exact, but log Z is off by %.3g", run.LogZError)
		}
	}
	if run.Task != Marginals {
		return
	}
	if !p.fits(sums.P) {
		run.refute("the marginals do not have the variables' sizes")
		return
	}
	if p.Reference.Marginals == nil || !p.fits(p.Reference.Marginals) {
		return
	}
	run.MarginalError = 0
	for v, row := range sums.P {
		for value, probability := range row {
			run.MarginalError = max(run.MarginalError, abs(Number(probability-p.Reference.Marginals[v][value])))
		}
	}
	if sums.Exact && !(run.MarginalError <= marginalTolerance) {
		run.refute("exact, but a marginal is off by %.3g", run.MarginalError)
	}
}

func (p *problem) fits(marginals [][]float64) bool {
	fits := len(marginals) == p.g.NumVars()
	for v := 0; fits && v < len(marginals); v++ {
		fits = len(marginals[v]) == p.g.Size(factor.Var(v))
	}
	return fits
}

// crossCheck tests the claims of one model's runs against the best that is known.
func (p *problem) crossCheck(runs []Run) {
	witness := inf // an energy that some assignment is sure to reach
	for i := range runs {
		if runs[i].Energy < witness {
			witness = runs[i].Energy
		}
	}
	p.entry.Best = witness
	if known := p.Reference.Energy; known != nil {
		p.entry.Best = min(witness, Number(*known))
		margin := Number(0)
		if !p.Reference.Optimal { // records are often published in few digits
			margin = 1e-4 * abs(Number(*known))
		}
		if finite(Number(*known)) {
			witness = min(witness, Number(*known)+margin)
		}
	}
	for i := range runs {
		run := &runs[i]
		run.Gap = run.Energy - p.entry.Best
		switch limit := witness + tolerance(witness) + run.slack; {
		case run.Status == Infeasible && (finite(witness) || finite(p.entry.LogZ)):
			run.refute("infeasible, but the model has a solution")
		case run.Status == Optimal && run.Energy > limit:
			run.refute("optimal, but energy %.6f is known", p.entry.Best)
		case run.Bound > limit:
			run.refute("bound %.6f, but energy %.6f is known", run.Bound, p.entry.Best)
		}
	}
}
