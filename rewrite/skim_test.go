package rewrite

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
)

func TestSkim(t *testing.T) {
	for sql, want := range map[string][]Kind{
		"":                               nil,
		" ; -- select count(*)":          nil,
		"SELECT 'count(*)', count":       {Other},
		`select "count" (1); (select 1)`: {Aggregate, Other},
		"SELECT a FROM t GROUP/**/BY a":  {Aggregate},
		"(SELECT a) UNION (SELECT b); SELECT a UNION ALL SELECT b; SELECT a EXCEPT SELECT b": {Aggregate, Other, Aggregate},
		"EXPLAIN CREATE CUBE c AS x; EXPLAIN CREATE TABLE t AS SELECT 1; EXPORT CUBE c":      {Own, Other, Own},
		"UPDATE t SET a = max(1)":        {Other},
		"BEGIN; SET a = 1; FETCH c; END": {Control, Setting, Fetch, Control},
		"create or replace cube c as x":  {Own},
		`SHOW "cuboid.last_query"`:       {Own},
		"EXPLAIN SELECT cube(1)":         {Other},
		"DISCARD ALL; DEALLOCATE a":      {Discard, Setting},
		"PREPARE transaction AS SELECT":  {Prepare},
		"PREPARE TRANSACTION 'x'":        {Control},
	} {
		var got []Kind
		for p := range Skim(sql) {
			got = append(got, p.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", sql, got, want)
		}
	}
}

func TestSkimDoesNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		for p := range Skim("SELECT abalance FROM pgbench_accounts WHERE aid = 42;") {
			if p.Kind != Other {
				t.Error(p)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestWrittenOutSubqueriesAreBounded(t *testing.T) {
	sql := "SELECT day AS x FROM sales"
	for range 40 {
		sql = "SELECT x + x AS x FROM (" + sql + ") s"
	}
	if _, refusal := planFor(newSalesCube(t), "SELECT DISTINCT x FROM ("+sql+") s"); refusal == nil || refusal.Reason != TooLarge {
		t.Errorf("got %v", refusal)
	}
}

var seeds = []string{
	"SELECT 1; SELECT ';' /* ; /* ; */ */ ; -- ;\nSELECT $a$;$a$, $1, a$b$",
	`SELECT E'\';', 'a''b', "x;""y", U&'\0041;', b'1', e'a'` + "\n" + `'\';'; SELECT 1.e5, 1 .2`,
	"SELECT CASE WHEN a BETWEEN 1 AND 2 THEN ARRAY[[1]] END AS end FROM a JOIN b ON a.or UNION SELECT - - 1::int",
	salesCube, "DROP CUBE IF EXISTS \"a\"\"b\"", "CREATE CUBE c WITH (partition_by = 'x') AS SELECT", "EXPLAIN CUBE (SELECT 1)",
	`EXPORT CUBE c TO s."t" FROM 1 TO '2' WITH (marker = -1) FOLLOW`, "RESTORE CUBE c VERSION 2", `ALTER CUBE c SET (order_by = (a, "b"))`,
	"SELECT region, day + 1, count(DISTINCT buyer), sum(CASE WHEN region = 'a' THEN amount ELSE 0 END) FROM sales s GROUP BY CUBE (1, 2) ORDER BY 1",
	"WITH a (x) AS (SELECT * FROM sales RIGHT JOIN products USING (id)) SELECT DISTINCT x FROM a WHERE x IN (SELECT min(x) FROM a)",
}

func addSeeds(f *testing.F) {
	f.Helper()
	for _, seed := range seeds {
		f.Add(seed)
	}
}

func depthOf(m proto.Message) int {
	deepest := 0
	eachChild(m, func(child proto.Message) { deepest = max(deepest, depthOf(child)) })
	if is[*pg.Node](m) {
		deepest++
	}
	return deepest
}

// FuzzSkim holds the lexer to Postgres's own parser: the same statements, and no tree deeper than estimated.
func FuzzSkim(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, sql string) {
		pieces := slices.Collect(Skim(sql))
		for _, p := range pieces {
			if !slices.Equal(slices.Collect(p.Sources()), slices.Collect(Sources(p.SQL))) {
				t.Fatalf("skimming %q hides some of its sources", p.SQL)
			}
		}
		tree, refusal := parse(sql)
		lower := strings.ToLower(sql)
		if refusal != nil || strings.Contains(sql, "\x00") || strings.Contains(lower, "rule") || strings.Contains(lower, "atomic") {
			return // those two hold semicolons of their own, and Validate turns them away
		}
		if len(pieces) != len(tree.GetStmts()) {
			t.Fatalf("%d pieces for %d statements", len(pieces), len(tree.GetStmts()))
		}
		for i, p := range pieces {
			if alone, refusal := parseOne(p.SQL); refusal != nil || digestOf(alone, nil) != digestOf(tree.GetStmts()[i].GetStmt(), nil) {
				t.Fatalf("piece %q is not statement %d", p.SQL, i)
			}
		}
		if depth, estimate := depthOf(tree), estimateDepth(sql); depth > 3*estimate {
			t.Fatalf("depth %d, estimated %d", depth, estimate)
		}
	})
}

func FuzzParseCommand(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, sql string) {
		c, err := ParseCommand(sql)
		if e, ok := errors.AsType[*Error](err); ok && (e.Offset < 0 || e.Offset > len(sql) || e.Code == "") {
			t.Fatalf("error %+v", e)
		}
		if err == nil && (c.ChangesCubes() && c.Name == "" || !strings.HasPrefix(sql[c.Body.Offset:], c.Body.SQL)) {
			t.Fatalf("command %+v", c)
		}
	})
}

