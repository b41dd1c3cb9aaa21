package main

import (
	"bytes"
	"fmt"
	"html"
	"math"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// The chart has no background, so its colours are mid-tones that stand out from both white and near-black.
const (
	ink = "#76808c"

	chartWidth, plotLeft, plotRight = 860, 210, 825
	plotTop, rowHeight              = 46, 26
)

// marks differ in shape too, for those who see colours otherwise. Cuboid's two come first.
var marks = []string{
	`<circle r="5.5" fill="#2f81f7"/>`,
	`<circle r="4.5" fill="none" stroke="#2f81f7" stroke-width="1.8"/>`,
	`<path d="M-4.5-4.5h9v9h-9z" fill="` + ink + `"/>`,
	`<path d="M0-6 6 0 0 6-6 0z" fill="#c98a00"/>`,
	`<path d="M0-5.5 6 5H-6z" fill="#e5534b"/>`,
	`<path d="M-4.5-4.5l9 9m0-9-9 9" stroke="#2da44e" stroke-width="2.4"/>`,
}

// drawChart plots milliseconds on a log scale, with a row for each query and one for the geometric means.
func drawChart(queries []workload.Query, all []series) []byte {
	t := tabulate("", queries, all...).withGeometricMeans()
	t.labels[len(t.labels)-1] = "geometric mean"
	low, high := decades(t.rows)
	x := func(exponent float64) float64 { return plotLeft + (plotRight-plotLeft)*(exponent-low)/(high-low) }
	bottom := plotTop + rowHeight*len(t.rows)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	mark := func(kind int, x float64, y int) {
		draw(`<g transform="translate(%.1f %d)">%s</g>`, x, y, marks[kind%len(marks)])
	}
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="%s">`,
		chartWidth, bottom+48, ink)
	draw(`<title>The time of each query, on a log scale</title>`)
	left := 40
	for kind, name := range t.header[1:] {
		mark(kind, float64(left), 18)
		draw(`<text x="%d" y="22.5">%s</text>`, left+12, html.EscapeString(name))
		left += 48 + 7*len(name)
	}
	for exponent := low; exponent <= high; exponent++ {
		draw(`<path d="M%.1f %dV%d" stroke="%s" stroke-opacity=".35"/>`, x(exponent), plotTop, bottom, ink)
		draw(`<text x="%.1f" y="%d" text-anchor="middle">%s</text>`, x(exponent), bottom+18, tickLabel(exponent))
	}
	draw(`<text x="%d" y="%d" text-anchor="middle">Time to the last row, on a log scale. Further left is faster.</text>`, (plotLeft+plotRight)/2, bottom+40)
	for i, row := range t.rows {
		y, weight := plotTop+rowHeight*i+rowHeight/2, "normal"
		if i == len(t.rows)-1 {
			weight = "bold"
		}
		if i%2 == 0 {
			draw(`<rect y="%d" width="%d" height="%d" fill-opacity=".09"/>`, y-rowHeight/2, chartWidth, rowHeight)
		}
		draw(`<text x="%d" y="%d" text-anchor="end" font-weight="%s">%s</text>`, plotLeft-14, y+4, weight, html.EscapeString(t.labels[i]))
		for kind, v := range row {
			if v > 0 {
				mark(kind, x(math.Log10(v)), y)
			}
		}
	}
	draw(`</svg>`)
	return svg.Bytes()
}

// decades returns powers of ten that enclose the figures, and 1 to 10 ms.
func decades(rows [][]float64) (low, high float64) {
	low, high = 0, 1
	for _, row := range rows {
		for _, v := range row {
			if v > 0 {
				low, high = min(low, math.Floor(math.Log10(v))), max(high, math.Ceil(math.Log10(v)))
			}
		}
	}
	return low, high
}

func tickLabel(exponent float64) string {
	if exponent >= 3 {
		return fmt.Sprint(math.Pow10(int(exponent)-3), " s")
	}
	return fmt.Sprint(math.Pow10(int(exponent)), " ms")
}
