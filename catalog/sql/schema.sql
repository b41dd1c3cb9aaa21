-- Everything here is created under search_path = pg_catalog, so the views mean
-- the same in every client's session. dialect.go fills in the names that start with a colon.
:heap_by_default
DO $$ BEGIN -- IF NOT EXISTS would ask for the right to create it, even where it was made for this role
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'cuboid') THEN CREATE SCHEMA cuboid; END IF;
END $$;
COMMENT ON SCHEMA cuboid IS 'Cube definitions and change tracking for Cuboid';

-- Every release keeps this as it is, but for the number. As a view, it costs a query nothing to check.
CREATE VIEW cuboid.format AS SELECT 1 AS version;

CREATE TABLE cuboid.definitions (
    id            bigint PRIMARY KEY,
    name          text NOT NULL,
    definition    text NOT NULL,
    search_path   text[] NOT NULL,
    author        text NOT NULL,
    live          boolean NOT NULL DEFAULT false, -- its first build has finished
    enabled       boolean NOT NULL DEFAULT true,
    refresh_every interval DEFAULT '0',           -- NULL is manual
    retention     text,
    max_staleness interval,
    max_size      text,
    max_bytes     bigint,
    order_by      text,
    shard_by      text,
    verify_sample double precision,
    workload      text,                           -- the shapes of the queries that it was last planned for
    approval      text NOT NULL,                  -- digest of the code that an administrator last ran for it
    problem       text,                           -- why the background refresh cannot go on
    distrusted    text,                           -- the generation in which verification found a difference
    tested_on     text,                           -- the version() that the self-test last ran on; NULL if the cube needs none
    test_problem  text,

    -- A generation is a build from nothing. The rest is NULL until the first one commits.
    generation  text,
    model       text,
    sources     oid[], -- the relations that the definition names
    tracked     oid[], -- those, the ones behind views, their descendants and ancestors, and row types
    described   oid[], -- those of them whose columns matter
    has_views   boolean,
    keyed       oid,   -- the table whose rows give the segment keys
    divided     oid,   -- that table, if its partitions have tokens of their own
    functions   oid[],
    watchers    oid[], -- the trigger functions
    watched     text[], -- the columns that they read
    types       oid[],
    fingerprint numeric,
    dimensions  text[],
    measures    text[],
    built_at    timestamptz,

    version      text, -- changes whenever a row of segment_versions does, or the tokens
    tokens       json,
    hashed       oid[], -- the tables that cuboid.tokens reads for it
    refreshed_at timestamptz,
    refresh_time interval,
    file_bytes   bigint -- of the files that cuboid_facts describes
);
CREATE :unique INDEX ON cuboid.definitions (name) WHERE live;

CREATE TABLE cuboid.secret (secret text PRIMARY KEY);

CREATE TABLE cuboid.segment_versions (
    cube    bigint REFERENCES cuboid.definitions ON DELETE CASCADE,
    key     bytea,           -- the value in binary form; empty for NULL
    value   text,
    version text,            -- NULL if retention leaves the segment upstream
    pinned  boolean NOT NULL, -- by a backfill, against retention
    rows    bigint NOT NULL,
    bytes   bigint,          -- NULL until some proxy has built it
    PRIMARY KEY (cube, key)
);

-- What the files say, of whichever proxy changed its own last.
CREATE TABLE cuboid.cuboid_facts (
    cube       bigint REFERENCES cuboid.definitions ON DELETE CASCADE,
    id         bigint, -- a bit for each dimension
    dimensions text[] NOT NULL,
    declared   boolean NOT NULL,
    rows       bigint NOT NULL,
    bytes      bigint NOT NULL,
    id_sets    boolean NOT NULL,
    hits       bigint NOT NULL, -- of all proxies
    PRIMARY KEY (cube, id)
);

CREATE TABLE cuboid.dimension_facts (
    cube        bigint REFERENCES cuboid.definitions ON DELETE CASCADE,
    position    integer,
    dimension   text NOT NULL,
    hidden      boolean NOT NULL,
    cardinality bigint NOT NULL,
    encoding    text NOT NULL,
    sort_order  integer,
    determines  text[] NOT NULL,
    PRIMARY KEY (cube, position)
);

CREATE TABLE cuboid.distinct_facts (
    cube                 bigint REFERENCES cuboid.definitions ON DELETE CASCADE,
    position             integer,
    measure              text NOT NULL,
    additive             text[] NOT NULL,
    additive_per_segment text[] NOT NULL,
    not_additive         text[] NOT NULL,
    PRIMARY KEY (cube, position)
);

