-- Raw rows, sorted for the dashboard's filters, with the lookup joined in and device ids as integers.

-- name: build
CREATE TABLE events ENGINE = MergeTree ORDER BY (dt, event_type, country, os) SETTINGS allow_nullable_key = 1 AS
SELECT dt, user_id, reinterpretAsUInt128(unhex(device_id)) AS device_id,
       toLowCardinality(country) AS country, toLowCardinality(os) AS os, toLowCardinality(page) AS page,
       toLowCardinality(event_type) AS event_type, is_push, toLowCardinality(department) AS department, amount, duration_ms
FROM file({folder:String} || '/events.csv', CSV,
          'event_id Int64, ts String, dt Date, user_id Nullable(Int64), device_id String, country Nullable(String),
           os String, app_version String, page String, event_type String, is_push Bool, product_id Int32,
           amount Nullable(Decimal(12, 2)), duration_ms Int32') e
LEFT JOIN file({folder:String} || '/products.csv', CSV, 'product_id Int32, name String, category String, department String') p
USING (product_id);
OPTIMIZE TABLE events FINAL;

-- name: total_users
SELECT uniqExact(user_id) FROM events;

-- name: daily_active
SELECT dt, uniqExact(user_id), count() FROM events GROUP BY dt ORDER BY dt;

-- name: weekly_active_by_os
SELECT toMonday(dt) AS week, os, uniqExact(user_id) FROM events GROUP BY week, os ORDER BY week, os;

-- name: monthly_devices_by_country
SELECT toStartOfMonth(dt) AS month, country, uniqExact(device_id) FROM events GROUP BY month, country ORDER BY month, country;

-- name: top_countries_in_range
SELECT country, uniqExact(user_id) AS users, sum(amount)
FROM events WHERE dt BETWEEN '2024-02-07' AND '2024-03-19' AND os IN ('ios', 'android')
GROUP BY country ORDER BY users DESC, country LIMIT 10;

-- name: funnel_by_page
SELECT page, uniqExactIf(user_id, event_type = 'view'), uniqExactIf(user_id, event_type = 'click'),
       uniqExactIf(user_id, event_type = 'purchase')
FROM events WHERE dt >= '2024-03-01' GROUP BY page ORDER BY page;

-- name: one_narrow_slice
SELECT uniqExact(user_id), avgOrNull(duration_ms) FROM events
WHERE dt = '2024-03-15' AND country = 'DE' AND os = 'ios' AND is_push;

-- name: revenue_without_distinct
SELECT dt, os, sum(amount), avg(amount), max(amount), count() FROM events GROUP BY dt, os ORDER BY dt, os;

-- name: buyers_by_department
SELECT department, uniqExact(user_id) AS buyers, round(toDecimal64(sum(amount), 6) / buyers, 2)
FROM events WHERE event_type = 'purchase' AND department != ''
GROUP BY department HAVING count() > 100 ORDER BY buyers DESC, department;

-- name: rollup_country_os
SELECT country, os, grouping(country, os) AS level, uniqExact(user_id), count()
FROM events WHERE dt >= '2024-03-01' GROUP BY ROLLUP (country, os) ORDER BY level, country, os
SETTINGS group_by_use_nulls = 1;

-- name: share_of_total
SELECT event_type, uniqExact(device_id), round(100 * count() / sum(count()) OVER (), 1)
FROM events WHERE country IS NOT NULL AND country NOT IN ('US', 'IN') AND page LIKE '%e%' GROUP BY event_type ORDER BY event_type;

-- name: wide_result
SELECT dt, country, os, page, uniqExact(user_id), count() FROM events GROUP BY dt, country, os, page;
