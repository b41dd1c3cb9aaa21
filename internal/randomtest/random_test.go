package randomtest_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first world")
	worlds    = flag.Uint64("worlds", 4, "how many worlds to make")
	queries   = flag.Int("queries", 30, "how many queries to run in each world")
	repeats   = flag.Int("repeats", 20, "the percentage of queries that repeat a recent statement, under later settings and rows")
	versioned = flag.Bool("version_query", false, "give each cube a version_query")
	show      = flag.Bool("show", false, "log all SQL, and each query's route")
)

func TestMain(m *testing.M) { os.Exit(enginetest.Main(m)) }

func TestRandom(t *testing.T) {
	routes := &tally{counts: map[string]int{}, shortest: map[string]string{}}
	t.Cleanup(func() { routes.report(t) })
	debug.SetGCPercent(400) // the heap is small, and collecting it so often would take a tenth of the time
	for i := range *worlds {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := newWorld(dice{rand.New(rand.NewPCG(seed, 0))}, enginetest.Postgres.Major)
			w.cube = strings.Replace(w.cube, " AS ", " WITH ("+options(seed)+") AS ", 1)
			if *show {
				t.Log(w.setup + w.cube)
			}
			w.run(t, enginetest.New(t, w.setup, w.cube), routes)
		})
	}
}

// since returns some SQL if the server is recent enough for it, and otherwise nothing.
func since(version int, sql string) string {
	if enginetest.Postgres.Major < version {
		return ""
	}
	return sql
}

// options has every other cube built by pushdown.
func options(seed uint64) string {
	list := []string{"extraction = raw", "extraction = pushdown, readers = 2"}[seed%2]
	if *versioned { // of a cube's tables, only f is written to
		list += ", version_query = 'SELECT xmin, ctid FROM f'"
	}
	return list
}

// run sends the world's queries, between changes to its settings and its rows.
func (w *world) run(t *testing.T, db *enginetest.DB, routes *tally) {
	t.Helper()
	var recent []string
	change := func(run func(string), sql string) {
		if run(sql); *show {
			t.Log(sql)
		}
	}
	for range *queries {
		if w.chance(15) {
			change(db.Both, w.setting())
		}
		if w.IntN(150) == 0 {
			change(db.Exec, w.write())
		}
		again := len(recent) > 0 && w.chance(*repeats)
		if !again {
			recent = append(recent[max(0, len(recent)-keptQueries):], w.query())
		}
		sql := recent[len(recent)-1]
		if again {
			sql = pick(w.dice, recent)
			routes.repeated.Add(1)
		}
		if *show {
			t.Log(withLiterals(sql))
		}
		if !send(w.dice, db, sql) {
			t.Log("TimeZone", db.Direct.ParameterStatus("TimeZone"), "DateStyle", db.Direct.ParameterStatus("DateStyle"), w.cube)
		}
		route, reason := db.Route()
		if *show {
			t.Log("--", cmp.Or(reason, route))
		}
		if route == "internal_error" {
			t.Errorf("%s\n%s\n%s", sql, reason, w.cube)
		}
		if routes.add(route, reason, sql); route == "stale" || route == enginetest.Hybrid && w.chance(1) {
			change(func(sql string) { db.Command(sql) }, "REFRESH CUBE c")
		}
	}
}

const keptQueries = 40

func (w *world) setting() string {
	sql := "RESET ALL; SET TimeZone = '" + pick(w.dice, w.clock.zones()) + "'"
	if w.chance(12) {
		sql += w.oneOf("; SET DateStyle = 'SQL, DMY'", "; SET IntervalStyle = sql_standard")
	}
	return sql
}

// send compares the replies to sql, sent in one of the ways that clients have.
func send(d dice, db *enginetest.DB, sql string) bool {
	switch d.IntN(20) {
	case 0:
		db.Both("BEGIN ISOLATION LEVEL " + d.oneOf("READ COMMITTED", "REPEATABLE READ"))
		defer db.Both("ROLLBACK")
	case 1, 2, 3, 4:
		sql, parameters := withParameters(sql)
		return db.Script("", &pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: parameters, ResultFormatCodes: []int16{pgproto3.BinaryFormat}},
			&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
	case 5, 6, 7, 8, 9, 10: // the second and third runs take shorter ways
		for range 1 + d.IntN(2) {
			_ = db.Proxied.Exec(context.Background(), withLiterals(sql)).Close() // the run that is compared shows any error
		}
	}
	return db.Simple("", withLiterals(sql))
}

// A tally counts queries by their route, or by their reason for passing through.
type tally struct {
	mu                    sync.Mutex
	served, hybrid, total int
	repeated              atomic.Int64
	counts                map[string]int
	shortest              map[string]string
}

var particulars = regexp.MustCompile(`^(missing_\w+|different_source|unsupported_aggregate|unsupported_sets|coarse_buckets|lookup_not_unique):.*|: .*( is not an ordinary column| may not be NULL).*`)

func (c *tally) add(route, reason, sql string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if route == enginetest.Hybrid {
		c.hybrid++
	}
	if c.total++; route == enginetest.Cube || route == enginetest.Hybrid {
		c.served++
		return
	}
	reason = particulars.ReplaceAllString(reason, "$1$2")
	if c.counts[reason]++; c.counts[reason] == 1 || len(sql) < len(c.shortest[reason]) {
		c.shortest[reason] = sql
	}
}

func (c *tally) report(t *testing.T) {
	t.Helper()
	for _, reason := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%d × %s\n%s", c.counts[reason], reason, c.shortest[reason])
	}
	t.Logf("%d of %d queries were served, %d of them in part upstream; %d repeated a statement", c.served, c.total, c.hybrid, c.repeated.Load())
	if c.served*2 <= c.total {
		t.Error("no more than half the queries were served")
	}
}
