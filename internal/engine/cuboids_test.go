package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cuboid-db/cuboid/internal/enginetest"
	"github.com/cuboid-db/cuboid/internal/workload"
	"github.com/cuboid-db/cuboid/testdata/workloads"
)

// grid has four independent dimensions, each with NULLs.
const grid = `CREATE TABLE grid AS SELECT nullif(i % 2, 0) a, nullif(i % 3, 0) b, nullif(i % 5, 0) c, nullif(i % 7, 0) d, i % 101 u FROM generate_series(1, 900) i;`

const declared = `SELECT array_to_string(dimensions, '') COLLATE "C" FROM cuboid.cuboids WHERE declared ORDER BY 1`

func TestPruningRules(t *testing.T) {
	db := enginetest.New(t, grid)
	for groupBy, want := range map[string][]string{
		"a, CUBE (b, c)":                           {"a", "ab", "abc", "ac"},             // mandatory
		"ROLLUP (a, b, c)":                         {"", "a", "ab", "abc"},               // hierarchy
		"CUBE (a, (b, c))":                         {"", "a", "abc", "bc"},               // joint
		"GROUPING SETS (CUBE (a, b), CUBE (c, d))": {"", "a", "ab", "b", "c", "cd", "d"}, // aggregation groups
		"GROUPING SETS ((a), (a, b))":              {"a", "ab"},                          // a list
		"a, b":                                     nil,
	} {
		db.Command("CREATE OR REPLACE CUBE c AS SELECT count(DISTINCT u), sum(u) FROM grid GROUP BY " + groupBy)
		expectRows(t, db.Pair, declared, want...)
		subsets := map[string]bool{}
		for _, cuboid := range want {
			for mask := range 1 << len(cuboid) {
				keys := ""
				for i, name := range cuboid {
					if mask>>i&1 == 1 {
						keys += string(name) + ", "
					}
				}
				subsets[keys] = true
			}
		}
		for keys := range subsets {
			db.Simple(cube, "SELECT "+keys+"count(DISTINCT u), sum(u), count(*) FROM grid GROUP BY "+keys+"()")
		}
		db.Simple(cube, "SELECT a, count(DISTINCT u) FROM grid GROUP BY "+groupBy)
	}
}

func TestDeclaredCuboidsAreListedWhateverTheData(t *testing.T) {
	const eight = `CREATE OR REPLACE CUBE c AS SELECT count(*) FROM places
		GROUP BY country, GROUPING SETS ((), (city), (county), (county, town)), CUBE (is_good)`
	const listed = "SELECT count(DISTINCT dimensions), max(rows) FROM cuboid.cuboids WHERE declared AND dimensions[1] = 'country'"
	db := enginetest.New(t, "CREATE TABLE places (country text, city text, county text, town text, is_good boolean)", eight)
	expectRows(t, db.Pair, listed, "8 0")
	db.Exec("INSERT INTO places VALUES ('fr', 'Lyon', 'Rhône', 'Bron', true)")
	db.Command("REFRESH CUBE c")
	expectRows(t, db.Pair, listed, "8 1")
}

func TestTooManyCuboidsAreCounted(t *testing.T) {
	db := enginetest.New(t, shop)
	cubeOf := func(n int) string { return "CUBE (size" + strings.Repeat(", size", n-1) + ")" }
	for groupBy, count := range map[string]string{
		cubeOf(13):                                  "8192",
		cubeOf(12) + ", ROLLUP (region, day)":       "12288",
		"GROUPING SETS (" + cubeOf(12) + ", ())":    "4097",
		"region, " + cubeOf(40) + ", " + cubeOf(30): "1180591620717411303424",
		cubeOf(5000):                                "at least 2^5000",
	} {
		for _, verb := range []string{"CREATE", "EXPLAIN CREATE"} {
			sql := verb + " CUBE c AS SELECT count(*) FROM sales GROUP BY "
			err := db.Fails(sql + groupBy)
			if err.Code != "54000" || !strings.Contains(err.Message, " "+count+" ") || int(err.Position) != len(sql)+1 || err.Hint == "" {
				t.Errorf("%.50s: %v at %d", groupBy, err, err.Position)
			}
		}
	}
	expectNoTrace(t, db)
}

