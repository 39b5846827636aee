package topo

// Shape says how a connected component is wired. Larger is more general.
type Shape uint8

// The shapes. A lone variable is a chain.
const (
	Chain Shape = iota
	Tree
	Cyclic
)

// Components returns the variables of each connected component and its shape.
// Each list starts at the component's lowest variable and is breadth first,
// with the variables reached through one factor side by side. around is the
// transpose of scopes.
func Components(scopes, around *Lists) (Lists, []Shape) {
	n := around.Len()
	parts := Lists{Start: []int32{0}, Items: make([]int32, 0, n)}
	var shapes []Shape
	reached := make([]bool, n)
	crossed := make([]bool, scopes.Len())
	for root := range int32(n) {
		if reached[root] {
			continue
		}
		reached[root] = true
		shape := Chain
		next := len(parts.Items)
		for parts.Items = append(parts.Items, root); next < len(parts.Items); next++ {
			v := parts.Items[next]
			if len(around.At(v)) > 2 {
				shape = max(shape, Tree)
			}
			for _, f := range around.At(v) {
				if crossed[f] {
					continue
				}
				crossed[f] = true
				if len(scopes.At(f)) > 2 {
					shape = max(shape, Tree)
				}
				for _, u := range scopes.At(f) {
					if !reached[u] {
						reached[u] = true
						parts.Items = append(parts.Items, u)
					} else if u != v {
						shape = Cyclic
					}
				}
			}
		}
		parts.Add()
		shapes = append(shapes, shape)
	}
	return parts, shapes
}
