package engine_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	. "github.com/jackc/pgx/v5/pgproto3" //nolint:revive // scripts read better without the prefix
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

func text(values ...string) [][]byte {
	params := make([][]byte, len(values))
	for i, v := range values {
		params[i] = []byte(v)
	}
	return params
}

// run is the messages that parse, bind, describe and execute one statement.
func run(sql string) []FrontendMessage {
	return []FrontendMessage{&Parse{Query: sql}, &Bind{}, &Describe{ObjectType: 'P'}, &Execute{}}
}

func pipeline(statements ...string) []FrontendMessage {
	var script []FrontendMessage
	for _, sql := range statements {
		script = append(script, run(sql)...)
	}
	return append(script, &Sync{})
}

func TestPreparedStatements(t *testing.T) {
	db := newShop(t)
	db.Script("", &Parse{Name: "s", Query: "SELECT region, count(DISTINCT buyer) + $3 FROM sales WHERE size = $1 AND day >= $2 GROUP BY 1"},
		&Describe{ObjectType: 'S', Name: "s"}, &Sync{})
	execute := func(route string, bind Bind) {
		t.Helper()
		bind.PreparedStatement = "s"
		db.Script(route, &bind, &Describe{ObjectType: 'P'}, &Execute{}, &Sync{})
	}
	for _, size := range []string{"1", "2", "1", "3", "0", "9", "2", "1"} {
		execute(cube, Bind{Parameters: text(size, "2024-05-01", size)})
	}
	execute(cube, Bind{Parameters: [][]byte{nil, []byte("today"), nil}})
	execute(cube, Bind{Parameters: text("\x00\x00\x00\x02", "2024-04-01", "0"), ParameterFormatCodes: []int16{1, 0, 0}, ResultFormatCodes: []int16{0, 1}})
	execute("probe_failed", Bind{Parameters: text("x", "2024-04-01", "0")})
	execute("probe_failed", Bind{Parameters: text("1", "2024-04-01")})
	execute("probe_failed", Bind{Parameters: text("1", "2024-04-01", "0"), ParameterFormatCodes: []int16{0, 0}})
	execute("probe_failed", Bind{Parameters: text("1", "2024-04-01", "0"), ResultFormatCodes: []int16{0, 0, 0}})

	valid := Bind{Parameters: text("1", "2024-04-01", "0")}
	db.Exec("DELETE FROM sales WHERE buyer < 50")
	db.Command("REFRESH CUBE sales_daily")
	execute(cube, valid)
	db.Command("DROP CUBE sales_daily")
	execute("no_cube", valid)
	db.Command(shopCube)
	execute(cube, valid)
	db.Both("DEALLOCATE s")
	execute("", valid)

	// One text, with other types for its parameter.
	for _, typ := range []uint32{pgtype.Int4OID, pgtype.NumericOID, pgtype.Int4OID} {
		db.Script(cube, &Parse{Query: "SELECT size / $1, count(*) FROM sales GROUP BY 1", ParameterOIDs: []uint32{typ}},
			&Bind{Parameters: text("2")}, &Describe{ObjectType: 'P'}, &Execute{}, &Sync{})
	}
}

func TestLiteralsKeepTheReadingTheyWerePreparedUnder(t *testing.T) {
	db := newShop(t)
	db.Script("", &Parse{Name: "zoned", Query: "SELECT count(*) FROM sales WHERE day < timestamptz '2024-05-01 03:00'"},
		&Parse{Name: "clock", Query: "SELECT count(*) FROM sales WHERE day < 'today'"}, &Sync{})
	db.Script(cube, &Bind{PreparedStatement: "zoned"}, &Execute{}, &Sync{})
	db.Script("frozen_literal", &Bind{PreparedStatement: "clock"}, &Execute{}, &Sync{})
	db.Both("SET TimeZone = 'America/New_York'")
	db.Script("frozen_literal", &Bind{PreparedStatement: "zoned"}, &Execute{}, &Sync{})
}

func TestSuspendedPortals(t *testing.T) {
	db := newShop(t)
	open := []FrontendMessage{&Parse{Name: "s", Query: byRegion}, &Bind{DestinationPortal: "p", PreparedStatement: "s"}, &Execute{Portal: "p", MaxRows: 2}}
	db.Script(cube, append(open, &Flush{}, &Execute{Portal: "p", MaxRows: 2}, &Execute{Portal: "p"}, &Close{ObjectType: 'S', Name: "s"}, &Sync{})...)
	db.Both("BEGIN")
	db.Script(cube, append(open, &Sync{})...)
	db.Served("SELECT count(*) FROM sales", byRegion)
	db.Check("probe_failed", "SELECT 10 / size FROM sales WHERE size <> 0 GROUP BY 1")
	db.Script("", &Describe{ObjectType: 'P', Name: "p"}, &Execute{Portal: "p", MaxRows: 1}, &Execute{Portal: "p"}, &Sync{})
	db.Script("", &Bind{DestinationPortal: "p", PreparedStatement: "s"}, &Sync{}) // the name is in use
}

