-- A pg_roaringbitmap rollup on six dimensions. Users are numbered by country and first day, which keeps bitmaps dense.

-- name: build
CREATE UNLOGGED TABLE users AS
SELECT user_id, (row_number() OVER (ORDER BY min(country COLLATE "C"), min(dt)))::int AS id
FROM events WHERE user_id IS NOT NULL GROUP BY user_id;
ANALYZE users;
CREATE UNLOGGED TABLE wide AS
SELECT dt, country, os, page, event_type, is_push,
       coalesce(rb_build_agg(id) FILTER (WHERE id IS NOT NULL), rb_build('{}')) AS users,
       count(*)::int AS events, sum(amount) AS amount, sum(duration_ms) AS duration_ms
FROM events LEFT JOIN users USING (user_id) GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 2, 3, 4, 5, 6;
CREATE INDEX ON wide (dt, country, os);
ANALYZE wide;

-- name: total_users
SELECT rb_or_cardinality_agg(users) FROM wide;

-- name: daily_active
SELECT dt, rb_or_cardinality_agg(users), sum(events) FROM wide GROUP BY dt ORDER BY dt;

-- name: weekly_active_by_os
SELECT date_trunc('week', dt::timestamp)::date, os, rb_or_cardinality_agg(users) FROM wide GROUP BY 1, 2 ORDER BY 1, 2;

-- name: top_countries_in_range
SELECT country, rb_or_cardinality_agg(users), sum(amount)
FROM wide WHERE dt BETWEEN '2024-02-07' AND '2024-03-19' AND os IN ('ios', 'android')
GROUP BY country ORDER BY 2 DESC, country LIMIT 10;

-- name: one_narrow_slice
SELECT coalesce(rb_or_cardinality_agg(users), 0), sum(duration_ms) / sum(events) FROM wide
WHERE dt = '2024-03-15' AND country = 'DE' AND os = 'ios' AND is_push;

-- name: wide_result
SELECT dt, country, os, page, rb_or_cardinality_agg(users), sum(events) FROM wide GROUP BY 1, 2, 3, 4;
