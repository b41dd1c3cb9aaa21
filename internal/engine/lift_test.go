package engine_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

func TestQueriesOfOneShapeShareTheirStatements(t *testing.T) {
	db := newShop(t)
	query := func(n int) string {
		return fmt.Sprintf(`SELECT region, count(DISTINCT buyer) + 0 FROM sales
			WHERE day BETWEEN date '2024-04-%d' AND to_date('2024-05-%d', 'YYYY-MM-DD') AND size <> %d AND region IN ('north', 'it''s %[1]d') GROUP BY 1`, 20+n, 10+n, 20+n)
	}
	const count = "SELECT count(*) FROM pg_prepared_statements"
	db.Served(query(0), query(1))
	before := db.Command(count)[0][0]
	for n := 2; n < 6; n++ {
		db.Served(query(n))
	}
	if after := db.Command(count)[0][0]; after != before {
		t.Errorf("%s statements are prepared, and %s were", after, before)
	}
}

func TestLiftedLiteralsMeanTheSame(t *testing.T) {
	db := enginetest.New(t, `CREATE TYPE mood AS ENUM ('low', 'high');
		CREATE TABLE t AS SELECT date '2024-01-01' + i % 9 AS d, (ARRAY['ab', 'ab ', 'b'])[i % 3 + 1]::char(4) AS c, (ARRAY['ab', 'ab ', 'b'])[i % 3 + 1]::varchar(4) AS v,
			(i % 5 / 10.0)::real AS r, i % 4 * interval '1 day' AS span, (enum_range(NULL::mood))[i % 2 + 1] AS m, (i % 7)::smallint AS s FROM generate_series(1, 200) i`,
		"CREATE CUBE c AS SELECT d, c, v, r, span, m, s, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6, 7")
	for _, filter := range []string{
		"c = 'ab '", "v = 'ab '", "c IN ('ab ', 'b')", "v IN ('ab ', 'b')", "v LIKE'a%'AND true", "v = 'abc'::varchar(2)", "r = '0.1'", "r = 0.1", "r IN ('0.1', '0.2')",
		"span = '2'::interval day", "span = interval '2' day", "m = 'high'", "s = 40000", "s < 99999999999", "s IN (5, 6, 6.5)", "s = '5'", "d > '2024-01-03 12:00'",
		"d > timestamp '2024-01-03 12:00'", "d >= CAST('2024-01-03 12:00' AS timestamp(0))", "d = ANY ('{2024-01-03,2024-01-05}')", "d BETWEEN SYMMETRIC '2024-01-05' AND '2024-01-02'",
	} {
		db.Served("SELECT d, count(*) FROM t WHERE " + filter + " GROUP BY 1")
	}
	db.Check("", "SELECT d, count(*) FROM t WHERE d > '2024-13-03 12:00' GROUP BY 1", "SELECT d, count(*) FROM t WHERE s = '40000' GROUP BY 1",
		"WITH unused AS (SELECT FROM t WHERE d = 'never') SELECT count(*) FROM t",
		"SELECT count(*) FROM t WHERE d > timestamp '2024-01-03' with time zone")
	db.Served("SELECT count(*) FROM t WHERE d > '2024-01-03'::timestamp(7)") // whose warning has a position

	for _, declared := range [][]uint32{nil, nil, nil, {pgtype.Int4OID}} {
		db.Script("", &pgproto3.Parse{Query: "SELECT count(*) FROM t WHERE s = 5", ParameterOIDs: declared}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{})
	}

	// The literal is read in the zone of its Parse.
	db.Both("SET TimeZone = 'Asia/Tokyo'")
	const zoned = "SELECT count(*) FROM t WHERE d::timestamp AT TIME ZONE 'UTC' >= '2024-01-03 05:00'"
	run := []pgproto3.FrontendMessage{&pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{}, &pgproto3.Sync{}}
	db.Script(cube, append([]pgproto3.FrontendMessage{&pgproto3.Parse{Name: "s", Query: zoned}}, run...)...)
	db.Both("SET TimeZone = 'America/Lima'")
	db.Script("frozen_literal", run...)
	db.Served(zoned)

	const typed = "SELECT count(*) FROM t WHERE d >= '2024-01-03 12:00'"
	db.Served(typed)
	db.Exec("ALTER TABLE t ALTER d TYPE timestamp")
	db.Command("REFRESH CUBE c")
	db.Served(typed)
}

// A probe that fails leaves an error in the server's log, and ends a transaction.
func TestLiftingFailsOnlyOnce(t *testing.T) {
	db := newShop(t)
	transactions := func() int {
		n, err := strconv.Atoi(db.Command("SELECT split_part(virtualtransaction, '/', 2) FROM pg_locks WHERE pid = pg_backend_pid() LIMIT 1")[0][0])
		must(t, err)
		return n
	}
	for _, filter := range []string{"7 = 7 OR size > 100 / 0", "false = ('north' IS NULL)"} {
		query := "SELECT count(*) + 1 FROM sales WHERE (" + filter + ") AND day < now()"
		db.Served(query)
		enginetest.Eventually(t, "a run in one transaction of "+query, func() bool { // a backend also starts some of its own
			before := transactions()
			db.Command(query)
			return transactions() == before+2
		})
	}
}
