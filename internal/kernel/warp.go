package kernel

// WarpStep is one anti-diagonal of time warping. It sets dst[i] to the least of
// a[i], b[i] and c[i], plus the squared distance between column i of x and column i
// of y. It takes the number of rows from x, and of columns from dst.
func WarpStep(dst, a, b, c []float64, x, y Matrix) {
	n := len(dst)
	if n == 0 {
		return
	}
	x.Columns, y.Columns, y.Rows = n, n, x.Rows
	active.warpStep(dst, a[:n], b[:n], c[:n], x.checked(), y.checked(), x.Rows, x.Stride, y.Stride)
}

func warpStepGo(dst, a, b, c, x, y []float64, rows, xStride, yStride int) {
	a, b, c = a[:len(dst)], b[:len(dst)], c[:len(dst)]
	for i := range dst {
		dst[i] = min(a[i], b[i], c[i])
	}
	for row := range rows {
		x, y := x[row*xStride:][:len(dst)], y[row*yStride:][:len(dst)]
		for i := range dst {
			gap := x[i] - y[i]
			dst[i] += gap * gap
		}
	}
}
