-- A groupBitmap rollup on six dimensions. Users are numbered by country and first day, which keeps bitmaps dense.

-- name: build
CREATE TABLE users ENGINE = Memory AS
SELECT user_id, toUInt32(row_number() OVER (ORDER BY any(country), min(dt))) AS id
FROM events WHERE user_id IS NOT NULL GROUP BY user_id;
CREATE TABLE wide ENGINE = AggregatingMergeTree ORDER BY (dt, country, os, page, event_type, is_push)
SETTINGS allow_nullable_key = 1, index_granularity = 256, min_bytes_for_wide_part = 0 AS
SELECT dt, country, os, page, event_type, is_push, groupBitmapStateIf(id, id > 0) AS users,
       sumSimpleState(toUInt64(1)) AS events, sumSimpleState(toDecimal128(amount, 2)) AS amount,
       sumSimpleState(toInt64(duration_ms)) AS duration_ms
FROM events LEFT JOIN users USING (user_id) GROUP BY dt, country, os, page, event_type, is_push;
OPTIMIZE TABLE wide FINAL;

-- name: total_users
SELECT groupBitmapMerge(users) FROM wide;

-- name: daily_active
SELECT dt, groupBitmapMerge(users), sum(events) FROM wide GROUP BY dt ORDER BY dt;

-- name: weekly_active_by_os
SELECT toMonday(dt) AS week, os, groupBitmapMerge(users) FROM wide GROUP BY week, os ORDER BY week, os;

-- name: top_countries_in_range
SELECT country, groupBitmapMerge(users) AS n, sum(amount)
FROM wide WHERE dt BETWEEN '2024-02-07' AND '2024-03-19' AND os IN ('ios', 'android')
GROUP BY country ORDER BY n DESC, country LIMIT 10;

-- name: one_narrow_slice
SELECT groupBitmapMerge(users), sum(duration_ms) / nullIf(sum(events), 0) FROM wide
WHERE dt = '2024-03-15' AND country = 'DE' AND os = 'ios' AND is_push;

-- name: wide_result
SELECT dt, country, os, page, groupBitmapMerge(users), sum(events) FROM wide GROUP BY dt, country, os, page;