func TestProbesLeaveTheUnnamedStatementAndPortal(t *testing.T) {
	db := newShop(t)
	db.Script("", &Query{String: "BEGIN"}, &Parse{Name: "s", Query: byRegion}, &Parse{Query: "SELECT generate_series(1, 3)"}, &Bind{}, &Execute{MaxRows: 1},
		&Bind{DestinationPortal: "p", PreparedStatement: "s"}, &Execute{Portal: "p"}, &Execute{}, &Bind{}, &Execute{}, &Sync{})
	db.Script("", &Query{String: byRegion}, &Bind{}, &Sync{}) // a simple query does drop them
}

func TestPipelines(t *testing.T) {
	db := newShop(t)
	db.Exec("CREATE TABLE log (n int)")
	const failing = "SELECT 10 / size FROM sales WHERE size <> 0 GROUP BY 1"
	db.Script(cube, pipeline(byRegion, "SELECT count(*) FROM sales")...)
	db.Script("probe_failed", pipeline(byRegion, failing)...)
	db.Script(cube, pipeline("BEGIN READ ONLY", failing, byRegion, "COMMIT")...)
	db.Script("transaction_state", pipeline("SET application_name = 'kept'", failing)...)
	db.Simple("", "SHOW application_name")
	db.Script("transaction_state", pipeline("INSERT INTO log VALUES (1)", failing)...)
	db.Script("", pipeline("SELECT 1 / 0", byRegion)...)
	db.Script("", pipeline("SELECT 1 / (count(*) - 600) FROM sales", "INSERT INTO log VALUES (1)")...)
	db.Script(cube, append(pipeline("SELECT pg_sleep(0.05)"), pipeline(byRegion)...)...) // replies keep their order
	if n := db.Command("SELECT sum(n) FROM log")[0][0]; n != "2" {
		t.Errorf("the two sessions logged %s rows", n)
	}
}

func TestSessionState(t *testing.T) {
	db := newShop(t)
	for _, sql := range []string{"DISCARD ALL", "DEALLOCATE ALL", "DO 'BEGIN EXECUTE ''DEALLOCATE ALL''; END'", "SET default_transaction_read_only = on", "SET client_encoding = SQL_ASCII"} {
		db.Served(byRegion)
		db.Both(sql)
		db.Served(byRegion)
	}
	for sql, reason := range map[string]string{
		"SET cuboid.enabled = off": "disabled", "SET cuboid.enabled = 0": "disabled", "SET client_encoding = LATIN1": "unusual_settings",
		"SET standard_conforming_strings = off": "unusual_settings", "SET transform_null_equals = on": "unusual_settings",
		"SET default_transaction_isolation = serializable": "serializable", "SET default_transaction_isolation = 'repeatable read'": cube,
	} {
		db.Both("DISCARD ALL")
		db.Both(sql)
		db.Check(reason, byRegion)
	}
	db.Both("DISCARD ALL")
	db.Both("BEGIN; SET LOCAL cuboid.enabled = off")
	db.Check("disabled", byRegion)
	db.Both("COMMIT")
	db.Served(byRegion)
}

func TestTextCastsFollowTheSession(t *testing.T) {
	db := enginetest.New(t, "CREATE TABLE t AS SELECT 0.1::float8 + 0.2 AS f", "CREATE CUBE c AS SELECT f::text, count(*) FROM t GROUP BY 1")
	const query = "SELECT f::text, count(*) FROM t GROUP BY 1"
	db.Served(query)
	db.Both("SET extra_float_digits = 0")
	db.Check("unusual_settings", query)
}

func TestTransactionBlocks(t *testing.T) {
	db := newShop(t)
	db.Both("BEGIN; CREATE TEMP TABLE mine AS SELECT 1 n; SAVEPOINT a")
	db.Served(byRegion)
	db.Check("probe_failed", "SELECT 10 / size FROM sales WHERE size <> 0 GROUP BY 1")
	db.Simple("", "SELECT n + 0 FROM mine")
	db.Simple("", "SELECT 1 / (count(*) - 600) FROM sales")
	db.Check("", byRegion) // aborted
	db.Both("ROLLBACK TO a")
	db.Served(byRegion)
	db.Simple("", `RELEASE "cuboid probe"`)
}