-- Each definition that has been live under a name.
CREATE TABLE cuboid.history (
    name        text,
    version     integer,
    definition  text NOT NULL,
    search_path text[] NOT NULL,
    sources     oid[] NOT NULL,
    created_at  timestamptz NOT NULL,
    created_by  text NOT NULL,
    PRIMARY KEY (name, version)
);

-- The tables that are written after each refresh. They go by name, so that a dump restores with or without them.
CREATE TABLE cuboid.followers (
    target_schema text,
    target_table  text,
    cube          text NOT NULL,
    marker        text NOT NULL, -- this and the next three are '' if not given
    label         text NOT NULL,
    first         text NOT NULL,
    last          text NOT NULL,
    pending       bytea[] NOT NULL, -- the segments refreshed since exported_at, as in cuboid.changes
    problem       text,
    exported_at   timestamptz NOT NULL,
    PRIMARY KEY (target_schema, target_table)
);

-- The segments that each transaction wrote to; a key of one zero byte means all.
-- A transaction can conflict only with its own rows, so writers never wait here.
CREATE TABLE cuboid.changes (
    cube    bigint,
    key     bytea,
    xid     bigint,
    started timestamptz,
    PRIMARY KEY (cube, key, xid, started)
) :log_storage;

-- A cluster keeps every table on its segments. So there the columns that a query checks are also posted as this
-- view's comment, which lives on the coordinator and follows snapshots like any row. None of them is a secret.
CREATE VIEW cuboid.standing AS
SELECT id, generation, version, live, enabled, distrusted, verify_sample, refreshed_at, max_staleness, tested_on, test_problem,
       has_views, tracked, described, functions, watchers, watched, types, divided, hashed, fingerprint
FROM cuboid.definitions;

CREATE VIEW cuboid.posted AS
SELECT s.* FROM pg_description, unnest(description::cuboid.standing[]) s
WHERE objoid = 'cuboid.standing'::regclass AND classoid = 'pg_class'::regclass AND objsubid = 0;

:functions

-- What each served query reads, in its own snapshot and as its own role.
CREATE VIEW cuboid.status AS
SELECT id, generation, version, live AND enabled AS enabled,
       :changed AS changed,
       :fingerprint IS DISTINCT FROM fingerprint AS altered,
       refreshed_at + max_staleness > clock_timestamp() AS recent,
       CASE WHEN functions <> '{}' THEN NOT EXISTS (SELECT FROM unnest(functions) f WHERE NOT has_function_privilege(f, 'execute')) END AS executable,
       distrusted = generation AS distrusted, verify_sample,
       CASE WHEN divided <> 0 THEN cuboid.layout(divided) END AS layout,
       CASE WHEN tested_on IS NULL THEN NULL WHEN tested_on = version() THEN 'the self-test failed: ' || test_problem
            ELSE 'the self-test has yet to run on this version of the server' END AS untested
FROM :standing :first_change;

-- The relations that this transaction has locked, and that were made, emptied or rewritten since its snapshot was taken.
CREATE VIEW cuboid.rewritten AS
SELECT relation FROM pg_locks WHERE :own_locks AND relation >= 16384 AND pg_relation_filenode(relation) IS NOT NULL
    AND pg_relation_filenode(relation) IS DISTINCT FROM (SELECT relfilenode FROM pg_class c WHERE c.oid = relation);

CREATE VIEW cuboid.meanings AS :meanings;

CREATE VIEW cuboid.readable WITH (security_barrier) AS SELECT * FROM cuboid.definitions WHERE cuboid.may_know(sources);

CREATE VIEW cuboid.cuboids WITH (security_barrier) AS
SELECT name AS cube, f.dimensions, declared, rows, bytes, hits, id_sets
FROM cuboid.readable d JOIN cuboid.cuboid_facts f ON cube = d.id WHERE live;

CREATE VIEW cuboid.dimensions WITH (security_barrier) AS
SELECT name AS cube, position, dimension, hidden, cardinality, encoding, sort_order, determines
FROM cuboid.readable JOIN cuboid.dimension_facts ON cube = id WHERE live;

CREATE VIEW cuboid.additivity WITH (security_barrier) AS
SELECT name AS cube, measure, additive, additive_per_segment, not_additive
FROM cuboid.readable JOIN cuboid.distinct_facts ON cube = id WHERE live;

