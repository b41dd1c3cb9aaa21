package main

import (
	"regexp"
	"testing"

	"github.com/cuboid-db/cuboid/testdata/workloads"
)

func TestIngestLeavesTheTableAsItWas(t *testing.T) {
	err := withRig("", func(r *rig) error {
		server, err := r.startPostgres(t.Context(), nil)
		if err != nil {
			return err
		}
		if err := (&script{files: workloads.FS, folder: events}).load(t.Context(), server, database, 5000, 1); err != nil {
			return err
		}
		report, err := measure(t, events, "ingest", "--database", server.URL(database), "--arrivals=1s", "--rate=200")
		want := regexp.MustCompile(`(?s)200 rows arrived.*Refreshing the newest segment takes [\d.]+ s.*geometric mean`)
		if err != nil || completeRows(report) != 13+12 || !want.MatchString(report) {
			t.Errorf("got %v:\n%s", err, report)
		}
		conn, err := r.connect(t.Context(), server.URL(database))
		if err != nil {
			return err
		}
		left, err := conn.row(t.Context(), "SELECT concat_ws(' ', count(*), max(event_id), (SELECT count(*) FROM cuboid.cubes), to_regnamespace('"+scratch+"')) FROM events")
		if err == nil && left[0] != "5000 4999 0" {
			t.Errorf("rows, last id, cubes and schema are %s afterwards", left[0])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
