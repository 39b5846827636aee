// Package bench compares inference methods on a set of models, and shows the
// result as tables, JSON, CSV, plots and a web page.
//
// Models come from [Files], from the seeded [Families], or from a graph of your
// own. Methods are those of package infer, any other [infer.Method], and the
// toulbar2 program. [Compare] runs each method on each model, one run at a time:
//
//	models, err := bench.Files("models")
//	...
//	report, err := bench.Compare(ctx, models, bench.Options{Limit: time.Second})
//	...
//	err = report.WriteHTML(page)
//
// The harness believes no method. It scores every assignment again, and marks as
// refuted any energy, bound, proof or exact sum that the scores or the reference
// answers contradict. A method that does not apply, runs out of time or fails
// gets a row that says so.
package bench
