package main

import (
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	figures := table{header: []string{"query", "a", "b", "c"}}
	figures.add("first", median([]float64{9, 1, 2}), 0.25, missing)
	figures.add("second", median([]float64{1800, 9999, 1, 3500}), missing, median([]float64{1, missing, 2}))
	var got strings.Builder
	figures.withGeometricMeans().print(&got)
	const want = `
| query | a | b | c |
|---|--:|--:|--:|
| first | 2.00 | 0.250 | - |
| second | 1800 | - | - |
| **geometric mean** | 60.0 | - | - |
`
	if got.String() != want {
		t.Errorf("got%s\nwant%s", &got, want)
	}
}
