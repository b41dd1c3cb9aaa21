package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

// isRendered runs a query, and reports whether Postgres was spared its finishing statement.
func isRendered(t *testing.T, p *enginetest.Pair, sql string) bool {
	t.Helper()
	if err := p.Proxied.Exec(t.Context(), sql).Close(); err != nil {
		t.Fatal(err)
	}
	last := p.Direct.ExecParams(t.Context(), fmt.Sprint("SELECT query FROM pg_stat_activity WHERE pid = ", p.Proxied.PID()), nil, nil, nil, nil).Read()
	if last.Err != nil {
		t.Fatal(last.Err)
	}
	return strings.HasPrefix(string(last.Rows[0][0]), `SELECT "#n", `) || !strings.Contains(string(last.Rows[0][0]), `"#`)
}

func expectRendered(t *testing.T, db *enginetest.DB, want bool, queries ...string) {
	t.Helper()
	for _, sql := range queries {
		if db.Served(sql); isRendered(t, db.Pair, sql) != want {
			t.Errorf("%s\nrendered in the proxy: %t, want %t", sql, !want, want)
		}
	}
}

func TestRenderedRows(t *testing.T) {
	db := newShop(t)
	expectRendered(t, db, true, byRegion,
		"SELECT count(*), avg(items) FROM sales",
		"SELECT count(*), sum(amount), avg(amount) FROM sales WHERE day > '2030-01-01'",
		"SELECT day, count(*) FROM sales WHERE day > '2030-01-01' GROUP BY 1",
		"SELECT DISTINCT region, size FROM sales",
		"SELECT 'x', NULL, 1.50, upper(region), min(amount), max(amount) FROM sales GROUP BY region",
		"SELECT date_trunc('week', day), to_char(date_trunc('week', day), 'IW'), count(*) FROM sales GROUP BY 1 ORDER BY 1 DESC NULLS LAST",
		"SELECT day, region, sum(amount) AS total FROM sales GROUP BY 1, 2 ORDER BY total DESC, day NULLS FIRST, 2 DESC LIMIT 7 OFFSET 3",
		"SELECT day, region FROM sales GROUP BY 1, 2 ORDER BY avg(amount) NULLS FIRST, count(*) DESC, day, length(region), region LIMIT 2",
		"SELECT size AS region, count(*) FROM sales GROUP BY size, sales.region ORDER BY sales.region, region",
		"SELECT region FROM sales GROUP BY 1 ORDER BY 1 LIMIT 0",
		"SELECT region FROM sales GROUP BY 1 ORDER BY 1 LIMIT ALL OFFSET 4",
		"SELECT region, size, count(*) FROM sales GROUP BY ROLLUP (region, size)",
		"SELECT region, size, count(*) FROM sales GROUP BY GROUPING SETS (size, region, size, ())",
		`SELECT CASE WHEN grouping(region) = 1 THEN 'all' ELSE coalesce(region, 'none') END, size % 2, count(DISTINCT buyer) FROM sales
		GROUP BY CUBE (region, size % 2) ORDER BY grouping(size % 2, region), 1, 2`)
	expectRendered(t, db, false,
		"SELECT region, count(*) FROM sales GROUP BY 1 HAVING count(*) > 3",
		"SELECT region, count(*) + 1 FROM sales GROUP BY 1",
		"SELECT region || size, count(*) FROM sales GROUP BY region, size",
		"SELECT region, rank() OVER (ORDER BY region) FROM sales GROUP BY 1",
		"SELECT 6 / size, count(*) FROM sales WHERE size > 0 GROUP BY size") // which fails on a value that the filter excludes
	db.Check("", "SELECT 6 / size, count(*) FROM sales WHERE size = 0 GROUP BY size", "SELECT 1 / 0, count(*) FROM sales WHERE size > 9 GROUP BY size",
		"SELECT region FROM sales GROUP BY 1 LIMIT -1")

	const dated = "SELECT day, day::timestamptz, day - timestamp '2024-01-01', size::float8 / 3, count(*) FROM sales GROUP BY day, size"
	for _, setting := range []string{"DateStyle = German", "TimeZone = 'Asia/Tokyo'", "IntervalStyle = iso_8601", "extra_float_digits = 0"} {
		db.Check("", dated)
		db.Both("SET " + setting)
	}
	db.Check("", dated)
}

