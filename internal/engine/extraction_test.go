package engine_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/enginetest"
)

// awkward has values that are equal but not the same, and sums that a careless grouping would spoil.
const awkward = `CREATE TABLE t AS SELECT date '2024-01-01' + i % 4 AS day, (ARRAY[1.0, 1.00, NULL, 2])[i % 7 + 1] AS loose, ARRAY[i % 2] AS list,
	i % 5 = 0 AS flag, nullif(i % 11, 3) AS member, (i % 13)::smallint AS small, 4000000000000000000 + i AS big,
	CASE WHEN i = 77 THEN 'NaN' ELSE round(i / 7.0, i % 3) END AS exact, (i % 9 - 4) / 4.0::float8 AS rough, (i % 6)::real AS single,
	(i % 5 - 2) * interval '1 mon -3 days 2 s' AS span, nullif(md5((i % 50)::text), md5('1')) AS word FROM generate_series(1, 3000) i`

const awkwardMeasures = `count(*), count(member), count(DISTINCT member), count(DISTINCT CASE WHEN flag THEN member END),
	count(DISTINCT member) FILTER (WHERE small > 9), sum(small), min(small), sum(big), max(big), sum(exact), min(exact), sum(rough), max(rough),
	avg(single), sum(span), min(word), max(word), min(day), bool_or(flag)`

func TestPushdownBuildsTheSameCube(t *testing.T) {
	db := enginetest.New(t, awkward)
	const definition = ") AS SELECT day, loose, list, " + awkwardMeasures + " FROM t GROUP BY 1, 2, 3"
	var first [][]string
	for options, said := range map[string]string{
		"extraction = raw":                   "reading t\n",
		"extraction = raw, readers = 3":      "reading t, over 3 connections",
		"extraction = pushdown":              "reading t, grouped by the database\n",
		"extraction = pushdown, readers = 4": "reading t, grouped by the database, over 4 connections",
	} {
		expectNotice(t, db, "CREATE OR REPLACE CUBE c WITH (version_query = 'SELECT 1', "+options+definition, said)
		db.Served("SELECT day, loose::text, list, "+awkwardMeasures+" FROM t GROUP BY 1, 2, 3", "SELECT "+awkwardMeasures+" FROM t WHERE day > '2024-01-02'")
		cuboids := db.Command(`SELECT dimensions::text, rows FROM cuboid.cuboids UNION ALL SELECT range, rows FROM cuboid.segments
			UNION ALL SELECT dimension, cardinality FROM cuboid.dimensions ORDER BY 1`)
		if first == nil {
			first = cuboids
		}
		if diff := cmp.Diff(first, cuboids); diff != "" {
			t.Errorf("%s gave other cuboids:\n%s", options, diff)
		}
	}
}

func TestReadersMissNoRow(t *testing.T) {
	db := enginetest.New(t, `CREATE TABLE t AS SELECT date '2024-01-01' + nullif(i % 4, 3) AS day, i FROM generate_series(1, 3000) i;
		UPDATE t SET i = -i WHERE i % 7 = 0; CREATE VIEW v AS TABLE t;
		CREATE TABLE twice AS SELECT k FROM generate_series(0, 2) k, generate_series(1, 2)`)
	for _, c := range []struct{ query, said string }{
		{"SELECT day, count(*), sum(i) FROM v GROUP BY day", "over 4 connections"}, // one for each segment
		{"SELECT day, count(*), sum(i) FROM t GROUP BY day", "over"},
		{"SELECT day, k, count(*), count(DISTINCT i) FROM t LEFT JOIN twice ON k = i % 5 GROUP BY day, k", "over"},
		{"SELECT day, count(*) FROM t WHERE i > 9999 GROUP BY day", ""},
		{"SELECT count(*), sum(i) FROM t", "reading t"},
	} {
		expectNotice(t, db, "CREATE OR REPLACE CUBE c WITH (readers = 7) AS "+c.query, c.said)
		db.Served(c.query)
		if strings.Contains(c.query, "twice") { // which repeats rows, so a query cannot leave it out
			db.Check("lookup_not_unique", "SELECT day, count(*) FROM t GROUP BY day")
			db.Exec("INSERT INTO t VALUES ('2024-01-09', 1)")
			db.Command("REFRESH CUBE c")
			if got := db.Command("SELECT min(rows) FROM cuboid.segments"); got[0][0] != "2" {
				t.Errorf("the new segment has %v rows", got)
			}
		}
		if strings.HasPrefix(c.query, "SELECT day, count(*), sum") {
			want := [][]string{{"750"}, {"750"}, {"750"}, {"750"}}
			if diff := cmp.Diff(want, db.Command("SELECT rows FROM cuboid.segments")); diff != "" {
				t.Errorf("%s has other segments:\n%s", c.query, diff)
			}
		}
	}
}

