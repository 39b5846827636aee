package viz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/emicklei/dot"
)

// column is a stack of nodes. Graphviz would bend arcs around their labels and
// shuffle the values, so a trellis is placed here, in points.
type column struct {
	heading  string
	cells    []cell
	arcs     []arc // from the parent column
	parent   *column
	children []*column
	terminal bool // the start, an end, or a mark for what is not drawn
	joint    bool

	x, y   float64 // of its middle
	height float64 // with its branches
}

type cell struct {
	label  string
	chosen bool
	p      float64 // negative where there is none
}

type arc struct {
	from, to int
	label    string
	chosen   bool
}

func (c *column) adopt(child *column) *column {
	child.parent, c.children = c, append(c.children, child)
	return child
}

func (t *trellis) terminal(label string) *column {
	return &column{terminal: true, cells: []cell{{label, t.options.Assignment != nil, -1}}}
}

func (t *trellis) column(v int32) *column {
	origin, o := t.Origin[v], t.options
	c := &column{heading: t.Graph.Name(origin)}
	for _, value := range t.kept[v] {
		n := cell{t.Graph.ValueName(origin, value), o.Assignment != nil && o.Assignment[origin] == value, -1}
		if o.Marginals != nil {
			n.p = max(o.Marginals[origin][value], 0)
		}
		c.cells = append(c.cells, n)
	}
	return c
}

// link adds an arc to c. It is on the solution where both its ends are.
func (c *column) link(from, to int, label string) {
	c.arcs = append(c.arcs, arc{from, to, label, c.parent.cells[from].chosen && c.cells[to].chosen})
}

// columns returns the tree of columns, from the start.
func (t *trellis) columns() *column {
	start, of := t.terminal(""), map[int32]*column{}
	for _, s := range t.stages {
		from := of[s.parent]
		if s.factor < 0 {
			from = start
		} else if from == nil {
			from = start.adopt(t.terminal("…"))
			from.link(0, 0, "")
		}
		if len(s.children) > 1 {
			from = from.adopt(&column{joint: true})
		}
		for _, v := range s.children {
			of[v] = from.adopt(t.column(v))
		}
		t.connect(s, from, of)
	}
	for _, v := range t.shown.vars {
		label, c := "", of[v]
		onward := len(t.Around.At(v)) - len(c.children)
		if c.parent != start {
			onward--
		}
		if onward > 0 {
			label = "…"
		} else if len(c.children) > 0 {
			continue
		}
		end := c.adopt(t.terminal(label))
		for i := range c.cells {
			end.link(i, 0, "")
		}
	}
	return start
}

// connect adds the arcs of a stage, whose children hang from the column fork.
func (t *trellis) connect(s stage, fork *column, of map[int32]*column) {
	var names []string
	combinations := 1
	for _, v := range s.children {
		combinations, names = combinations*len(t.kept[v]), append(names, of[v].heading)
	}
	target, picks := of[s.children[0]], make([]int, len(s.children))
	if len(s.children) > 1 {
		target, fork.heading = fork, strings.Join(names, ", ")
	}
	for combination := range combinations {
		unary, joint := 0.0, cell{chosen: true, p: -1}
		for i, v := range slices.Backward(s.children) {
			picks[i], combination = combination%len(t.kept[v]), combination/len(t.kept[v])
			t.x[v] = t.kept[v][picks[i]]
			unary += t.Row(t.Unary, v)[t.x[v]]
			names[i], joint.chosen = of[v].cells[picks[i]].label, joint.chosen && of[v].cells[picks[i]].chosen
		}
		energies, to := t.entering(s, unary), picks[0]
		if target.joint {
			if !slices.ContainsFunc(energies, func(e float64) bool { return e < inf }) {
				continue
			}
			joint.label = strings.Join(names, ", ")
			to, fork.cells = len(fork.cells), append(fork.cells, joint)
			for i, v := range s.children {
				of[v].link(to, picks[i], "")
			}
		}
		for from, energy := range energies {
			if energy < inf {
				target.link(from, to, number(energy))
			}
		}
	}
}

// entering returns the energy of the arc from each of the parent's nodes to the
// children's values in x.
func (t *trellis) entering(s stage, unary float64) (energies []float64) {
	switch {
	case s.factor < 0:
		return []float64{unary}
	case s.parent < 0:
		return []float64{unary + t.FactorEnergy(s.factor, t.x)}
	}
	for _, t.x[s.parent] = range t.kept[s.parent] {
		energies = append(energies, unary+t.FactorEnergy(s.factor, t.x))
	}
	return energies
}

