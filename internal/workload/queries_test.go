package workload

import (
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cuboid-db/cuboid/testdata/workloads"
)

const twoQueries = "-- About this file.\n\n-- name: one\n-- a tool's header\nSELECT 1;\n\n-- name: two \n-- vary: 2 => 3 | 4\nSELECT 2\nFROM t;"

func TestQueries(t *testing.T) {
	want := []Query{
		{Name: "one", SQL: "-- a tool's header\nSELECT 1;"},
		{Name: "two", SQL: "SELECT 2\nFROM t;", Swaps: []Swap{{"2", []string{"3", "4"}}}},
	}
	for name, text := range map[string]string{
		"plain": twoQueries,
		"CRLF":  strings.ReplaceAll(twoQueries, "\n", "\r\n"),
		"BOM":   byteOrderMark + twoQueries,
	} {
		got, err := Queries(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestMalformedQueryFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "no queries",
		"\nSELECT 1;":         "line 2",
		"-- name:\nSELECT 1;": "empty",
		"-- name: a\nSELECT 1;\n-- name: a\nSELECT 2;":  `line 3: the name "a" is used twice`,
		"-- name: a\n-- nothing\n-- name: b\nSELECT 2;": `"a" has no SQL`,
		"-- name: a\n-- vary: 1\nSELECT 1;":             "line 2: want",
		"-- name: a\n-- vary: 2 => 3\nSELECT 1;":        `no "2" to vary`,
	} {
		if _, err := Queries(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a mention of %q", text, err, want)
		}
	}
}

func TestEmbeddedQueryFilesAreWellFormed(t *testing.T) {
	files, err := fs.Glob(workloads.FS, "*/*.sql")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	for _, file := range files {
		if base := path.Base(file); base != "data.sql" && !strings.HasSuffix(base, "cube.sql") {
			if _, err := ReadQueries(workloads.FS, file); err != nil {
				t.Error(err)
			}
		}
	}
}

func FuzzQueries(f *testing.F) {
	f.Add(twoQueries)
	f.Add(byteOrderMark + "-- name: a\r\nSELECT 1\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		queries, _ := Queries(text)
		for _, q := range queries {
			if q.Name == "" || q.SQL == "" || !strings.Contains(normalize(text), q.SQL) {
				t.Errorf("%q gave %q", text, q)
			}
		}
	})
}