func TestStatementsThatAlsoReadTables(t *testing.T) {
	db := newShop(t)
	db.Exec("CREATE FUNCTION top() RETURNS int STABLE LANGUAGE sql AS 'SELECT max(id) - 6 FROM products'; CREATE TABLE picks AS SELECT 1 n")
	queries := []string{
		"SELECT count(*) FROM sales WHERE size IN (SELECT n FROM picks)", "SELECT count(*) FROM sales WHERE size = top()",
		"SELECT * FROM picks, (SELECT count(*) FROM sales) c",
	}
	db.Served(queries...)
	db.Exec("UPDATE picks SET n = 2; CREATE OR REPLACE FUNCTION top() RETURNS int STABLE LANGUAGE sql AS 'SELECT max(n) + 1 FROM picks'")
	db.Served(queries...)
	db.Simple("", "SHOW transaction_isolation")
	db.Served("SELECT current_setting('transaction_isolation'), (SELECT count(*) FROM sales) FROM picks")
	const twice = "(SELECT count(*) FROM sales WHERE size IN (SELECT n FROM picks)) FROM picks"
	db.Served("SELECT " + twice)
	db.Both("BEGIN")
	db.Served(queries[0], queries[2])
	db.Both("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ")
	db.Served(queries...)
}

func TestSeveralStatementsInOneMessage(t *testing.T) {
	db := newShop(t)
	db.Both("CREATE TEMP TABLE log (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	const total, failing = "SELECT count(*) FROM sales", "SELECT 10 / size FROM sales WHERE size <> 0 GROUP BY 1"
	for _, c := range []struct{ route, sql string }{
		{cube, total + "; " + total + ";;"},
		{cube, "SET LOCAL lc_time = 'POSIX'; SELECT current_setting('lc_time'), count(*) FROM sales"},
		{cube, "INSERT INTO log VALUES (1); " + failing + "; " + total},
		{"", "INSERT INTO log VALUES (2); " + total + "; SELECT 'é', nothing"},
		{"", "INSERT INTO log VALUES (3); SELECT 1 / (count(*) - 600) FROM sales; INSERT INTO log VALUES (4)"},
		{"", "INSERT INTO log VALUES (1); " + total}, // fails as it commits
		{"", "SELECT 1 / 0; " + total},
		{"", "INSERT INTO log VALUES (5); " + total + "; SELEC"},
		{"", total + "; VACUUM log"},
		{cube, "BEGIN; " + total + "; COMMIT"},
		{cube, "INSERT INTO log VALUES (6); BEGIN; " + total + "; ROLLBACK"},
		{cube, "BEGIN; INSERT INTO log VALUES (7); COMMIT; INSERT INTO log VALUES (8); " + total},
		{"", "BEGIN; INSERT INTO log VALUES (9); COMMIT; INSERT INTO log VALUES (10); " + total + "; SELECT 1 / 0"},
		{"transaction_state", total + "; COMMIT"},
		{cube, "BEGIN; SAVEPOINT a; ROLLBACK TO a; " + total + "; COMMIT AND CHAIN; " + total + "; END"},
		{"", "BEGIN; " + total + "; SELECT 1 / 0; COMMIT"},
		{"", "ROLLBACK; " + total},
		{"unusual_settings", "SET standard_conforming_strings = on; " + total},
		{cube, "SELECT $$;$$, ';', E'\\';' /* ; */; " + total},
	} {
		db.Simple(c.route, c.sql)
		db.Simple("", "SELECT n + 0 FROM log; SHOW lc_time")
	}
	if got := db.Command(total + "; SHOW cuboid.last_query")[0][0]; got != cube {
		t.Errorf("route is %s", got)
	}
}

func TestCursors(t *testing.T) {
	db := newShop(t)
	db.Simple(cube, "BEGIN; DECLARE c SCROLL CURSOR WITH HOLD FOR "+byRegion+"; FETCH 2 IN c")
	db.Simple(cube, "FETCH BACKWARD 1 FROM c; COMMIT")
	db.Script(cube, append(run("FETCH 1 c"), &Describe{ObjectType: 'P', Name: "c"}, &Execute{Portal: "c", MaxRows: 1}, &Sync{})...)
	db.Simple(cube, "FETCH ALL c; CLOSE c")
	db.Simple("transaction_state", "DECLARE c CURSOR FOR "+byRegion)
	db.Simple(cube, "DECLARE held CURSOR WITH HOLD FOR "+byRegion)
	db.Simple(cube, "FETCH ALL held")
	db.Both("BEGIN")
	db.Script(cube, &Parse{Query: "DECLARE b BINARY CURSOR FOR SELECT size, count(*) FROM sales WHERE size > $1 GROUP BY 1"},
		&Bind{Parameters: text("1")}, &Execute{}, &Sync{})
	db.Simple(cube, "FETCH ALL b")
	db.Simple("not_aggregate", "DECLARE c CURSOR FOR SELECT 'x' AS region, 1::bigint AS count, 1.0 AS sum; FETCH c")
}

func TestCopy(t *testing.T) {
	db := newShop(t)
	db.Served("COPY ("+byRegion+") TO STDOUT",
		"COPY (SELECT day, region, avg(amount) FROM sales GROUP BY 1, 2 ORDER BY 1, 2) TO STDOUT (FORMAT csv, HEADER)",
		"COPY ("+byRegion+") TO STDOUT (FORMAT binary)")
}

func TestWrites(t *testing.T) {
	db := newShop(t)
	db.Both("CREATE TEMP TABLE report (id serial, region text UNIQUE, buyers int, total numeric)")
	for _, c := range []struct{ route, sql string }{
		{cube, "INSERT INTO report (region, buyers, total) " + byRegion},
		{cube, "INSERT INTO report (region, buyers, total) " + byRegion}, // breaks the constraint
		{cube, "WITH r AS (" + byRegion + ") INSERT INTO report (region, buyers, total) SELECT * FROM r ON CONFLICT DO NOTHING RETURNING id + 0"},
		{cube, "CREATE TEMP TABLE a AS SELECT region::varchar(9), min(amount), count(*) FROM sales GROUP BY ROLLUP (1)"},
		{cube, "SELECT day, count(*) INTO TEMP b FROM sales GROUP BY 1"},
		{"not_aggregate", "CREATE TEMP VIEW v AS " + byRegion},
		{"unsupported_sql", "WITH gone AS (DELETE FROM report WHERE id = 1) " + byRegion},
	} {
		if db.Simple("", c.sql) {
			if route, why := db.Route(); route != c.route {
				t.Errorf("%s: route is %s (%s)", c.sql, route, why)
			}
		}
	}
	db.Script(cube, pipeline("INSERT INTO b SELECT day, count(*) FROM sales GROUP BY 1")...)
	db.Simple("", `SELECT r::text FROM report r UNION ALL SELECT a::text FROM a UNION ALL SELECT b::text FROM b
		UNION ALL SELECT concat_ws(' ', attname, atttypid, atttypmod, attcollation) FROM pg_attribute WHERE attrelid = 'a'::regclass`)
}

func TestPrepareAndExecute(t *testing.T) {
	db := newShop(t)
	db.Both("PREPARE q (int, bpchar) AS SELECT day, count(DISTINCT buyer) FROM sales WHERE size = $1 AND region <> $2 GROUP BY 1; PREPARE r AS " + byRegion)
	db.Served("EXECUTE q (1, 'north')", "EXECUTE q ('2', NULL)", "EXECUTE q (1.6, 'east'::text)", "EXECUTE r")
	db.Check("", "EXECUTE q (true, 'x')", "EXECUTE q (1)", "EXECUTE q (1 + 1, 'x')", "EXECUTE missing")
	db.Both("DEALLOCATE r; PREPARE r AS SELECT count(*) FROM sales")
	db.Served("EXECUTE r")
	db.Both("DO 'BEGIN EXECUTE ''DEALLOCATE r''; EXECUTE ''PREPARE r AS SELECT 1::bigint AS count''; END'")
	db.Check("not_aggregate", "EXECUTE r")
}

// newSlowQuery returns a query that keeps the store busy for far longer than any test waits.
func newSlowQuery(t *testing.T) (*enginetest.DB, string) {
	t.Helper()
	db := enginetest.New(t, "CREATE TABLE t AS SELECT i % 2 a, i % 3 b, i / 6 k, i u FROM generate_series(1, 120000) i",
		"CREATE CUBE c AS SELECT a, b, k, count(DISTINCT u) FROM t GROUP BY 1, 2, 3")
	return db, "SELECT count(DISTINCT u) FROM t WHERE k <> 5 AND a >= 0 AND b >= 0 GROUP BY CUBE (a, b, a, b, a, b, a, b, a, b, a, b)"
}

func TestScansStop(t *testing.T) {
	db, slow := newSlowQuery(t)
	expect := func(err error, message string) {
		t.Helper()
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != "57014" || pgErr.Message != message {
			t.Fatalf("got %v, want %q", err, message)
		}
		db.Command("ROLLBACK")
		db.Served("SELECT count(DISTINCT u) FROM t")
	}
	for _, begin := range []string{"SELECT", "BEGIN"} {
		db.Command("SET statement_timeout = '300ms'")
		db.Command(begin)
		expect(db.Fails(slow), "canceling statement due to statement timeout")
		db.Command("RESET statement_timeout")

		db.Command(begin)
		failed := make(chan error)
		go func() { failed <- db.Proxied.ExecParams(t.Context(), slow, nil, nil, nil, nil).Read().Err }()
		db.Await(fmt.Sprintf("SELECT FROM pg_stat_activity WHERE pid = %d AND query ~ 'cuboid|array_agg'", db.Proxied.PID()))
		if err := db.Proxied.CancelRequest(t.Context()); err != nil {
			t.Fatal(err)
		}
		expect(<-failed, "canceling statement due to user request")
	}
}
