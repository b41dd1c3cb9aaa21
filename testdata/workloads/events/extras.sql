-- name: columns
SELECT dt, country, os, page, event_type, is_push, product_id, amount, duration_ms, user_id, device_id FROM events

-- name: joined
SELECT dt, country, os, page, event_type, is_push, p.department, p.category, amount, duration_ms, user_id, device_id
FROM events LEFT JOIN products p USING (product_id)

-- name: touch
WITH gone AS (DELETE FROM events WHERE ctid = (SELECT ctid FROM events ORDER BY dt DESC LIMIT 1) RETURNING *)
INSERT INTO events TABLE gone;
