-- name: devices_by_version
SELECT app_version, count(DISTINCT device_id) AS devices FROM events WHERE dt >= '2024-02-20' GROUP BY 1 ORDER BY 2 DESC, 1;

-- name: adoption_by_week
-- vary: WHERE => WHERE dt < '2031-07-01' AND
SELECT date_trunc('week', dt)::date AS week, app_version, count(DISTINCT device_id)
FROM events WHERE os <> 'web' GROUP BY 1, 2 ORDER BY 1, 2;

-- name: headline_numbers
SELECT count(*) AS events, count(DISTINCT user_id) AS users, count(DISTINCT device_id) AS devices,
       coalesce(sum(amount), 0) AS revenue
FROM events WHERE dt > '2024-02-10' AND dt <= '2024-03-11';

-- name: users_by_weekday
SELECT extract(isodow FROM dt) AS weekday, count(DISTINCT user_id), avg(duration_ms)
FROM events WHERE dt < '2024-03-04' GROUP BY 1 ORDER BY 1;

-- name: users_by_region
-- vary: FROM events => FROM events WHERE dt < '2032-07-01'
SELECT CASE WHEN country IN ('US', 'CA', 'MX', 'BR') THEN 'Americas'
            WHEN country IN ('DE', 'GB', 'FR', 'IT', 'ES', 'PL') THEN 'Europe' ELSE 'Other' END AS region,
       os, count(DISTINCT user_id), sum(amount)
FROM events GROUP BY 1, 2 ORDER BY 1, 2;

-- name: duration_histogram
SELECT duration_ms / 30000 AS half_minutes, count(*), count(DISTINCT user_id)
FROM events WHERE event_type = 'play' AND dt BETWEEN '2024-01-22' AND '2024-02-18' GROUP BY 1 ORDER BY 1;

-- name: products_sold_daily
-- vary: 'JP' => 'GB' | 'FR' | 'DE'
SELECT dt, count(DISTINCT product_id) AS products, sum(amount) AS revenue
FROM events WHERE event_type = 'purchase' AND country = 'JP' AND dt >= '2024-02-01' GROUP BY dt ORDER BY dt DESC;

-- name: conversion_by_country
SELECT country,
       round(100.0 * count(DISTINCT user_id) FILTER (WHERE event_type = 'purchase') / count(DISTINCT user_id), 1) AS pct
FROM events WHERE dt BETWEEN '2024-02-26' AND '2024-03-10' AND country IS NOT NULL GROUP BY 1 ORDER BY 1;

-- name: week_over_week
SELECT count(DISTINCT user_id) FILTER (WHERE dt >= '2024-03-06') AS this_week,
       count(DISTINCT user_id) FILTER (WHERE dt < '2024-03-06') AS last_week
FROM events WHERE dt BETWEEN '2024-02-28' AND '2024-03-12' AND os = 'android';

-- name: daily_change
SELECT dt, devices, devices - lag(devices) OVER (ORDER BY dt) AS change
FROM (SELECT dt, count(DISTINCT device_id) AS devices FROM events WHERE os = 'ios' AND dt > '2024-02-14' GROUP BY dt) d
ORDER BY dt;

-- name: platform_by_action
SELECT os, event_type, count(DISTINCT device_id), max(duration_ms)
FROM events WHERE dt BETWEEN '2024-02-01' AND '2024-02-29' GROUP BY CUBE (os, event_type) ORDER BY 1, 2;

-- name: slow_on_one_release
-- vary: 'IN' => 'BR' | 'ID' | 'US'
SELECT os, count(DISTINCT user_id), count(*) FROM events
WHERE app_version = '4.5' AND country = 'IN' AND duration_ms / 30000 >= 2 AND dt <= '2024-03-08' GROUP BY os ORDER BY os;