func TestPushdownAtTheLimits(t *testing.T) {
	db := enginetest.New(t, `CREATE TABLE empty (n int);
		CREATE TABLE cancels AS SELECT f, s FROM (VALUES (1e200::float8, interval '170000000 years'), (-1e200, '-170000000 years')) v (f, s);
		CREATE TABLE overflows AS SELECT 1 AS k, 1e308::float8 AS f FROM generate_series(1, 2)`)
	create := func(query string) string {
		return notices(t, db, "CREATE OR REPLACE CUBE c WITH (extraction = pushdown, version_query = 'SELECT 1') AS "+query)
	}
	create("SELECT count(*), sum(n) FROM empty")
	db.Served("SELECT count(*), sum(n) FROM empty")
	create("SELECT avg(f), sum(s) FROM cancels")
	db.Check("inexact", "SELECT avg(f) FROM cancels", "SELECT sum(s) FROM cancels")
	if said := create("SELECT k, count(*), sum(f) FROM overflows GROUP BY k"); !strings.Contains(said, "reading overflows\n") {
		t.Errorf("the build said %q, and did not read raw rows", said)
	}
	db.Served("SELECT k, count(*) FROM overflows GROUP BY k")
}

// connectAdmin also returns the id of the database's only cube.
func connectAdmin(t *testing.T, db *enginetest.DB) (*catalog.Admin, int64) {
	t.Helper()
	admin, err := catalog.Connect(t.Context(), db.Config.Upstream, db.Name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)
	definitions, err := admin.Definitions(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return admin, definitions[0].ID
}

func TestReadersShareOneSnapshot(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t AS SELECT 'before' AS state", "CREATE CUBE c WITH (max_staleness = '1 day') AS SELECT count(*) FROM t")
	ctx := t.Context()
	admin, cube := connectAdmin(t, db)
	var rows strings.Builder
	err := admin.InSnapshot(ctx, cube, &catalog.Family{}, func(s *catalog.Snapshot) error {
		db.Exec("UPDATE t SET state = 'after'")
		readers, err := s.Share(ctx, 2)
		for _, reader := range readers {
			err = errors.Join(err, reader.Copy(ctx, &rows, "TABLE t"))
			reader.Close()
		}
		return err
	})
	if err != nil || strings.Count(rows.String(), "before") != 2 {
		t.Errorf("the readers saw %q: %v", rows.String(), err)
	}
}

func TestOnlyAnIndexInTheSnapshotProvesAJoinNeedless(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t (k int); CREATE TABLE keyed (k int PRIMARY KEY); CREATE TABLE late AS SELECT 1 AS k FROM generate_series(1, 2)",
		"CREATE CUBE c WITH (max_staleness = '1 day') AS SELECT count(*) FROM t")
	ctx := t.Context()
	admin, cube := connectAdmin(t, db)
	var oids []uint32
	for _, name := range []string{"keyed", "late"} {
		table, err := admin.Table(ctx, []string{"public"}, name)
		if oids = append(oids, table.OID); err != nil {
			t.Fatal(err)
		}
	}
	family, err := admin.Family(ctx, oids)
	if err != nil {
		t.Fatal(err)
	}
	err = admin.InSnapshot(ctx, cube, family, func(s *catalog.Snapshot) error {
		expect := func(lookup string, want bool) {
			const count = "SELECT count(*) FROM t"
			if same, err := s.SamePlan(ctx, [2]string{count, count + " LEFT JOIN " + lookup + " USING (k)"}); same != want || err != nil {
				t.Errorf("for %s, got %v and %v", lookup, same, err)
			}
		}
		expect("keyed", true)
		expect("late", false)
		db.Exec("DELETE FROM late")
		db.Exec("CREATE UNIQUE INDEX ON late (k)")
		_, err := s.Count(ctx, "SELECT count(*) FROM pg_catalog.pg_language") // a new lock, at which the server learns of the index
		expect("late", false)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheWayToReadIsChosenByEstimate(t *testing.T) {
	db := enginetest.New(t, `CREATE UNLOGGED TABLE t (k int, n int);
		CREATE UNLOGGED TABLE a (CHECK (k = 0)) INHERITS (t); CREATE UNLOGGED TABLE b (CHECK (k = 1)) INHERITS (t);
		INSERT INTO a SELECT 0, generate_series(1, 500000); INSERT INTO b SELECT 1, n FROM a; ANALYZE a; ANALYZE b`)
	const create = "CREATE OR REPLACE CUBE c WITH (partition_by = k, max_staleness = '1 day') AS SELECT k, "
	connections := ", over 2 connections\n"
	if runtime.GOMAXPROCS(0) == 1 {
		connections = "\n"
	}
	expectNotice(t, db, create+"count(DISTINCT n % 100) FROM t GROUP BY k", "reading t, grouped by the database"+connections)
	db.Served("SELECT k, count(DISTINCT n % 100) FROM t WHERE k = 1 GROUP BY k")
}
