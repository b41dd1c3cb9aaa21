package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTrials(t *testing.T) {
	const dashboard = 12 + 1 // with its mean
	for name, c := range map[string]struct {
		args     string
		rows     int
		mentions string
	}{
		"build and interfaces": {"events build interfaces --rows=5000", 1 + dashboard, "| After a restart | Hybrid |"},
		"held out":             {"events queries --rows=5000 --seed=2 --cube=heldout_cube.sql --queries=heldout.sql", 2 * dashboard, "| DuckDB / First-seen |"},
		"offers":               {"offers report export extraction --rows=1000", 6 + 1 + 2, "| DuckDB / this |"},
		"wide":                 {"wide build triples --rows=2000 --triples=11", 2, "Its estimate: "},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := measure(t, strings.Fields(c.args)...)
			if err != nil || completeRows(report) != c.rows || !strings.Contains(report, c.mentions) {
				t.Errorf("got %d complete rows, and %v:\n%s", completeRows(report), err, report)
			}
		})
	}
}

// ClickHouse takes part if $CHDB_LIBRARY is set, and pg_roaringbitmap if it is installed.
func TestDashboardAgainstPeers(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	report, err := measure(t, events, "queries", "load", "--rows=20000", "--clients=3", "--duration=300ms", "--chart", chart)
	if err != nil {
		t.Fatalf("%v:\n%s", err, report)
	}
	queries, load, _ := strings.Cut(report, "### Many clients")
	if completeRows(queries) < 2*13 || !strings.Contains(load, "3 clients each run 11 queries") || !strings.Contains(load, "**all**") {
		t.Errorf("figures are missing:\n%s", report)
	}
	for _, peer := range []string{"ClickHouse", "pg_roaringbitmap"} {
		if strings.Contains(report, "| "+peer+" narrow |") == strings.Contains(report, peer+" is left out") {
			t.Errorf("%s has neither figures nor a note:\n%s", peer, report)
		}
	}

	svg, err := os.ReadFile(chart)
	var drawn struct {
		Texts []string   `xml:"text"`
		Marks []struct{} `xml:"g"`
	}
	if err == nil {
		err = xml.Unmarshal(svg, &drawn)
	}
	if err != nil || len(drawn.Marks) < 4*13 || !strings.Contains(strings.Join(drawn.Texts, ","), "wide_result,geometric mean") {
		t.Errorf("got %v:\n%s", err, svg)
	}
}

func TestSmall(t *testing.T) {
	report, err := bench(t, "small", "--sizes=10", "--budget=0")
	if err != nil || completeRows(report) != 12 || !strings.Contains(report, "**worst**") {
		t.Errorf("got %v:\n%s", err, report)
	}
}

func TestFailuresAreNamedAndGetNoTime(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"data.sql": "CREATE TABLE t AS SELECT n % 3 AS a, n AS b FROM generate_series(1, 9) n",
		"cube.sql": "CREATE CUBE c AS SELECT a, count(DISTINCT b) FROM t GROUP BY a",
		"dashboard.sql": `-- name: good
SELECT a, count(DISTINCT b) FROM t GROUP BY a;
-- name: unserved
SELECT b, count(*) FROM t GROUP BY b;
-- name: differs
SELECT a, count(DISTINCT b), version() FROM t GROUP BY a;
-- name: unchecked
SELECT count(DISTINCT b), version() FROM t;`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	report, err := measure(t, dir, "queries", "--check=good,unserved,differs")
	if err == nil || !strings.HasSuffix(err.Error(), ": unserved, differs") {
		t.Errorf("got %v", err)
	}
	for _, want := range []string{`unserved, Cuboid: the route was "upstream"`, "differs, DuckDB: it has the row", "| unserved | - |\n", "| unchecked | - | "} {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in:\n%s", want, report)
		}
	}
}

func TestBadArgumentsAreRefusedBeforeAnyWork(t *testing.T) {
	for args, want := range map[string]string{
		"event queries":                  "must be a folder",
		"events query":                   `no trial "query"`,
		"wide queries":                   "--queries",
		"events queries --peers=oracle":  `not "oracle"`,
		"events queries --check=nothing": `no query "nothing"`,
		"events load --clients=0":        "must be positive",
		"events build --database=shop":   "postgres:// URL",
		"events build --cube=users.sql":  "no CREATE CUBE",
	} {
		if _, err := measure(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %q", args, err, want)
		}
	}
}

func TestDefinitionTakesAnOption(t *testing.T) {
	for text, want := range map[string]string{
		"CREATE CUBE c AS\nSELECT 1":                         "CUBE c WITH (a = b) AS SELECT 1",
		"CREATE CUBE c WITH (order_by = (x, y)) AS SELECT 1": "CUBE c WITH (a = b, order_by = (x, y)) AS SELECT 1",
	} {
		d, err := parseDefinition(text)
		if got := d.with("a = b").String(); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
