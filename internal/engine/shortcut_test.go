package engine_test

import (
	"strings"
	"testing"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

// Each change meets a statement that has been taking the shortcut, in a session that has sighted the catalogs.
func TestAShortcutNoticesChanges(t *testing.T) {
	const (
		query  = "SELECT upper(region), count(*), sum(amount) FROM sales WHERE day > '2024-04-21' GROUP BY region"
		insert = "INSERT INTO sales (day, region, amount) VALUES ('2024-05-01', 'west', 5)"
	)
	db := newShop(t)
	db.NeedsTriggers()
	role := db.Role("reader")
	db.Exec("CREATE SCHEMA other; CREATE TABLE other.sales AS TABLE sales LIMIT 9; CREATE TABLE bystander (n int); GRANT SELECT ON sales TO " + role)
	other := db.Connect(t, "")
	for _, c := range []struct{ before, elsewhere, here, route, after string }{
		{elsewhere: "INSERT INTO bystander VALUES (1)", route: cube},
		{elsewhere: insert, route: hybrid},
		{here: "SET cuboid.enabled = off", route: "disabled"},
		{here: "SET search_path = other", route: "other_table"},
		{here: "CREATE TEMP TABLE sales AS TABLE other.sales", route: "other_table"},
		{elsewhere: "ALTER TABLE sales DISABLE TRIGGER ALL; " + insert + "; ALTER TABLE sales ENABLE TRIGGER ALL", route: "stale"},
		{before: "SET ROLE " + role, elsewhere: "REVOKE SELECT ON sales FROM " + role, after: "GRANT SELECT ON sales TO " + role},
		{before: "SET ROLE " + role, elsewhere: "ALTER TABLE sales ENABLE ROW LEVEL SECURITY", route: "row_security", after: "ALTER TABLE sales DISABLE ROW LEVEL SECURITY"},
		{before: "SET ROLE " + role, elsewhere: "REVOKE EXECUTE ON FUNCTION sum(numeric) FROM PUBLIC", after: "GRANT EXECUTE ON FUNCTION sum(numeric) TO PUBLIC"},
	} {
		for _, begin := range []string{"SELECT", "BEGIN"} {
			if begin == "BEGIN" && c.route != cube && c.route != hybrid && c.here == "" {
				continue // the block's locks would hold the change up
			}
			p := db.Connect(t, "")
			p.Both(c.before + "; " + begin)
			p.Served(query)
			p.Simple(cube, query)
			if c.elsewhere != "" {
				other.Exec(c.elsewhere)
			}
			if c.here != "" {
				p.Both(c.here)
			}
			p.Check(c.route, query)
			p.Both("ROLLBACK")
			db.Exec(c.after)
			db.Command("REFRESH CUBE sales_daily")
		}
	}
}

func TestASightingMissesNoCommit(t *testing.T) {
	db := newShop(t)
	db.NeedsTriggers()
	const insert = "INSERT INTO sales (day, region, amount) VALUES ('2024-05-01', 'west', 5)"
	db.Exec("CREATE TABLE bystander (n int)")

	const other = "SELECT upper(region), max(amount) FROM sales GROUP BY region"
	db.Served(other, byRegion)
	db.Exec("INSERT INTO bystander VALUES (1)")
	db.Served(byRegion, other) // whose names the new sighting lacks

	writer := db.Connect(t, "") // whose transaction is not the latest to end
	writer.Exec("BEGIN; " + insert)
	db.Exec("INSERT INTO bystander VALUES (1)")
	db.Served(byRegion)
	writer.Exec("COMMIT")
	db.Check(hybrid, byRegion)
	db.Command("REFRESH CUBE sales_daily")

	db.Both("BEGIN ISOLATION LEVEL REPEATABLE READ") // whose moment stands still while the catalogs do not
	db.Served(other)
	writer.Exec("CREATE FUNCTION public.upper(text) RETURNS text LANGUAGE sql AS $$SELECT 'x'$$")
	db.Check("stale", other)
	db.Both("ROLLBACK")

	db.Both("BEGIN") // the session's own write moves no snapshot
	db.Served(byRegion)
	db.Command(insert)
	if rows := db.Command("SELECT count(*) FROM sales WHERE region = 'west'"); rows[0][0] != "2" {
		t.Errorf("the transaction sees %s rows, want 2", rows[0][0])
	}
	if own := db.Command(byRegion); own[4][0] != "west" || own[4][2] != "10.00" {
		t.Errorf("got %v, want 10.00 for west", own)
	}
	db.Both("ROLLBACK")
	db.Served(byRegion)
}

func TestNewSessionsBorrowOnlyWhatIsCommon(t *testing.T) {
	db := newShop(t)
	db.NeedsTriggers()
	role := db.Role("reader")
	db.Exec("GRANT SELECT ON sales TO " + role)
	const ownChecks = "SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'cuboid.status'"
	enginetest.Eventually(t, "a session that borrows its check", func() bool {
		p := db.Connect(t, role)
		defer p.Proxied.Close(t.Context())
		defer p.Direct.Close(t.Context())
		return p.Simple(cube, byRegion) && p.Command(ownChecks)[0][0] == "0"
	})
	db.Exec("INSERT INTO sales (day, region) VALUES ('2024-05-01', 'west')")
	db.Connect(t, role).Simple(hybrid, byRegion)
	db.Command("REFRESH CUBE sales_daily")
	db.Exec("REVOKE EXECUTE ON FUNCTION sum(numeric) FROM PUBLIC")
	db.Connect(t, "").Simple(cube, byRegion)
	db.Connect(t, role).Simple("", byRegion)
}

func TestAShortcutKeepsNoTimeoutThatWasReset(t *testing.T) {
	db := newShop(t)
	db.NeedsTriggers()
	enginetest.Eventually(t, "runs under a timeout", func() bool {
		return db.Proxied.Exec(t.Context(), "SET LOCAL statement_timeout = 200"+strings.Repeat("; "+byRegion, 3)).Close() == nil
	})
	holder := enginetest.ConnectTo(t, db.Name)
	holder.Exec("BEGIN; LOCK sales")
	reply := db.Proxied.Exec(t.Context(), byRegion)
	db.Await("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND now() - query_start > '250 ms'")
	holder.Exec("COMMIT")
	must(t, reply.Close())
}