CREATE VIEW cuboid.versions WITH (security_barrier) AS
SELECT name AS cube, version, current, created_at, created_by, definition
FROM (SELECT *, version = max(version) OVER (PARTITION BY name) AS current FROM cuboid.history) h
WHERE name IN (SELECT name FROM cuboid.readable WHERE live) AND (current OR cuboid.may_know(sources));

CREATE VIEW cuboid.exports WITH (security_barrier) AS
SELECT cube, format('%I.%I', target_schema, target_table) AS target,
       CASE WHEN problem IS NOT NULL THEN 'failed' WHEN pending <> '{}' THEN 'behind' ELSE 'ready' END AS state, problem AS reason,
       nullif(first, '') AS first, nullif(last, '') AS last, nullif(marker, '') AS marker, nullif(label, '') AS label, exported_at
FROM cuboid.followers WHERE cube IN (SELECT name FROM cuboid.readable WHERE live);

CREATE VIEW cuboid.segments AS
SELECT name AS cube, value AS range, rows, bytes,
       CASE WHEN altered OR changed && ARRAY[key, '\x00'] THEN 'changed' WHEN v.version IS NULL THEN 'upstream'
            WHEN bytes IS NULL THEN 'unbuilt' ELSE 'ready' END AS state
FROM cuboid.readable d JOIN (SELECT id, altered, changed FROM cuboid.status OFFSET 0) s USING (id) JOIN cuboid.segment_versions v ON cube = id
WHERE live;

CREATE VIEW cuboid.cubes AS
SELECT name,
       CASE WHEN NOT live THEN 'building' WHEN NOT d.enabled THEN 'disabled' WHEN distrusted = generation THEN 'distrusted'
            WHEN untested IS NOT NULL THEN 'untested' WHEN altered OR '\x00' = ANY (changed) OR NOT recent THEN 'stale'
            WHEN changed <> '{}' THEN 'changed' WHEN unbuilt THEN 'building' ELSE 'ready' END AS state,
       coalesce(problem, untested, CASE WHEN NOT live THEN NULL
                              WHEN distrusted = generation THEN 'an answer differed from the database''s; REFRESH CUBE builds it anew'
                              WHEN altered THEN 'a table, function or type behind the cube was altered'
                              WHEN changed <> '{}' THEN 'a source table was written to'
                              WHEN NOT recent THEN 'the cube is older than max_staleness' END) AS reason,
       coalesce(sources::regclass[]::text[], '{}') AS sources,
       dimensions, measures, coalesce(segments, 0) AS segments, rows, coalesce(file_bytes, bytes) AS bytes,
       CASE WHEN refresh_every IS NULL THEN 'manual' WHEN refresh_every = '0' THEN 'auto' ELSE refresh_every::text END AS refresh,
       retention, max_staleness, max_size, order_by, shard_by, verify_sample, built_at, refreshed_at, refresh_time, definition
FROM cuboid.readable d
LEFT JOIN (SELECT id, altered, changed, recent, untested FROM cuboid.status OFFSET 0) s USING (id)
LEFT JOIN (SELECT cube, count(*), sum(rows)::bigint, sum(bytes)::bigint, bool_or(version IS NOT NULL AND bytes IS NULL)
           FROM cuboid.segment_versions GROUP BY cube) v (id, segments, rows, bytes, unbuilt) USING (id);

DO $$
DECLARE
    role text;
BEGIN
    -- Default privileges may have let others edit the log.
    FOR role IN
        SELECT DISTINCT quote_ident(pg_get_userbyid(grantee)) FROM pg_default_acl, aclexplode(defaclacl)
        WHERE grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user))
        UNION SELECT 'PUBLIC'
    LOOP
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA cuboid FROM %1$s; REVOKE CREATE ON SCHEMA cuboid FROM %1$s', role);
    END LOOP;
    -- The database's owner must be able to dump it.
    SELECT quote_ident(coalesce((SELECT rolname FROM pg_roles WHERE rolname = 'pg_database_owner'), pg_get_userbyid(datdba)))
    INTO role FROM pg_database WHERE datname = current_database();
    EXECUTE format('GRANT SELECT ON ALL TABLES IN SCHEMA cuboid TO %s', role);
END
$$;
GRANT USAGE ON SCHEMA cuboid TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA cuboid TO PUBLIC;
GRANT SELECT ON cuboid.format, cuboid.status, cuboid.rewritten, cuboid.meanings, cuboid.cubes, cuboid.segments, cuboid.cuboids, cuboid.dimensions, cuboid.additivity,
    cuboid.versions, cuboid.exports TO PUBLIC;
