package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// missing stands for a figure that could not be measured. Like any NaN, it carries over into ratios.
var missing = math.NaN()

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// median takes the lower of two middle values, so that of two runs the cold one does not count.
func median(values []float64) float64 { return quantile(values, 0.5) }

// quantile returns the least value that this share of the values do not exceed. It is missing if any of them is.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	if len(sorted) == 0 || math.IsNaN(sorted[0]) {
		return missing
	}
	return sorted[int(math.Ceil(share*float64(len(sorted))))-1]
}

// geometricMean is missing if any value is, since means of different queries cannot be compared.
func geometricMean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// figure prints three significant digits, or all those before the point.
func figure(v float64) string {
	if math.IsNaN(v) {
		return "-"
	}
	decimals := 0
	for limit := 100.0; math.Abs(v) < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// A table is a Markdown table of figures, each row with a label.
type table struct {
	header []string
	labels []string
	rows   [][]float64
}

func (t *table) add(label string, values ...float64) {
	t.labels, t.rows = append(t.labels, label), append(t.rows, values)
}

// withGeometricMeans sums up each column of figures in a last row.
func (t *table) withGeometricMeans() *table {
	means := make([]float64, len(t.header)-1)
	for i := range means {
		var column []float64
		for _, row := range t.rows {
			column = append(column, row[i])
		}
		means[i] = geometricMean(column)
	}
	t.add("**geometric mean**", means...)
	return t
}

func (t *table) print(out io.Writer) {
	fmt.Fprintf(out, "\n| %s |\n|---|%s\n", strings.Join(t.header, " | "), strings.Repeat("--:|", len(t.header)-1))
	for i, row := range t.rows {
		cells := []string{t.labels[i]}
		for _, v := range row {
			cells = append(cells, figure(v))
		}
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
	}
}
