package engine_test

import (
	"testing"

	"github.com/cuboid-db/cuboid/internal/enginetest"
)

func TestUpkeepWaitsForARestore(t *testing.T) {
	const query = "SELECT day, count(*) FROM sales GROUP BY 1"
	db := enginetest.New(t, shop, "CREATE CUBE c AS "+query, "EXPORT CUBE c TO daily FOLLOW")
	db.Exec(`SET application_name = pg_restore; TRUNCATE daily, cuboid.dimension_facts; UPDATE cuboid.followers SET pending = '{"\\x00"}'`)
	restorer := db.Direct
	db.Restart(func() { db.Config.Tick = enginetest.Live.Tick })
	db.Served(query)
	db.Exec("SELECT pg_sleep(0.3)") // time for writes that must not happen
	expectRows(t, db.Pair, "SELECT EXISTS (TABLE daily), EXISTS (TABLE cuboid.dimensions), sum(hits) FROM cuboid.cuboids", "f f 0")

	if err := restorer.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	db.Await("SELECT FROM cuboid.cuboids HAVING sum(hits) >= 4 AND EXISTS (TABLE daily) AND EXISTS (TABLE cuboid.dimensions)") // the export is one more
}
