-- A second pg_roaringbitmap rollup, on day and platform. Its large bitmaps are stored uncompressed.

-- name: build
CREATE UNLOGGED TABLE narrow (dt date, os text, users roaringbitmap, events int);
ALTER TABLE narrow ALTER users SET STORAGE EXTERNAL;
INSERT INTO narrow SELECT dt, os, rb_or_agg(users), sum(events) FROM wide GROUP BY 1, 2 ORDER BY 1, 2;
ANALYZE narrow;

-- name: total_users
SELECT rb_or_cardinality_agg(users) FROM narrow;

-- name: daily_active
SELECT dt, rb_or_cardinality_agg(users), sum(events) FROM narrow GROUP BY dt ORDER BY dt;

-- name: weekly_active_by_os
SELECT date_trunc('week', dt::timestamp)::date, os, rb_or_cardinality_agg(users) FROM narrow GROUP BY 1, 2 ORDER BY 1, 2;
