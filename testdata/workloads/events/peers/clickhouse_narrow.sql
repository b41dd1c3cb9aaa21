-- A second groupBitmap rollup, on day and platform.

-- name: build
CREATE TABLE narrow ENGINE = AggregatingMergeTree ORDER BY (dt, os) SETTINGS min_bytes_for_wide_part = 0 AS
SELECT dt, os, groupBitmapMergeState(users) AS users, sumSimpleState(toUInt64(events)) AS events FROM wide GROUP BY dt, os;

-- name: total_users
SELECT groupBitmapMerge(users) FROM narrow;

-- name: daily_active
SELECT dt, groupBitmapMerge(users), sum(events) FROM narrow GROUP BY dt ORDER BY dt;

-- name: weekly_active_by_os
SELECT toMonday(dt) AS week, os, groupBitmapMerge(users) FROM narrow GROUP BY week, os ORDER BY week, os;
