package bench

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// slowProof is the time from which toulbar2's proofs are compared by ratio. Below
// it, starting a process weighs too much, and they are compared by difference.
const slowProof = 0.1

// summaries returns the tables that compare the methods over all models.
func (r *Report) summaries() []table {
	return []table{r.standing(), r.againstRivals(), r.againstToulbar2(), r.sumStanding(Marginals), r.sumStanding(LogZ), r.spread()}
}

func count(runs []*Run, holds func(*Run) bool) (n int) {
	for _, run := range runs {
		if holds(run) {
			n++
		}
	}
	return n
}

// column returns the finite values of one measure, sorted.
func column(runs []*Run, measure func(*Run) Number) (values []Number) {
	for _, run := range runs {
		if x := measure(run); finite(x) {
			values = append(values, x)
		}
	}
	slices.Sort(values)
	return values
}

// quantile reads sorted values at a share from 0 to 1.
func quantile(sorted []Number, share float64) Number {
	if len(sorted) == 0 {
		return unknown
	}
	at := share * float64(len(sorted)-1)
	return (sorted[int(at)] + sorted[int(math.Ceil(at))]) / 2
}

func sum(values []Number) (total Number) {
	for _, x := range values {
		total += x
	}
	return total
}

func outOf(n, total int) string { return fmt.Sprintf("%d of %d", n, total) }

func isRefuted(r *Run) bool { return r.Refuted != "" }

func isAnswered(r *Run) bool {
	return finite(r.Energy) || r.Status == Infeasible || r.Status == Exact || r.Status == Approximate
}

func isBest(r *Run) bool { return finite(r.Energy) && r.Gap <= tolerance(r.Energy) }

func secondsOf(r *Run) Number { return r.Seconds }

// relativeGap is the gap as a share of the best energy, or of 1 where that is more.
func relativeGap(r *Run) Number { return r.Gap / max(abs(r.Energy-r.Gap), 1) }

func (r *Report) standing() table {
	t := table{Title: "Minimum energy", Text: 1, Header: []string{"method", "answered", "proved", "best known", "worst gap", "refuted", "total time"}}
	for _, runs := range group(r, Minimize, byMethod) {
		t.add(runs[0].Method, outOf(count(runs, isAnswered), len(runs)), fmt.Sprint(count(runs, (*Run).Proved)), fmt.Sprint(count(runs, isBest)),
			percent(quantile(column(runs, relativeGap), 1)), fmt.Sprint(count(runs, isRefuted)), duration(sum(column(runs, secondsOf))))
	}
	return t
}

func (r *Report) againstRivals() table {
	t := table{Title: "Energy against the reference's other programs", Text: 2, Header: []string{"method", "against", "no worse", "better", "worse on"}, Remarks: true}
	entries, rivals := r.entries(), map[string]Number{}
	for _, entry := range r.Models {
		maps.Copy(rivals, entry.Rivals)
	}
	for _, runs := range group(r, Minimize, byMethod) {
		for _, rival := range slices.Sorted(maps.Keys(rivals)) {
			var worse []string
			compared, better := 0, 0
			for _, run := range runs {
				theirs, listed := entries[run.Model].Rivals[rival]
				if !listed {
					continue
				}
				switch compared++; {
				case finite(run.Energy) && run.Energy < theirs-tolerance(run.Energy):
					better++
				case finite(theirs) && !(run.Energy <= theirs+tolerance(theirs)):
					worse = append(worse, run.Model)
				}
			}
			t.add(runs[0].Method, rival, outOf(compared-len(worse), compared), fmt.Sprint(better), some(worse))
		}
	}
	return t
}

func (r *Report) againstToulbar2() table {
	t := table{Title: "Time to proof against toulbar2, on files", Text: 1, Remarks: true,
		Header:  []string{"method", "slow proofs made", "speed-up", "quick proofs made", "worst lag", "not proved"},
		Caption: "A slow proof takes toulbar2 0.1 s or more. The speed-up is the geometric mean over those that both made; the lag is on the quick ones."}
	if !r.Setting.ReadingCounted {
		t.Caption += " Only toulbar2's times include reading."
	}
	type instance struct {
		model string
		seed  uint64
	}
	entries, theirs := r.entries(), map[instance]Number{}
	for _, run := range r.Runs {
		if run.Method == toulbar2Name && run.Task == Minimize && run.Proved() && entries[run.Model].FromFile {
			theirs[instance{run.Model, run.Seed}] = run.SecondsToProof
		}
	}
	for _, runs := range group(r, Minimize, byMethod) {
		var logRatios, lags []Number
		var missed []string
		slow, quick := 0, 0
		for _, run := range runs {
			seconds, proved := theirs[instance{run.Model, run.Seed}]
			if !proved || run.Method == toulbar2Name {
				continue
			}
			if seconds >= slowProof {
				slow++
			} else {
				quick++
			}
			switch {
			case !run.Proved():
				missed = append(missed, run.Model)
			case seconds >= slowProof:
				logRatios = append(logRatios, Number(math.Log(float64(seconds/run.SecondsToProof))))
			default:
				lags = append(lags, max(run.SecondsToProof-seconds, 0))
			}
		}
		if slow+quick > 0 {
			slices.Sort(lags)
			speedUp := Number(math.Exp(float64(sum(logRatios)) / float64(len(logRatios))))
			t.add(runs[0].Method, outOf(len(logRatios), slow), show("%.2f×", speedUp), outOf(len(lags), quick), duration(quantile(lags, 1)), some(missed))
		}
	}
	return t
}

func (r *Report) sumStanding(task Task) table {
	t := table{Title: map[Task]string{Marginals: "Marginals", LogZ: "log Z"}[task], Text: 1,
		Header:  []string{"method", "answered", "exact and right", "within 0.5", "worst log Z error", "worst marginal error", "refuted", "total time"},
		Caption: "Exact and right, and within 0.5, count the runs on models whose log Z is known."}
	entries := r.entries()
	known := func(run *Run) bool { return finite(entries[run.Model].LogZ) }
	for _, runs := range group(r, task, byMethod) {
		t.add(runs[0].Method, outOf(count(runs, isAnswered), len(runs)),
			outOf(count(runs, func(run *Run) bool { return run.Proved() && known(run) }), count(runs, known)),
			fmt.Sprint(count(runs, func(run *Run) bool { return abs(run.LogZError) <= 0.5 })),
			show("%.2g", quantile(column(runs, func(run *Run) Number { return abs(run.LogZError) }), 1)),
			show("%.2g", quantile(column(runs, func(run *Run) Number { return run.MarginalError }), 1)),
			fmt.Sprint(count(runs, isRefuted)), duration(sum(column(runs, secondsOf))))
	}
	return t
}

func (r *Report) spread() table {
	t := table{Title: "Spread over seeds", Text: 3, Header: []string{"model", "method", "measure", "answered", "least", "median", "most", "least time", "most time"}}
	for _, task := range []Task{Minimize, Marginals, LogZ} {
		name, measure := "log Z", func(run *Run) Number { return run.LogZ }
		if task == Minimize {
			name, measure = "energy", func(run *Run) Number { return run.Energy }
		}
		for _, runs := range group(r, task, byModelAndMethod) {
			if values, times := column(runs, measure), column(runs, secondsOf); len(runs) > 1 && len(values) > 0 {
				t.add(runs[0].Model, runs[0].Method, name, outOf(len(values), len(runs)), fixed(quantile(values, 0)), fixed(quantile(values, 0.5)),
					fixed(quantile(values, 1)), duration(quantile(times, 0)), duration(quantile(times, 1)))
			}
		}
	}
	return t
}