func TestTheViewsOfCuboids(t *testing.T) {
	db := enginetest.NewWith(t, enginetest.Live, shop,
		"CREATE CUBE c AS SELECT count(DISTINCT buyer) FROM sales LEFT JOIN products ON id = product GROUP BY GROUPING SETS (region, (size, category))")
	expectRows(t, db.Pair, "SELECT cube, dimensions, rows, bytes > 0, hits FROM cuboid.cuboids WHERE declared ORDER BY 2", "c {region} 5 t 0", "c {size,category} 15 t 0")
	expectRows(t, db.Pair, "SELECT dimension, hidden FROM cuboid.dimensions ORDER BY position", "region f", "size f", "category f", "products matched t")

	const byRegion = "SELECT region, count(*) FROM sales GROUP BY 1"
	db.Command("EXPLAIN CUBE " + byRegion) // which is no hit
	db.Served(byRegion)
	db.Await("SELECT FROM cuboid.cuboids WHERE dimensions = '{region}' AND hits = 4")
	db.Restart(func() {})
	db.Command("REFRESH CUBE c FULL")
	db.Simple(cube, byRegion)
	db.Await("SELECT FROM cuboid.cuboids HAVING sum(hits) = 5")

	role := db.Role("reader")
	reader := db.Connect(t, role)
	const visible = "SELECT EXISTS (TABLE cuboid.cuboids), EXISTS (TABLE cuboid.dimensions), EXISTS (TABLE cuboid.additivity), EXISTS (TABLE cuboid.cubes)"
	for _, step := range [][2]string{
		{"GRANT SELECT ON sales TO " + role, "f f f f"}, {"GRANT SELECT ON products TO " + role, "t t t t"}, {"ALTER TABLE sales ENABLE ROW LEVEL SECURITY", "f f f f"},
	} {
		db.Exec(step[0])
		expectRows(t, reader, visible, step[1])
	}
	if err := reader.Fails("TABLE cuboid.cuboid_facts"); err.Code != "42501" {
		t.Error(err)
	}
}

func TestWhatIsFoundInTheData(t *testing.T) {
	// A user has one country, and one plan on any one day. A city has one country.
	db := enginetest.NewWith(t, enginetest.Live, `CREATE TABLE visits AS
		SELECT date '2024-01-01' + i % 3 AS day, 'n' || i % 40 % 4 AS country, i % 40 % 8 AS city, (i % 40 + i % 3) % 5 = 0 AS paid, 'page ' || i % 11 AS page, i % 40 AS who
		FROM generate_series(1, 2000) i`, "CREATE CUBE c AS SELECT count(DISTINCT who) FROM visits GROUP BY day, country, city, paid, page")
	const additivity = "SELECT measure, additive, additive_per_segment, not_additive FROM cuboid.additivity"
	queries := []string{"SELECT count(DISTINCT who) FROM visits", "SELECT city, country, count(DISTINCT who) FROM visits GROUP BY CUBE (1, 2)"}
	expectRows(t, db.Pair, additivity, "count(DISTINCT who) {country,city} {day,paid} {page}")
	expectRows(t, db.Pair, "SELECT dimension, cardinality, encoding, determines FROM cuboid.dimensions ORDER BY position",
		"day 3 date {}", "country 4 fixed {}", "city 8 integer {country}", "paid 2 boolean {}", "page 11 dictionary {}")
	db.Served(queries...)

	// Each file still has both facts, but together they have neither.
	db.Exec("INSERT INTO visits VALUES ('2024-02-01', 'n9', 1, true, 'page 1', 1)")
	db.Await("SELECT FROM cuboid.additivity, cuboid.dimensions WHERE additive = '{city}' AND dimension = 'city' AND determines = '{}'")
	db.Served(queries...)
}

func TestTheVideoWorkloadIsAdditiveByDevice(t *testing.T) {
	db := loadWorkload(t, "video", map[string]string{"devices": "300"})
	expectRows(t, db.Pair, "SELECT additive, not_additive, count(*) FROM cuboid.additivity GROUP BY 1, 2",
		"{country,sys,ver,device_type,clicked_push} {layer,test_group,page} 7")
	expectRows(t, db.Pair, "SELECT count(*) FROM cuboid.cuboids WHERE declared", "256")
	expectRows(t, db.Pair, "SELECT bool_and(dimensions @> '{country,sys,ver,device_type,clicked_push}') FROM cuboid.cuboids WHERE id_sets", "t")
}

func TestTheOffersReportIsServedAsAnInsert(t *testing.T) {
	db := loadWorkload(t, "offers", map[string]string{"rows": "1000"})
	queries, err := workload.ReadQueries(workloads.FS, "offers/report.sql")
	if err != nil {
		t.Fatal(err)
	}
	report := strings.TrimSuffix(strings.TrimSpace(queries[0].SQL), ";")
	db.Exec(fmt.Sprintf("CREATE TABLE want AS %s; CREATE TABLE got (LIKE want)", report))
	db.Command("INSERT INTO got " + report)
	if route, why := db.Route(); route != cube {
		t.Error(why)
	}
	expectSame(t, db, "TABLE got", "TABLE want")
	expectRows(t, db.Pair, "SELECT count(*) > 1000 FROM got", "t")
	expectNotice(t, db, "EXPORT CUBE offer_report TO exported", fromCube)
	expectRows(t, db.Pair, "SELECT count(DISTINCT cuboid), count(*) = (SELECT count(*) FROM want) FROM exported", "11 t")
}
