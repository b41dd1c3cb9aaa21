package engine_test

import (
	"fmt"
	"testing"

	"github.com/cuboid-db/cuboid/internal/engine"
	"github.com/cuboid-db/cuboid/internal/enginetest"
)

// It has a server of its own, on which no other test's transactions end.
func TestSeveralLiveStepsInABlock(t *testing.T) {
	db := enginetest.Attach(t, startPostgres(t), "postgres", engine.Config{Tick: -1})
	db.Exec(shop + lookups + `CREATE FUNCTION pause() RETURNS int STABLE LANGUAGE sql AS 'SELECT 1 FROM pg_advisory_xact_lock_shared(1)'`)
	db.Exec("ALTER SYSTEM SET autovacuum = off")
	db.Exec("SELECT pg_reload_conf()")
	db.Command(shopCube)
	db.Exec("INSERT INTO sales (day, region, size, buyer) VALUES ('2024-05-01', 'north', 1, 999)")
	const paused = "SELECT zone, count(*) FROM sales JOIN regions USING (region) WHERE size = pause() GROUP BY 1"
	db.Both("BEGIN")
	db.Check(hybrid, paused, "SELECT count(*) FROM sales UNION ALL SELECT count(buyer) FROM sales",
		"SELECT current_setting('transaction_isolation'), (SELECT count(*) FROM sales) FROM sizes")
	db.Both("COMMIT")

	other := db.Connect(t, "")
	other.Exec("SELECT pg_advisory_lock(1)")
	db.Command("BEGIN")
	running := db.Proxied.Exec(t.Context(), paused)
	other.Await("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
	other.Exec("DELETE FROM regions WHERE zone = 'cold'")
	other.Exec("SELECT pg_advisory_unlock(1)")
	if err := running.Close(); err != nil {
		t.Fatal(err)
	}
	if route, _ := db.Route(); route != "needs_snapshot" {
		t.Errorf("after a commit between the steps, the route is %s", route)
	}
}

func TestSeveralCutsInABlock(t *testing.T) {
	db := enginetest.New(t, visits, visitsCube("daily", "ts::date"))
	db.Both("BEGIN")
	db.Check(hybrid, `SELECT date_trunc('day', ts), page, count(*) FROM visits
		JOIN (SELECT page AS top FROM visits WHERE ts >= '2025-03-01 09:30' GROUP BY 1 ORDER BY count(DISTINCT visitor) DESC, 1 LIMIT 2) t ON page = top
		WHERE ts >= '2025-03-01 09:30' GROUP BY 1, 2`)
}

// A TRUNCATE empties a table even for older snapshots, and a partition is not locked until a step reads it.
func TestATruncateUnderTheAttemptsOwnSnapshot(t *testing.T) {
	db := enginetest.New(t, `CREATE TABLE facts (day int, kind int) PARTITION BY RANGE (day); CREATE TABLE all_facts PARTITION OF facts DEFAULT;
		CREATE TABLE kinds (kind int) PARTITION BY RANGE (kind); CREATE TABLE all_kinds PARTITION OF kinds DEFAULT;
		INSERT INTO facts SELECT i % 9, i % 2 FROM generate_series(1, 90) i; INSERT INTO kinds VALUES (0), (1)`,
		"CREATE CUBE c WITH (partition_by = day) AS SELECT day, kind, count(*) FROM facts GROUP BY 1, 2")
	db.NeedsTriggers()
	db.Exec("INSERT INTO facts VALUES (3, 1)")
	const query = "SELECT kind, count(*) FROM facts WHERE kind <= (SELECT max(kind) FROM kinds) AND day >= (SELECT min(kind) FROM kinds) GROUP BY 1 ORDER BY 1"
	for _, table := range []string{"all_kinds", "all_facts"} {
		db.Simple(hybrid, query)
		loader := db.Connect(t, "")
		loader.Exec(fmt.Sprintf("BEGIN; CREATE TEMP TABLE kept AS TABLE %s; TRUNCATE %[1]s; INSERT INTO %[1]s TABLE kept", table))
		running := db.Proxied.Exec(t.Context(), query)
		db.Await(fmt.Sprintf("SELECT FROM pg_locks WHERE pid = %d AND NOT granted", db.Proxied.PID()))
		loader.Exec("COMMIT")
		results, err := running.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		if got, want := fmt.Sprintf("%s", results[0].Rows), "[[0 45] [1 46]]"; got != want {
			t.Errorf("while %s was loaded anew, the answer was %s, want %s", table, got, want)
		}
	}
}
