package bench

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"

	"gonum.org/v1/plot/vg"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Conditions []string
	Summaries  []table
	Overview   []template.HTML
	BySize     []template.HTML
	Models     []section
	err        error
}

type section struct {
	Name   string
	Tables []table
	Plots  []template.HTML
}

// plot appends a chart that has something to show. Its SVG escapes all its text.
func (p *page) plot(plots []template.HTML, c *chart, width vg.Length) []template.HTML {
	svg, err := c.svg(width, 260)
	if p.err = cmp.Or(p.err, err); svg == "" {
		return plots
	}
	return append(plots, template.HTML(svg))
}

// WriteHTML writes the tables and plots as one page, which needs no other file and
// runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{Conditions: r.conditions(), Summaries: append([]table{r.refutations()}, r.summaries()...)}
	p.Overview = p.plot(p.plot(nil, r.solvedChart(), 430), r.bestChart(), 430)
	runs := map[string][]Run{}
	for _, run := range r.Runs {
		runs[run.Model] = append(runs[run.Model], run)
	}
	var families []string
	details := r.details()
	for i, entry := range r.Models {
		if !slices.Contains(families, entry.Family) {
			families = append(families, entry.Family)
			p.BySize = p.plot(p.BySize, r.sizeChart(entry.Family), 430)
		}
		p.Models = append(p.Models, section{entry.Name, details[entry.Name], p.plot(nil, r.traceChart(&r.Models[i], runs[entry.Name], ""), 560)})
	}
	parsed, err := template.New("page").Parse(pageTemplate)
	if err = cmp.Or(p.err, err); err != nil {
		return err
	}
	return parsed.Execute(w, p)
}