func TestRenderedLabelsOfEqualValues(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t (n numeric, k int); INSERT INTO t VALUES (1.0, 1), (1.00, 2), (2, 1)", "CREATE CUBE c AS SELECT n, k, count(*) FROM t GROUP BY 1, 2")
	db.Served("SELECT n, count(*) FROM t WHERE k = 1 GROUP BY 1", "SELECT n, count(*) FROM t WHERE k = 2 GROUP BY 1")
}

func TestALargeResultIsRenderedAtOnce(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t AS SELECT i % 50 AS a, 'b' || i % 61 AS b, i AS u FROM generate_series(1, 40000) i",
		"CREATE CUBE c AS SELECT a, b, count(DISTINCT u), sum(u) FROM t GROUP BY 1, 2")
	const large = "SELECT a, b, count(DISTINCT u), sum(u) FROM t GROUP BY CUBE (1, 2)"
	db.Command(large)
	expectRendered(t, db, true, large, large+" ORDER BY 4 DESC, 1, 2 LIMIT 100 OFFSET 30")
}

func TestRenderedNumerics(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	digits := func(most int) string {
		alphabet := []string{"0123456789", "09", "9", "0001", "45"}[r.IntN(5)]
		out := make([]byte, r.IntN(most+1))
		for i := range out {
			out[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(out)
	}
	rows := []string{"(0, 'NaN', 0, 0)", "(-1, NULL, NULL, NULL)", "(-2, 1e-300, -9223372036854775808, -2147483648)", "(-2, 0, -9223372036854775808, 1)"}
	for group := 1; group <= 1500; group++ {
		whole, fraction := r.IntN(24), r.IntN(4)*r.IntN(9)
		for range 1 + r.IntN(2)*r.IntN(12) {
			sign := []string{"", "", "-"}[r.IntN(3)]
			rows = append(rows, fmt.Sprintf("(%d, %s0%s.%s, %[2]s0%[5]s, %[2]s0%[6]s)", group, sign, digits(whole), digits(fraction), digits(18), digits(9)))
		}
	}
	setup := "CREATE TABLE t (g int, n numeric, big bigint, i int); INSERT INTO t VALUES " + strings.Join(rows, ", ") +
		"; INSERT INTO t SELECT -3, k % 7 / 3.0, k, k FROM generate_series(1, 10007) k"
	if enginetest.Postgres.Major >= 14 {
		setup += "; INSERT INTO t VALUES (-4, 'Infinity'), (-5, '-Infinity')"
	}
	const query = "SELECT g, sum(n), avg(n), sum(big), avg(big), min(big), sum(i), avg(i), max(i) FROM t GROUP BY 1"
	db := enginetest.New(t, setup, "CREATE CUBE c AS "+query)
	expectRendered(t, db, true, query+" ORDER BY 3, 1", query+" ORDER BY 2 DESC, 1", query+" ORDER BY 7 DESC NULLS LAST, 1")
}

// A portal outlives its rows in a transaction block, whoever wrote them.
func TestThePortalOfAWholeBatch(t *testing.T) {
	db := newShop(t)
	for _, sql := range []string{byRegion, "SELECT count(*) + 1 FROM sales", "SELECT 1 / (count(*) - 600) FROM sales"} {
		for _, begin := range []string{"SELECT", "BEGIN"} {
			for _, portal := range []string{"", "", "", "p"} {
				db.Both(begin)
				db.Script("", &pgproto3.Parse{Query: sql}, &pgproto3.Bind{DestinationPortal: portal}, &pgproto3.Execute{Portal: portal}, &pgproto3.Sync{},
					&pgproto3.Describe{ObjectType: 'P', Name: portal}, &pgproto3.Execute{Portal: portal}, &pgproto3.Sync{},
					&pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
				db.Both("ROLLBACK")
			}
		}
	}
	for _, formats := range [][]int16{{0, 1, 0}, {1, 0, 1}, {0, 1}, {2}} {
		for range 3 {
			db.Script("", &pgproto3.Parse{Query: byRegion}, &pgproto3.Bind{ResultFormatCodes: formats}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
		}
	}
}

func TestRenderedListsOfIDs(t *testing.T) {
	db := enginetest.New(t, `CREATE TABLE t AS SELECT date '2024-01-01' + nullif(i % 13, 0) AS day, nullif(i * 7919 % 3001 - 50, 7) AS u, nullif(repeat('é', i % 1500), 'é') AS name
		FROM generate_series(1, 9000) i`, "CREATE CUBE c AS SELECT day, count(DISTINCT u), count(DISTINCT name) FROM t GROUP BY 1")
	expectRendered(t, db, true, "SELECT DISTINCT u FROM t", "SELECT DISTINCT name, 'x' FROM t",
		"SELECT u, min(day), to_char(max(day), 'Dy'), count(DISTINCT day) FROM t GROUP BY u",
		"SELECT u, min(day) FROM t GROUP BY u ORDER BY max(day) DESC, u NULLS FIRST LIMIT 1500")
	expectRendered(t, db, false, "SELECT u, max(day) - min(day) FROM t GROUP BY u", "SELECT DISTINCT name FROM t ORDER BY 1")
}

// Postgres has ended its part before the proxy writes the rows. The session is idle only once the client has them.
func TestASlowReaderIsNotIdle(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t AS SELECT i % 50 AS a, i % 51 AS b FROM generate_series(1, 2550) i",
		"CREATE CUBE c AS SELECT a, b, count(*) FROM t GROUP BY 1, 2")
	db.NeedsTriggers()
	const wide = "SELECT a, b, repeat('x', 10000) FROM t GROUP BY 1, 2"
	enginetest.Eventually(t, "a session that outlasts its rows", func() bool { // on a busy machine, one may be idle in earnest
		p := db.Connect(t, "")
		gone := fmt.Sprint("SELECT WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = ", p.Proxied.PID())
		reply := p.Proxied.Exec(t.Context(), "BEGIN; SET idle_in_transaction_session_timeout = 200; "+wide)
		db.Await(gone + " AND (state <> 'idle in transaction' OR now() - state_change < '400 ms'))")
		alive := p.Direct.ExecParams(t.Context(), gone+")", nil, nil, nil, nil).Read().CommandTag.RowsAffected() == 0
		err := reply.Close()
		db.Await(gone + ")")
		must(t, p.Direct.Close(t.Context()))
		return alive && err == nil
	})
}

// The scan runs while Postgres ends the transaction, when it can no longer be asked to compare values.
func TestRenderedExtremesOfSeveralFiles(t *testing.T) {
	const query = "SELECT k, min(n), max(price), min(size), count(DISTINCT price) FROM t GROUP BY 1"
	db := enginetest.New(t, `CREATE DOMAIN price AS numeric; CREATE DOMAIN size AS int;
		CREATE TABLE t AS SELECT date '2024-01-01' + i % 9 AS d, i % 2 AS k, i / 4.0 AS n, i::price AS price, i::size AS size FROM generate_series(1, 90) i`,
		"CREATE CUBE c AS "+strings.Replace(query, "k,", "k, d,", 1)+", 2")
	db.Exec("INSERT INTO t VALUES ('2024-01-02', 1, 0.1, 91, 0)")
	db.Check(hybrid, query)
	db.Command("REFRESH CUBE c")
	expectRendered(t, db, true, query)
}