const (
	nodeRadius = 14.4
	lineHeight = 13
)

// radius estimates half the width of a label's node.
func radius(label string) float64 {
	return max(nodeRadius, 3.2*float64(min(utf8.RuneCountInString(label), maxLabel))+7)
}

func (c *column) radius() float64 {
	widest := nodeRadius
	for _, n := range c.cells {
		widest = max(widest, radius(n.label))
	}
	return widest
}

// labelAt returns how far back along its arc a label sits, as a fraction: short
// of the first place where arcs can cross.
func (c *column) labelAt() float64 {
	if len(c.parent.cells) == 1 {
		return 0.4
	}
	return 0.7 / float64(min(max(len(c.parent.cells), len(c.cells), 2), 10))
}

func (c *column) labelled() bool { return len(c.arcs) > 0 && c.arcs[0].label != "" }

func (c *column) each(visit func(*column)) {
	visit(c)
	for _, child := range c.children {
		child.each(visit)
	}
}

func (c *column) measure(row float64) {
	below := 0.0
	for _, child := range c.children {
		child.measure(row)
		below += child.height
	}
	c.height = max(below, float64(len(c.cells)-1)*row+6*nodeRadius)
}

// place centres c at height y, with its branches stacked to its right.
func (c *column) place(x, y float64) {
	c.x, c.y = x, y
	step, top := 0.0, y
	for _, child := range c.children {
		top += child.height / 2
		step = max(step, c.radius()+child.radius()+50, radius(c.heading)+radius(child.heading))
		if child.labelled() {
			step = max(step, (child.radius()+26)/child.labelAt())
		}
	}
	for _, child := range c.children {
		child.place(x+step, top-child.height/2)
		top -= child.height
	}
}

func (c *column) level(i int, row float64) float64 {
	return c.y + (float64(len(c.cells)-1)/2-float64(i))*row
}

func (t *trellis) draw() *canvas {
	start, row := t.columns(), 54.0
	start.each(func(c *column) {
		if c.labelled() && len(c.parent.cells) > 1 {
			row = max(row, lineHeight/c.labelAt())
		}
	})
	start.measure(row)
	start.place(0, 0)

	canvas, nodes := newCanvas(dot.Directed), map[*column][]dot.Node{}
	canvas.Attrs("layout", "neato", "inputscale", 72, "splines", "line")
	pin := func(n dot.Node, x, y float64) dot.Node { return n.Attr("pos", fmt.Sprintf("%.1f,%.1f!", x, y)) }
	start.each(func(c *column) {
		if !c.terminal {
			heading := canvas.node("plain", c.heading).Attr("fontname", font+"-Bold").Attr("fontsize", 12)
			pin(heading, c.x, c.level(0, row)+2*nodeRadius)
		}
		for i, n := range c.cells {
			nodes[c] = append(nodes[c], pin(canvas.cell(c, n), c.x, c.level(i, row)))
		}
		for _, a := range c.arcs {
			e := canvas.edge(nodes[c.parent][a.from], nodes[c][a.to], a.chosen)
			if c.parent.joint {
				e.Attrs("style", "dashed", "arrowhead", "none")
			}
			if a.label != "" {
				dx, dy := c.x-c.parent.x, c.level(a.to, row)-c.parent.level(a.from, row)
				length := math.Hypot(dx, dy)
				inside := 1 / math.Hypot(dx/length/radius(c.cells[a.to].label), dy/length/nodeRadius)
				e.Attrs("headlabel", onWhite(a.label), "labelangle", 0, "labeldistance", fmt.Sprintf("%.2f", (c.labelAt()*length-inside)/10))
			}
		}
	})
	return canvas
}

// onWhite sets a number, never a user's text, on a patch that hides its arc.
func onWhite(number string) dot.HTML {
	return dot.HTML(`<table border="0" cellspacing="0" cellpadding="1" bgcolor="white"><tr><td>` + number + `</td></tr></table>`)
}

func (c *canvas) cell(of *column, n cell) dot.Node {
	node := c.node("ellipse", n.label)
	node.Attrs("fixedsize", "shape", "width", fmt.Sprintf("%.2f", radius(n.label)/36))
	switch {
	case of.terminal && n.label != "":
		return node.Attr("color", "white")
	case of.terminal:
		node.Attrs("shape", "point", "width", 0.12, "height", 0.12, "fillcolor", ink)
	case of.joint:
		node.Attrs("shape", "box", "height", 0.3)
	}
	if n.p >= 0 {
		shade(node, n.p)
	}
	if n.chosen {
		highlight(node.AttributesMap)
	}
	return node
}
