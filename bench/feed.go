package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// batchEvery is how often a feed commits.
const batchEvery = 100 * time.Millisecond

// arrivalsSQL prepares rows like those of the newest day. One in ten has a user and a device never seen before.
const arrivalsSQL = `
CREATE TEMP TABLE arrivals AS
WITH newest AS (SELECT row_number() OVER (ORDER BY event_id) - 1 AS i, * FROM events WHERE dt = '%[1]s')
SELECT %[2]s + n AS event_id, ts, dt, CASE WHEN n %% 10 = 0 THEN -n ELSE user_id END AS user_id,
       CASE WHEN n %% 10 = 0 THEN md5('new' || n) ELSE device_id END AS device_id,
       country, os, app_version, page, event_type, is_push, product_id, amount, duration_ms
FROM generate_series(1, %[3]d) n JOIN newest ON i = n %% (SELECT count(*) FROM newest) ORDER BY n;
CREATE INDEX ON arrivals (event_id);
ANALYZE arrivals`

// A feed adds rows to the newest day of events, over a direct session. It is for one goroutine at a time.
type feed struct {
	conn   *client
	lastID string // before the feed began
	added  int
}

// openFeed prepares a number of rows. Those that it adds are removed when the run ends.
func (r *rig) openFeed(ctx context.Context, databaseURL string, rows int) (*feed, error) {
	conn, err := r.connect(context.WithoutCancel(ctx), databaseURL)
	if err != nil {
		return nil, err
	}
	newest, err := conn.row(ctx, "SELECT max(dt), max(event_id) FROM events")
	if err != nil {
		return nil, err
	}
	day, lastID := newest[0], newest[1]
	if day == "" || lastID == "" {
		return nil, errors.New("the table events is empty")
	}
	if err := conn.do(ctx, fmt.Sprintf(arrivalsSQL, day, lastID, rows)); err != nil {
		return nil, err
	}
	remove := fmt.Sprintf("DELETE FROM events WHERE dt = '%s' AND event_id > %s", day, lastID)
	return &feed{conn: conn, lastID: lastID}, r.undoWith(ctx, databaseURL, remove, "VACUUM ANALYZE events")
}

// add commits the next rows. An interrupt does not cut it short, or they might land after the clean-up.
func (f *feed) add(ctx context.Context, rows int) error {
	sql := fmt.Sprintf("INSERT INTO events SELECT * FROM arrivals WHERE event_id BETWEEN %s + %d AND %[1]s + %[3]d", f.lastID, f.added+1, f.added+rows)
	result, _, err := workload.Run(context.WithoutCancel(ctx), f.conn.PgConn, sql)
	if err == nil && result.CommandTag.RowsAffected() != int64(rows) {
		err = fmt.Errorf("got %q, want %d rows", result.CommandTag, rows)
	}
	f.added += rows
	return err
}

// flow adds rows at an even rate. A slow batch makes the next one larger.
func (f *feed) flow(ctx context.Context, rows int, over time.Duration) error {
	ticker := time.NewTicker(batchEvery)
	defer ticker.Stop()
	for start := time.Now(); f.added < rows; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		due := int(float64(rows) * min(1, time.Since(start).Seconds()/over.Seconds()))
		if err := f.add(ctx, due-f.added); err != nil {
			return err
		}
	}
	return nil
}
