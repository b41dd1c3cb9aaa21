CREATE CUBE releases WITH (partition_by = dt) AS
SELECT dt, app_version, os, country, event_type, duration_ms / 30000 AS half_minutes,
       count(*), sum(amount), sum(duration_ms), max(duration_ms),
       count(DISTINCT device_id), count(DISTINCT user_id), count(DISTINCT product_id)
FROM events
GROUP BY 1, 2, 3, 4, 5, 6;
