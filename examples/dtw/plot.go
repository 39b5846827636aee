package main

import (
	"context"
	"fmt"
	"image/color"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// distances is the grid that a warp crosses.
type distances struct{ heard, template []float64 }

func (d distances) Dims() (columns, rows int) { return len(d.heard) / features, templateFrames }
func (d distances) X(column int) float64      { return float64(column) }
func (d distances) Y(row int) float64         { return float64(row) }
func (d distances) Z(column, row int) float64 {
	return -floats.Distance(d.heard[column*features:][:features], d.template[row*features:][:features], 2)
}

// plotAlignment draws the best warp of an utterance onto its speaker's template.
func (r *recogniser) plotAlignment(ctx context.Context, path string, u utterance) error {
	grid := distances{r.hear(u), r.template(u.Speaker)}
	matches, energy, err := r.warp.Path(ctx, grid.heard, grid.template)
	if err != nil {
		return err
	}
	points := make(plotter.XYs, len(matches))
	for i, m := range matches {
		points[i] = plotter.XY{X: float64(m.X), Y: float64(m.Y)}
	}
	line, dots, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	orange := color.RGBA{R: 230, G: 100, A: 255}
	line.Color, dots.Color, line.Width = orange, orange, 2
	shades, err := moreland.NewLuminance([]color.Color{color.RGBA{R: 20, G: 50, B: 110, A: 255}, color.White})
	if err != nil {
		return err
	}
	p := plot.New()
	p.Title.Text = fmt.Sprintf("Warp onto the template of speaker %d: energy %.1f (lighter is closer)", u.Speaker+1, energy)
	p.X.Label.Text, p.Y.Label.Text = "frame of the utterance", "frame of the template"
	p.Add(plotter.NewHeatMap(grid, shades.Palette(64)), line, dots)
	return p.Save(8*vg.Inch, 3.5*vg.Inch, path)
}
