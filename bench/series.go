package main

import (
	"math"
	"slices"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// A series holds one figure for each of some queries.
type series struct {
	name    string
	figures map[string]float64 // by the query's name
}

func seriesOf(name string, queries []workload.Query, figure func(workload.Query) float64) series {
	s := series{name, map[string]float64{}}
	for _, q := range queries {
		if v := figure(q); !math.IsNaN(v) {
			s.figures[q.Name] = v
		}
	}
	return s
}

func (s series) of(name string) float64 {
	if v, ok := s.figures[name]; ok {
		return v
	}
	return missing
}

func (s series) has(q workload.Query) bool { return !math.IsNaN(s.of(q.Name)) }

func (s series) over(divisor series) series {
	ratios := series{s.name + " / " + divisor.name, map[string]float64{}}
	for name, v := range s.figures {
		ratios.figures[name] = v / divisor.of(name)
	}
	return ratios
}

// withRatios returns the rivals, then Cuboid, then each rival's ratio to Cuboid.
func withRatios(rivals []series, cuboid series) []series {
	all := append(slices.Clone(rivals), cuboid)
	for _, rival := range rivals {
		all = append(all, rival.over(cuboid))
	}
	return all
}

// least takes each query's lowest figure.
func least(name string, all []series) series {
	lowest := series{name, map[string]float64{}}
	for _, s := range all {
		for query, v := range s.figures {
			if old, ok := lowest.figures[query]; !ok || v < old {
				lowest.figures[query] = v
			}
		}
	}
	return lowest
}

// present leaves out the series that have no figure for any of the queries.
func present(queries []workload.Query, all []series) []series {
	return slices.DeleteFunc(slices.Clone(all), func(s series) bool { return !slices.ContainsFunc(queries, s.has) })
}

// tabulate makes a row of each query, and a column of each series that is present.
func tabulate(title string, queries []workload.Query, all ...series) *table {
	all = present(queries, all)
	t := &table{header: []string{title}}
	for _, s := range all {
		t.header = append(t.header, s.name)
	}
	for _, q := range queries {
		var row []float64
		for _, s := range all {
			row = append(row, s.of(q.Name))
		}
		t.add(q.Name, row...)
	}
	return t
}
