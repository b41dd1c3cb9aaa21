package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func bench(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// completeRows counts the rows of a report's tables in which no figure is missing.
func completeRows(report string) int {
	return len(regexp.MustCompile(`(?m)^\| [^|]+ \|( -?[\d.]+ \|)+$`).FindAllString(report, -1))
}

func TestEventsDashboard(t *testing.T) {
	report, err := bench(t, "queries", "--rows=20000", "--budget=10ms")
	if err != nil || completeRows(report) != 13 {
		t.Errorf("want 12 queries and their mean; got %v:\n%s", err, report)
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
SELECT a, count(DISTINCT b), version() FROM t GROUP BY a;`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	report, err := bench(t, "queries", "--workload", dir, "--budget=0")
	if err == nil || !strings.HasSuffix(err.Error(), ": unserved, differs") || completeRows(report) != 2 ||
		!strings.Contains(report, "unserved: Cuboid did not serve it") || !strings.Contains(report, "differs: DuckDB's answer differs") {
		t.Errorf("got %v:\n%s", err, report)
	}
}