func FuzzPlan(f *testing.F) {
	addSeeds(f)
	cube := newSalesCube(f)
	f.Fuzz(func(t *testing.T, sql string) {
		if !utf8.ValidString(sql) {
			return
		}
		if plan, refusal := planFor(cube, sql); (plan == nil) == (refusal == nil) || plan != nil && plan.Finish.SQL == "" {
			t.Fatalf("plan %v, refusal %v", plan, refusal)
		}
	})
}

func TestSources(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT a, b FROM s.T x, "U" JOIN ONLY v ON f(c, d) = ARRAY[e, f], w WHERE g ORDER BY h, i`: "t U v w",
		"SELECT (SELECT a, b FROM t), c FROM ((u JOIN v USING (d, e))), (SELECT f, g FROM w) x, y":  "t u v w y",
		"INSERT INTO t (a, b) VALUES (c, d), (e, f)":                                                "",
		"INSERT INTO t SELECT a, b FROM u ON CONFLICT (a) DO UPDATE SET a = 1, b = 2":               "u",
		"SELECT a FROM t UNION ALL SELECT b, c FROM u GROUP BY d, e":                                "t u",
		"COPY (TABLE t) TO STDOUT": "t",
		"SELECT ))) FROM s.":       "",
	} {
		if got := strings.Join(slices.Collect(Sources(sql)), " "); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

// BenchmarkPassing does what every statement that passes through costs.
func BenchmarkPassing(b *testing.B) {
	for name, sql := range map[string]string{
		"short": "SELECT abalance FROM pgbench_accounts WHERE aid = 424242;",
		"orm":   "SELECT " + strings.Repeat(`users.created_at AS users_created_at, lower("users"."email"), `, 15) + "users.id FROM users JOIN teams ON teams.id = users.team_id WHERE users.id = $1 LIMIT 1",
	} {
		b.Run(name, func(b *testing.B) {
			var found string
			for b.Loop() {
				for p := range Skim(sql) {
					if p.MayQuery() {
						for name := range p.Sources() {
							found = name
						}
					}
				}
			}
			if found == "" {
				b.Fatal("no source was found")
			}
		})
	}
}
