package workload

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cuboid-db/cuboid/testdata/workloads"
)

func TestVariants(t *testing.T) {
	for text, want := range map[string][]string{
		"f('2024-03-01', '2024-13-01')":                 {"f('2024-03-02', '2024-13-01')", "f('2024-02-29', '2024-13-01')", "f('2024-03-03', '2024-13-01')"},
		"-- vary: ) => '1990-01-01 12:00')\nf()":        {"f('1990-01-02 12:00')", "f('1989-12-31 12:00')", "f('1990-01-03 12:00')"},
		"-- vary: 1 => 2 | 3\n-- vary: x => a||b|c\n1x": nil, // the third is the first again
		"-- vary: 1 => 2 | 3 | 4\nf(1, 1)":              {"f(2, 2)", "f(3, 3)", "f(4, 4)"},
		"f(1)":                                          nil,
	} {
		queries, err := Queries("-- name: q\n" + text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := queries[0].Variants(3)
		if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (want != nil) {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestEventsQueriesVary(t *testing.T) {
	for _, file := range []string{"dashboard.sql", "users.sql", "heldout.sql"} {
		queries, err := ReadQueries(workloads.FS, "events/"+file)
		if err != nil {
			t.Fatal(err)
		}
		for _, q := range queries {
			if _, err := q.Variants(30); err != nil {
				t.Errorf("%s: %v", q.Name, err)
			}
		}
	}
}
