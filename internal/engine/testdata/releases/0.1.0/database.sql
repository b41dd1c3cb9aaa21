--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: cuboid; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA cuboid;


--
-- Name: SCHEMA cuboid; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON SCHEMA cuboid IS 'Cube definitions and change tracking for Cuboid';


--
-- Name: common_moment(); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.common_moment() RETURNS text
    LANGUAGE sql
    AS $$SELECT CASE WHEN NOT pg_catalog.pg_is_in_recovery() AND pg_catalog.txid_current_if_assigned() IS NULL THEN pg_catalog.concat(
		pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'), ' ', pg_catalog.txid_current_snapshot()) END$$;


--
-- Name: enabled(); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.enabled() RETURNS text
    LANGUAGE sql STABLE
    AS $$SELECT pg_catalog.current_setting('cuboid.enabled', true)$$;


--
-- Name: find_collation(text); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.find_collation(text) RETURNS oid
    LANGUAGE sql STABLE STRICT
    AS $_$SELECT pg_catalog.to_regcollation($1)::pg_catalog.oid$_$;


--
-- Name: hash(anyelement, bigint); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.hash(anyelement, bigint) RETURNS bigint
    LANGUAGE sql STABLE
    AS $_$
    SELECT pg_catalog.concat('x', pg_catalog.md5(pg_catalog.concat($1, ' ', $2)))::bit(64)::bigint
$_$;


--
-- Name: layout(oid); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.layout(root oid) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT concat(sum(cuboid.hash(shape, leaf::bigint)), ' ', count(*)) FROM cuboid.leaves(root));
END
$$;


--
-- Name: leaves(oid); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.leaves(root oid) RETURNS TABLE(leaf oid, shape text)
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE below (id, path) AS (
        SELECT inhrelid, concat(xmin) FROM pg_inherits WHERE inhparent = root
        UNION ALL
        SELECT inhrelid, concat(path, ' ', i.xmin) FROM pg_inherits i JOIN below ON inhparent = id
    )
    SELECT id, concat_ws(' ', paths, pg_relation_filenode(id), checks)
    FROM (SELECT id, string_agg(path, ',' ORDER BY path COLLATE "C") FROM below GROUP BY id) tree (id, paths)
    LEFT JOIN (SELECT conrelid, sum(cuboid.hash(k.oid, k.xmin::text::bigint)) FROM pg_constraint k WHERE contype = 'c' AND conrelid IN (SELECT id FROM below)
               GROUP BY conrelid) constraints (relation, checks) ON relation = id
    WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = id);
END
$$;


--
-- Name: may_know(oid[]); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.may_know(sources oid[]) RETURNS boolean
    LANGUAGE sql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT has_table_privilege('cuboid.definitions'::regclass, 'select') OR (
        SELECT bool_and(coalesce(has_table_privilege(t, 'select') AND NOT cuboid.secured(t) AND has_schema_privilege(relnamespace, 'usage'), false))
        FROM unnest(sources) t LEFT JOIN pg_class c ON c.oid = t)
$$;


--
-- Name: moment(); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.moment() RETURNS text
    LANGUAGE sql
    AS $$SELECT CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.txid_current_snapshot()::pg_catalog.text END$$;


--
-- Name: secured(oid); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.secured(oid) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$SELECT pg_catalog.row_security_active($1)$_$;


--
-- Name: tokens(oid[]); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.tokens(tables oid[]) RETURNS TABLE(relation regclass, token text)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    AS $_$
DECLARE
    parts text;
    bytes numeric;
BEGIN
    IF NOT pg_has_role(session_user, current_user, 'member') AND (tables <@ ARRAY(SELECT unnest(hashed) FROM cuboid.definitions)) IS NOT TRUE THEN
        RAISE insufficient_privilege;
    END IF;
    SELECT string_agg(coalesce(NULL,
        format('SELECT %s::oid, md5(record_send(ROW(t.*))) FROM ONLY %s t', c.oid, c.oid::regclass)), ' UNION ALL '),
        sum(pg_table_size(c.oid))
    INTO parts, bytes FROM pg_class c
    WHERE c.oid = ANY (tables) AND relkind IN ('r', 'm') AND pg_relation_filenode(c.oid) IS NOT NULL; -- a table can become a view
    IF bytes > 2 * 16777216 THEN -- they have grown since the last refresh, and the next will say so
        RETURN QUERY SELECT NULL::regclass, concat('too large at ', clock_timestamp(), random()); -- equal to no other
    ELSIF parts IS NOT NULL THEN
        RETURN QUERY EXECUTE format($$
            SELECT id::regclass, md5(concat_ws(' ', secret, id, parts, digest))
            FROM (SELECT id, count(*), sum(cuboid.hash(part, 0)) FROM (%s) parts (id, part) GROUP BY id) sums (id, parts, digest), cuboid.secret
        $$, parts);
    END IF;
END
$_$;


--
-- Name: watch_461333119630_7c4e39a8(); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.watch_461333119630_7c4e39a8() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$-- Logs the segments that a statement changed. It runs as Cuboid's role, so it calls
-- only Postgres's own functions, and whatever goes wrong means "everything".
DECLARE
    keys bytea[] := '{}';
BEGIN
    IF TG_WHEN = 'BEFORE' THEN
        -- Spares the row trigger for the rest of the transaction.
        PERFORM set_config('cuboid.noted_461333119630', 'on', true);
        IF TG_OP <> 'TRUNCATE' THEN RETURN NULL; END IF;
        keys := ARRAY[decode('00', 'hex')];
    ELSE
        BEGIN
            IF TG_LEVEL = 'STATEMENT' THEN
                IF TG_OP <> 'DELETE' THEN 
                    keys := keys || ARRAY(SELECT substr(record_send(ROW(k)), 13)
                        FROM (SELECT DISTINCT t0.day FROM new_rows t0 LIMIT 5000 + 1) written (k));
                END IF;
                IF TG_OP <> 'INSERT' THEN 
                    keys := keys || ARRAY(SELECT substr(record_send(ROW(k)), 13)
                        FROM (SELECT DISTINCT t0.day FROM old_rows t0 LIMIT 5000 + 1) written (k));
                END IF;
            ELSE
                IF TG_OP <> 'DELETE' THEN 
                    keys := keys || ARRAY(SELECT substr(record_send(ROW(k)), 13)
                        FROM (SELECT DISTINCT t0.day FROM (SELECT NEW.*) t0 LIMIT 5000 + 1) written (k));
                END IF;
                IF TG_OP <> 'INSERT' THEN 
                    keys := keys || ARRAY(SELECT substr(record_send(ROW(k)), 13)
                        FROM (SELECT DISTINCT t0.day FROM (SELECT OLD.*) t0 LIMIT 5000 + 1) written (k));
                END IF;
            END IF;
            IF cardinality(keys) > 5000 THEN keys := ARRAY[decode('00', 'hex')]; END IF;
        EXCEPTION WHEN OTHERS THEN
            keys := ARRAY[decode('00', 'hex')];
        END;
    END IF;

    IF cardinality(keys) = 1 THEN
        INSERT INTO cuboid.changes VALUES (461333119630, keys[1], txid_current(), now()) ON CONFLICT DO NOTHING;
    ELSE
        INSERT INTO cuboid.changes SELECT 461333119630, unnest(keys), txid_current(), now() ON CONFLICT DO NOTHING;
    END IF;

    -- Now and then a writer removes the older rows that its own have just made redundant, so that
    -- the log stays short with no refresh. A serializable one would risk a conflict by reading them.
    IF hashint8(txid_current()) & 255 = 0 AND current_setting('transaction_isolation') <> 'serializable' THEN
        BEGIN
            DELETE FROM cuboid.changes WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM cuboid.changes c WHERE c.cube = 461333119630 AND c.key = ANY (keys) AND c.xid <> txid_current()
                LIMIT 10000 FOR UPDATE SKIP LOCKED));
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
    END IF;
    RETURN NULL;
END
$$;


--
-- Name: watch_461333119630_e24aa91c(); Type: FUNCTION; Schema: cuboid; Owner: -
--

CREATE FUNCTION cuboid.watch_461333119630_e24aa91c() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$-- Logs the segments that a statement changed. It runs as Cuboid's role, so it calls
-- only Postgres's own functions, and whatever goes wrong means "everything".
DECLARE
    keys bytea[] := '{}';
BEGIN
    IF TG_WHEN = 'BEFORE' THEN
        -- Spares the row trigger for the rest of the transaction.
        PERFORM set_config('cuboid.noted_461333119630', 'on', true);
        IF TG_OP <> 'TRUNCATE' THEN RETURN NULL; END IF;
        keys := ARRAY[decode('00', 'hex')];
    ELSE
        BEGIN
            IF TG_LEVEL = 'ROW' THEN
                keys := ARRAY[decode('00', 'hex')];
            ELSIF TG_OP = 'INSERT' THEN
                keys := ARRAY(SELECT decode('00', 'hex') FROM new_rows LIMIT 1);
            ELSIF TG_OP = 'UPDATE' THEN -- of the columns that the cube uses
                keys := ARRAY(SELECT decode('00', 'hex') FROM (SELECT record_send(ROW("t0"."id", "t0"."category")) FROM old_rows t0
                    EXCEPT ALL SELECT record_send(ROW("t0"."id", "t0"."category")) FROM new_rows t0) changed LIMIT 1);
            ELSE
                keys := ARRAY(SELECT decode('00', 'hex') FROM old_rows LIMIT 1);
            END IF;
        EXCEPTION WHEN OTHERS THEN
            keys := ARRAY[decode('00', 'hex')];
        END;
    END IF;

    IF cardinality(keys) = 1 THEN
        INSERT INTO cuboid.changes VALUES (461333119630, keys[1], txid_current(), now()) ON CONFLICT DO NOTHING;
    ELSE
        INSERT INTO cuboid.changes SELECT 461333119630, unnest(keys), txid_current(), now() ON CONFLICT DO NOTHING;
    END IF;

    -- Now and then a writer removes the older rows that its own have just made redundant, so that
    -- the log stays short with no refresh. A serializable one would risk a conflict by reading them.
    IF hashint8(txid_current()) & 255 = 0 AND current_setting('transaction_isolation') <> 'serializable' THEN
        BEGIN
            DELETE FROM cuboid.changes WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM cuboid.changes c WHERE c.cube = 461333119630 AND c.key = ANY (keys) AND c.xid <> txid_current()
                LIMIT 10000 FOR UPDATE SKIP LOCKED));
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
    END IF;
    RETURN NULL;
END
$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: definitions; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.definitions (
    id bigint NOT NULL,
    name text NOT NULL,
    definition text NOT NULL,
    search_path text[] NOT NULL,
    author text NOT NULL,
    live boolean DEFAULT false NOT NULL,
    enabled boolean DEFAULT true NOT NULL,
    refresh_every interval DEFAULT '00:00:00'::interval,
    retention text,
    max_staleness interval,
    max_size text,
    max_bytes bigint,
    order_by text,
    shard_by text,
    verify_sample double precision,
    workload text,
    approval text NOT NULL,
    problem text,
    distrusted text,
    tested_on text,
    test_problem text,
    generation text,
    model text,
    sources oid[],
    tracked oid[],
    described oid[],
    has_views boolean,
    keyed oid,
    divided oid,
    functions oid[],
    watchers oid[],
    watched text[],
    types oid[],
    fingerprint numeric,
    dimensions text[],
    measures text[],
    built_at timestamp with time zone,
    version text,
    tokens json,
    hashed oid[],
    refreshed_at timestamp with time zone,
    refresh_time interval,
    file_bytes bigint
);


--
-- Name: distinct_facts; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.distinct_facts (
    cube bigint NOT NULL,
    "position" integer NOT NULL,
    measure text NOT NULL,
    additive text[] NOT NULL,
    additive_per_segment text[] NOT NULL,
    not_additive text[] NOT NULL
);


--
-- Name: readable; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.readable WITH (security_barrier='true') AS
 SELECT definitions.id,
    definitions.name,
    definitions.definition,
    definitions.search_path,
    definitions.author,
    definitions.live,
    definitions.enabled,
    definitions.refresh_every,
    definitions.retention,
    definitions.max_staleness,
    definitions.max_size,
    definitions.max_bytes,
    definitions.order_by,
    definitions.shard_by,
    definitions.verify_sample,
    definitions.workload,
    definitions.approval,
    definitions.problem,
    definitions.distrusted,
    definitions.tested_on,
    definitions.test_problem,
    definitions.generation,
    definitions.model,
    definitions.sources,
    definitions.tracked,
    definitions.described,
    definitions.has_views,
    definitions.keyed,
    definitions.divided,
    definitions.functions,
    definitions.watchers,
    definitions.watched,
    definitions.types,
    definitions.fingerprint,
    definitions.dimensions,
    definitions.measures,
    definitions.built_at,
    definitions.version,
    definitions.tokens,
    definitions.hashed,
    definitions.refreshed_at,
    definitions.refresh_time,
    definitions.file_bytes
   FROM cuboid.definitions
  WHERE cuboid.may_know(definitions.sources);


--
-- Name: additivity; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.additivity WITH (security_barrier='true') AS
 SELECT readable.name AS cube,
    distinct_facts.measure,
    distinct_facts.additive,
    distinct_facts.additive_per_segment,
    distinct_facts.not_additive
   FROM (cuboid.readable
     JOIN cuboid.distinct_facts ON ((distinct_facts.cube = readable.id)))
  WHERE readable.live;


--
-- Name: changes; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.changes (
    cube bigint NOT NULL,
    key bytea NOT NULL,
    xid bigint NOT NULL,
    started timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate=off);


--
-- Name: segment_versions; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.segment_versions (
    cube bigint NOT NULL,
    key bytea NOT NULL,
    value text,
    version text,
    pinned boolean NOT NULL,
    rows bigint NOT NULL,
    bytes bigint
);


--
-- Name: status; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.status AS
 SELECT definitions.id,
    definitions.generation,
    definitions.version,
    (definitions.live AND definitions.enabled) AS enabled,
        CASE
            WHEN (log.first IS NULL) THEN '{}'::bytea[]
            WHEN (has_table_privilege(('cuboid.changes'::regclass)::oid, 'select'::text) OR (has_table_privilege(definitions.keyed, 'select'::text) AND (NOT row_security_active(definitions.keyed)) AND has_schema_privilege(( SELECT pg_class.relnamespace
               FROM pg_class
              WHERE (pg_class.oid = definitions.keyed)), 'usage'::text))) THEN ARRAY( WITH RECURSIVE keys(key) AS (
                     SELECT log.first
                    UNION ALL
                     SELECT ( SELECT c.key
                               FROM cuboid.changes c
                              WHERE ((c.cube = definitions.id) AND (c.key > keys_1.key))
                              ORDER BY c.key
                             LIMIT 1) AS key
                       FROM keys keys_1
                      WHERE (keys_1.key IS NOT NULL)
                    )
             SELECT keys.key
               FROM keys
              WHERE (keys.key IS NOT NULL))
            ELSE '{"\\x00"}'::bytea[]
        END AS changed,
    (( SELECT sum(hashtextextended(parts.part, (0)::bigint)) AS sum
           FROM ( SELECT concat_ws(' '::text, 'relation', c.oid, c.relname, ( SELECT n.nspname
                           FROM pg_namespace n
                          WHERE (n.oid = c.relnamespace)), pg_relation_filenode((c.oid)::regclass), c.relfilenode,
                        CASE c.relkind
                            WHEN 'm'::"char" THEN (c.xmin)::text
                            WHEN 'v'::"char" THEN (( SELECT sum(((r.xmin)::text)::bigint) AS sum
                               FROM pg_rewrite r
                              WHERE (r.ev_class = c.oid)))::text
                            ELSE NULL::text
                        END, (c.secured AND definitions.has_views),
                        CASE
                            WHEN (c.oid = ANY (definitions.described)) THEN ( SELECT concat_ws(' '::text, min(((a.xmin)::text)::bigint), sum(hashnameextended(a.attname, (hashoidextended(a.atttypid, hashoidextended(a.attcollation, (a.attnum)::bigint)) # (a.atttypmod)::bigint))), sum(((a.xmin)::text)::bigint) FILTER (WHERE (((a.attname)::text = ANY (definitions.watched)) OR (a.attgenerated = 'v'::"char")))) AS concat_ws
                               FROM pg_attribute a
                              WHERE ((a.attrelid = c.oid) AND (a.attnum > 0) AND (NOT a.attisdropped)))
                            ELSE NULL::text
                        END, ( SELECT sum(hashoidextended(g.oid, ((g.xmin)::text)::bigint)) AS sum
                           FROM pg_trigger g
                          WHERE ((g.tgrelid = c.oid) AND (g.tgfoid = ANY (definitions.watchers)))), ( SELECT sum(hashoidextended(i.inhparent, ((i.xmin)::text)::bigint)) AS sum
                           FROM pg_inherits i
                          WHERE (i.inhrelid = c.oid)), ( SELECT sum(hashoidextended(pg_inherits.inhrelid, (0)::bigint)) AS sum
                           FROM pg_inherits
                          WHERE ((pg_inherits.inhparent = c.oid) AND (c.oid <> definitions.divided))), (c.relhassubclass AND (EXISTS ( SELECT
                           FROM pg_foreign_data_wrapper)))) AS concat_ws
                   FROM unnest(definitions.tracked) t(t),
                    LATERAL ( SELECT pg_class.oid,
                            pg_class.xmin,
                            pg_class.relname,
                            pg_class.relnamespace,
                            pg_class.relkind,
                            pg_class.relfilenode,
                            pg_class.relhassubclass,
                            pg_class.relrowsecurity AS secured
                           FROM pg_class
                          WHERE (pg_class.oid = t.t)
                         OFFSET 0) c
                UNION ALL
                 SELECT concat_ws(' '::text, 'function', p.oid, p.xmin) AS concat_ws
                   FROM pg_proc p
                  WHERE (p.oid = ANY ((definitions.functions || definitions.watchers)))
                UNION ALL
                 SELECT concat_ws(' '::text, 'type', y.oid, y.xmin, ( SELECT sum(hashnameextended(e.enumlabel, (e.oid)::bigint)) AS sum
                           FROM pg_enum e
                          WHERE (e.enumtypid = y.oid))) AS concat_ws
                   FROM pg_type y
                  WHERE (y.oid = ANY (definitions.types))
                UNION ALL
                 SELECT concat_ws(' '::text, 'cast', c.oid, c.xmin) AS concat_ws
                   FROM pg_cast c
                  WHERE (c.oid >= (16384)::oid)
                UNION ALL
                 SELECT concat_ws(' '::text, 'operator', o.oid) AS concat_ws
                   FROM pg_operator o
                  WHERE ((o.oid >= (16384)::oid) AND (o.oprleft < (16384)::oid) AND (o.oprright < (16384)::oid) AND (o.oprname = ANY ('{=,<>,<,<=,>,>=}'::name[])))) parts(part)) IS DISTINCT FROM definitions.fingerprint) AS altered,
    ((definitions.refreshed_at + definitions.max_staleness) > clock_timestamp()) AS recent,
        CASE
            WHEN (definitions.functions <> '{}'::oid[]) THEN (NOT (EXISTS ( SELECT
               FROM unnest(definitions.functions) f(f)
              WHERE (NOT has_function_privilege(f.f, 'execute'::text)))))
            ELSE NULL::boolean
        END AS executable,
    (definitions.distrusted = definitions.generation) AS distrusted,
    definitions.verify_sample,
        CASE
            WHEN (definitions.divided <> (0)::oid) THEN cuboid.layout(definitions.divided)
            ELSE NULL::text
        END AS layout,
        CASE
            WHEN (definitions.tested_on IS NULL) THEN NULL::text
            WHEN (definitions.tested_on = version()) THEN ('the self-test failed: '::text || definitions.test_problem)
            ELSE 'the self-test has yet to run on this version of the server'::text
        END AS untested
   FROM cuboid.definitions,
    LATERAL ( SELECT ( SELECT changes.key
                   FROM cuboid.changes
                  WHERE (changes.cube = definitions.id)
                  ORDER BY changes.key
                 LIMIT 1) AS key
         OFFSET 0) log(first);


--
-- Name: cubes; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.cubes AS
 SELECT d.name,
        CASE
            WHEN (NOT d.live) THEN 'building'::text
            WHEN (NOT d.enabled) THEN 'disabled'::text
            WHEN (d.distrusted = d.generation) THEN 'distrusted'::text
            WHEN (s.untested IS NOT NULL) THEN 'untested'::text
            WHEN (s.altered OR ('\x00'::bytea = ANY (s.changed)) OR (NOT s.recent)) THEN 'stale'::text
            WHEN (s.changed <> '{}'::bytea[]) THEN 'changed'::text
            WHEN v.unbuilt THEN 'building'::text
            ELSE 'ready'::text
        END AS state,
    COALESCE(d.problem, s.untested,
        CASE
            WHEN (NOT d.live) THEN NULL::text
            WHEN (d.distrusted = d.generation) THEN 'an answer differed from the database''s; REFRESH CUBE builds it anew'::text
            WHEN s.altered THEN 'a table, function or type behind the cube was altered'::text
            WHEN (s.changed <> '{}'::bytea[]) THEN 'a source table was written to'::text
            WHEN (NOT s.recent) THEN 'the cube is older than max_staleness'::text
            ELSE NULL::text
        END) AS reason,
    COALESCE(((d.sources)::regclass[])::text[], '{}'::text[]) AS sources,
    d.dimensions,
    d.measures,
    COALESCE(v.segments, (0)::bigint) AS segments,
    v.rows,
    COALESCE(d.file_bytes, v.bytes) AS bytes,
        CASE
            WHEN (d.refresh_every IS NULL) THEN 'manual'::text
            WHEN (d.refresh_every = '00:00:00'::interval) THEN 'auto'::text
            ELSE (d.refresh_every)::text
        END AS refresh,
    d.retention,
    d.max_staleness,
    d.max_size,
    d.order_by,
    d.shard_by,
    d.verify_sample,
    d.built_at,
    d.refreshed_at,
    d.refresh_time,
    d.definition
   FROM ((cuboid.readable d
     LEFT JOIN ( SELECT status.id,
            status.altered,
            status.changed,
            status.recent,
            status.untested
           FROM cuboid.status
         OFFSET 0) s USING (id))
     LEFT JOIN ( SELECT segment_versions.cube,
            count(*) AS count,
            (sum(segment_versions.rows))::bigint AS sum,
            (sum(segment_versions.bytes))::bigint AS sum,
            bool_or(((segment_versions.version IS NOT NULL) AND (segment_versions.bytes IS NULL))) AS bool_or
           FROM cuboid.segment_versions
          GROUP BY segment_versions.cube) v(id, segments, rows, bytes, unbuilt) USING (id));


--
-- Name: cuboid_facts; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.cuboid_facts (
    cube bigint NOT NULL,
    id bigint NOT NULL,
    dimensions text[] NOT NULL,
    declared boolean NOT NULL,
    rows bigint NOT NULL,
    bytes bigint NOT NULL,
    id_sets boolean NOT NULL,
    hits bigint NOT NULL
);


--
-- Name: cuboids; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.cuboids WITH (security_barrier='true') AS
 SELECT d.name AS cube,
    f.dimensions,
    f.declared,
    f.rows,
    f.bytes,
    f.hits,
    f.id_sets
   FROM (cuboid.readable d
     JOIN cuboid.cuboid_facts f ON ((f.cube = d.id)))
  WHERE d.live;


--
-- Name: dimension_facts; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.dimension_facts (
    cube bigint NOT NULL,
    "position" integer NOT NULL,
    dimension text NOT NULL,
    hidden boolean NOT NULL,
    cardinality bigint NOT NULL,
    encoding text NOT NULL,
    sort_order integer,
    determines text[] NOT NULL
);


--
-- Name: dimensions; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.dimensions WITH (security_barrier='true') AS
 SELECT readable.name AS cube,
    dimension_facts."position",
    dimension_facts.dimension,
    dimension_facts.hidden,
    dimension_facts.cardinality,
    dimension_facts.encoding,
    dimension_facts.sort_order,
    dimension_facts.determines
   FROM (cuboid.readable
     JOIN cuboid.dimension_facts ON ((dimension_facts.cube = readable.id)))
  WHERE readable.live;


--
-- Name: followers; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.followers (
    target_schema text NOT NULL,
    target_table text NOT NULL,
    cube text NOT NULL,
    marker text NOT NULL,
    label text NOT NULL,
    first text NOT NULL,
    last text NOT NULL,
    pending bytea[] NOT NULL,
    problem text,
    exported_at timestamp with time zone NOT NULL
);


--
-- Name: exports; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.exports WITH (security_barrier='true') AS
 SELECT followers.cube,
    format('%I.%I'::text, followers.target_schema, followers.target_table) AS target,
        CASE
            WHEN (followers.problem IS NOT NULL) THEN 'failed'::text
            WHEN (followers.pending <> '{}'::bytea[]) THEN 'behind'::text
            ELSE 'ready'::text
        END AS state,
    followers.problem AS reason,
    NULLIF(followers.first, ''::text) AS first,
    NULLIF(followers.last, ''::text) AS last,
    NULLIF(followers.marker, ''::text) AS marker,
    NULLIF(followers.label, ''::text) AS label,
    followers.exported_at
   FROM cuboid.followers
  WHERE (followers.cube IN ( SELECT readable.name
           FROM cuboid.readable
          WHERE readable.live));


--
-- Name: format; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.format AS
 SELECT 1 AS version;


--
-- Name: history; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.history (
    name text NOT NULL,
    version integer NOT NULL,
    definition text NOT NULL,
    search_path text[] NOT NULL,
    sources oid[] NOT NULL,
    created_at timestamp with time zone NOT NULL,
    created_by text NOT NULL
);


--
-- Name: meanings; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.meanings AS
 SELECT objects.name,
    ( SELECT n.nspname
           FROM pg_namespace n
          WHERE (n.oid = objects.namespace)) AS schema,
    objects.kind,
    objects.object,
    objects.revision,
    objects.volatility,
    (objects.object < (16384)::oid) AS builtin,
    objects.native,
    objects.returns_set,
    objects.executable,
    objects.extends
   FROM ( SELECT p.proname,
            p.pronamespace,
                CASE
                    WHEN (p.prokind = 'a'::"char") THEN 'aggregate'::text
                    ELSE 'function'::text
                END AS "case",
            p.oid,
            p.xmin,
            p.provolatile,
            (p.prolang = ANY (ARRAY[(12)::oid, (13)::oid])) AS "?column?",
            p.proretset,
                CASE
                    WHEN (p.proacl IS NOT NULL) THEN has_function_privilege(p.oid, 'execute'::text)
                    ELSE NULL::boolean
                END AS "case",
            ((p.prokind = 'a'::"char") AND (p.proargtypes[0] >= (16384)::oid) AND (EXISTS ( SELECT
                   FROM pg_type y
                  WHERE ((y.oid = p.proargtypes[0]) AND (y.typtype = 'b'::"char") AND (y.typcategory <> 'A'::"char"))
                 OFFSET 0))) AS "?column?"
           FROM pg_proc p
          WHERE ((p.oid >= (16384)::oid) OR (p.provolatile <> 'i'::"char") OR (p.prokind = 'a'::"char") OR p.proretset OR (p.proacl IS NOT NULL))
        UNION ALL
         SELECT o.oprname,
            o.oprnamespace,
            'operator'::text,
            o.oid,
            p.xmin,
            p.provolatile,
            (p.prolang = ANY (ARRAY[(12)::oid, (13)::oid])),
            p.proretset,
            NULL::boolean,
            false
           FROM pg_operator o,
            LATERAL ( SELECT pg_proc.xmin,
                    pg_proc.provolatile,
                    pg_proc.prolang,
                    pg_proc.proretset
                   FROM pg_proc
                  WHERE (pg_proc.oid = (o.oprcode)::oid)
                 OFFSET 0) p
          WHERE (o.oid >= (16384)::oid)
        UNION ALL
         SELECT y.typname,
            y.typnamespace,
            'type'::text,
            y.oid,
            y.xmin,
            'i'::"char",
            false,
            false,
            NULL::boolean,
            false
           FROM pg_type y
          WHERE (y.oid >= (16384)::oid)
        UNION ALL
         SELECT c.collname,
            c.collnamespace,
            'collation'::text,
            c.oid,
            c.xmin,
            'i'::"char",
            true,
            false,
            NULL::boolean,
            false
           FROM pg_collation c
          WHERE (c.oid >= (16384)::oid)
        UNION ALL
         SELECT
                CASE
                    WHEN (c.castcontext <> 'i'::"char") THEN ( SELECT pg_type.typname
                       FROM pg_type
                      WHERE (pg_type.oid = c.casttarget))
                    WHEN ((c.castsource < (16384)::oid) AND (c.casttarget < (16384)::oid)) THEN ''::name
                    ELSE ' '::name
                END AS "case",
            11,
            'cast'::text,
            c.oid,
            p.xmin,
            p.provolatile,
            (p.prolang = ANY (ARRAY[(12)::oid, (13)::oid])),
            false,
            NULL::boolean,
            false
           FROM pg_cast c,
            LATERAL ( SELECT pg_proc.xmin,
                    pg_proc.provolatile,
                    pg_proc.prolang
                   FROM pg_proc
                  WHERE (pg_proc.oid = c.castfunc)
                 OFFSET 0) p
          WHERE (c.oid >= (16384)::oid)) objects(name, namespace, kind, object, revision, volatility, native, returns_set, executable, extends);


--
-- Name: standing; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.standing AS
 SELECT definitions.id,
    definitions.generation,
    definitions.version,
    definitions.live,
    definitions.enabled,
    definitions.distrusted,
    definitions.verify_sample,
    definitions.refreshed_at,
    definitions.max_staleness,
    definitions.tested_on,
    definitions.test_problem,
    definitions.has_views,
    definitions.tracked,
    definitions.described,
    definitions.functions,
    definitions.watchers,
    definitions.watched,
    definitions.types,
    definitions.divided,
    definitions.hashed,
    definitions.fingerprint
   FROM cuboid.definitions;


--
-- Name: posted; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.posted AS
 SELECT s.id,
    s.generation,
    s.version,
    s.live,
    s.enabled,
    s.distrusted,
    s.verify_sample,
    s.refreshed_at,
    s.max_staleness,
    s.tested_on,
    s.test_problem,
    s.has_views,
    s.tracked,
    s.described,
    s.functions,
    s.watchers,
    s.watched,
    s.types,
    s.divided,
    s.hashed,
    s.fingerprint
   FROM pg_description,
    LATERAL unnest((pg_description.description)::cuboid.standing[]) s(id, generation, version, live, enabled, distrusted, verify_sample, refreshed_at, max_staleness, tested_on, test_problem, has_views, tracked, described, functions, watchers, watched, types, divided, hashed, fingerprint)
  WHERE ((pg_description.objoid = ('cuboid.standing'::regclass)::oid) AND (pg_description.classoid = ('pg_class'::regclass)::oid) AND (pg_description.objsubid = 0));


--
-- Name: rewritten; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.rewritten AS
 SELECT pg_locks.relation
   FROM pg_locks
  WHERE ((pg_locks.pid = pg_backend_pid()) AND (pg_locks.relation >= (16384)::oid) AND (pg_relation_filenode((pg_locks.relation)::regclass) IS NOT NULL) AND (pg_relation_filenode((pg_locks.relation)::regclass) IS DISTINCT FROM ( SELECT c.relfilenode
           FROM pg_class c
          WHERE (c.oid = pg_locks.relation))));


--
-- Name: secret; Type: TABLE; Schema: cuboid; Owner: -
--

CREATE TABLE cuboid.secret (
    secret text NOT NULL
);


--
-- Name: segments; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.segments AS
 SELECT d.name AS cube,
    v.value AS range,
    v.rows,
    v.bytes,
        CASE
            WHEN (s.altered OR (s.changed && ARRAY[v.key, '\x00'::bytea])) THEN 'changed'::text
            WHEN (v.version IS NULL) THEN 'upstream'::text
            WHEN (v.bytes IS NULL) THEN 'unbuilt'::text
            ELSE 'ready'::text
        END AS state
   FROM ((cuboid.readable d
     JOIN ( SELECT status.id,
            status.altered,
            status.changed
           FROM cuboid.status
         OFFSET 0) s USING (id))
     JOIN cuboid.segment_versions v ON ((v.cube = d.id)))
  WHERE d.live;


--
-- Name: versions; Type: VIEW; Schema: cuboid; Owner: -
--

CREATE VIEW cuboid.versions WITH (security_barrier='true') AS
 SELECT h.name AS cube,
    h.version,
    h.current,
    h.created_at,
    h.created_by,
    h.definition
   FROM ( SELECT history.name,
            history.version,
            history.definition,
            history.search_path,
            history.sources,
            history.created_at,
            history.created_by,
            (history.version = max(history.version) OVER (PARTITION BY history.name)) AS current
           FROM cuboid.history) h
  WHERE ((h.name IN ( SELECT readable.name
           FROM cuboid.readable
          WHERE readable.live)) AND (h.current OR cuboid.may_know(h.sources)));


--
-- Name: products; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.products (
    id integer NOT NULL,
    category text
);


--
-- Name: sales; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sales (
    day date,
    region text,
    size integer,
    product integer,
    buyer bigint,
    amount numeric(10,2),
    items integer,
    note text
);


--
-- Data for Name: changes; Type: TABLE DATA; Schema: cuboid; Owner: -
--



--
-- Data for Name: cuboid_facts; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.cuboid_facts VALUES
	(461333119630, 1, '{day}', false, 24, 1766, true, 0),
	(461333119630, 30, '{region,size,category,"products matched"}', false, 94, 2263, true, 0),
	(461333119630, 31, '{day,region,size,category,"products matched"}', false, 586, 8220, true, 0);


--
-- Data for Name: definitions; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.definitions VALUES
	(461333119630, 'sales_daily', 'CREATE CUBE sales_daily WITH (partition_by = day) AS
SELECT day, region, size, p.category, count(*), count(DISTINCT buyer), sum(amount), min(amount), max(amount), avg(items),
       count(*) FILTER (WHERE items > 3), count(DISTINCT CASE WHEN amount > 100 THEN buyer END)
FROM sales s LEFT JOIN products p ON p.id = s.product GROUP BY 1, 2, 3, 4', '{pg_catalog,public}', 'postgres', true, true, '00:00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'null', '195aeb9d3a09c62be9ac213af7c14a7fefce99c8fabf3bf1c2c5957fb929959b', NULL, NULL, NULL, NULL, 'HLEH5XLBT6DSQ3HWIGGLN5KGXW', '{"Tables":[{"Written":{"Schema":"","Name":"sales"},"Name":{"Schema":"public","Name":"sales"},"OID":16392,"View":false,"Columns":[{"Name":"day","Type":"date -","TypeOID":1082,"Virtual":false,"NotNull":false},{"Name":"region","Type":"text \"default\"","TypeOID":25,"Virtual":false,"NotNull":false},{"Name":"size","Type":"integer -","TypeOID":23,"Virtual":false,"NotNull":false},{"Name":"product","Type":"integer -","TypeOID":23,"Virtual":false,"NotNull":false},{"Name":"buyer","Type":"bigint -","TypeOID":20,"Virtual":false,"NotNull":false},{"Name":"amount","Type":"numeric(10,2) -","TypeOID":1700,"Virtual":false,"NotNull":false},{"Name":"items","Type":"integer -","TypeOID":23,"Virtual":false,"NotNull":false},{"Name":"note","Type":"text \"default\"","TypeOID":25,"Virtual":false,"NotNull":false}]},{"Written":{"Schema":"","Name":"products"},"Name":{"Schema":"public","Name":"products"},"OID":16385,"View":false,"Columns":[{"Name":"id","Type":"integer -","TypeOID":23,"Virtual":false,"NotNull":true},{"Name":"category","Type":"text \"default\"","TypeOID":25,"Virtual":false,"NotNull":false}]}],"Facts":{"Types":[{"OID":1082,"Array":1182,"Name":"date","Declared":"date","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":25,"Array":1009,"Name":"text","Declared":"text","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":23,"Array":1007,"Name":"integer","Declared":"integer","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":25,"Array":1009,"Name":"text","Declared":"text","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":16,"Array":1000,"Name":"boolean","Declared":"boolean","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":20,"Array":1016,"Name":"bigint","Declared":"bigint","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":1700,"Array":1231,"Name":"numeric","Declared":"numeric(10,2)","Collation":"","Domain":false,"AsText":false,"Bytewise":false},{"OID":1700,"Array":1231,"Name":"numeric","Declared":"numeric","Collation":"","Domain":false,"AsText":false,"Bytewise":false},{"OID":1700,"Array":1231,"Name":"numeric","Declared":"numeric","Collation":"","Domain":false,"AsText":false,"Bytewise":false},{"OID":23,"Array":1007,"Name":"integer","Declared":"integer","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":23,"Array":1007,"Name":"integer","Declared":"integer","Collation":"","Domain":false,"AsText":false,"Bytewise":true},{"OID":20,"Array":1016,"Name":"bigint","Declared":"bigint","Collation":"","Domain":false,"AsText":false,"Bytewise":true}],"Partition":0,"Spellings":{"Deparsed":" SELECT s.day AS c0,\n    s.region AS c1,\n    s.size AS c2,\n    p.category AS c3,\n    count(*) AS c4,\n    count(DISTINCT s.buyer) AS c5,\n    sum(s.amount) AS c6,\n    min(s.amount) AS c7,\n    max(s.amount) AS c8,\n    avg(s.items) AS c9,\n    count(*) FILTER (WHERE (s.items \u003e 3)) AS c10,\n    count(DISTINCT\n        CASE\n            WHEN (s.amount \u003e (100)::numeric) THEN s.buyer\n            ELSE NULL::bigint\n        END) AS c11\n   FROM (sales s\n     LEFT JOIN products p ON ((p.id = s.product)))\n  GROUP BY s.day, s.region, s.size, p.category;","View":null,"Behind":null,"Resolutions":{"\"=\"":"","\"\u003e\"":"","\"avg\"":"","\"count\"":"","\"max\"":"","\"min\"":"","\"pg_catalog\".\"int8\"":"","\"pg_catalog\".\"numeric\"":"","\"sum\"":""}}},"Resolutions":{"\"=\"":"","\"\u003e\"":"","\"avg\"":"","\"count\"":"","\"max\"":"","\"min\"":"","\"sum\"":""},"Foreign":false,"FormatsFloats":false,"Stored":false,"Division":null}', '{16392,16385}', '{16385,16392}', '{16385,16392}', false, 16392, 0, '{}', '{16589,16590}', '{day,id,category}', '{}', 4628142242420136854, '{day,region,size,category}', '{count(*),"count(DISTINCT buyer)",sum(amount),min(amount),max(amount),avg(items),"count(*) FILTER (WHERE items > 3)","count(DISTINCT CASE WHEN amount > 100 THEN buyer END)"}', '2027-01-04 18:10:34.38054+00', '6HWMKX4MNE3VYF23AJIOHGPN3C', NULL, NULL, '2027-01-04 18:10:34.38054+00', '00:00:00.048', 36166);


--
-- Data for Name: dimension_facts; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.dimension_facts VALUES
	(461333119630, 1, 'day', false, 24, 'date', 1, '{}'),
	(461333119630, 2, 'region', false, 5, 'dictionary', 4, '{}'),
	(461333119630, 3, 'size', false, 5, 'integer', 5, '{}'),
	(461333119630, 4, 'category', false, 3, 'fixed', 3, '{}'),
	(461333119630, 5, 'products matched', true, 2, 'boolean', 2, '{}');


--
-- Data for Name: distinct_facts; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.distinct_facts VALUES
	(461333119630, 1, 'count(DISTINCT buyer)', '{}', '{day,region,size,category,"products matched"}', '{}'),
	(461333119630, 10, 'count(DISTINCT CASE WHEN amount > 100 THEN buyer END)', '{}', '{day,region,size,category,"products matched"}', '{}');


--
-- Data for Name: followers; Type: TABLE DATA; Schema: cuboid; Owner: -
--



--
-- Data for Name: history; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.history VALUES
	('sales_daily', 1, 'CREATE CUBE sales_daily WITH (partition_by = day) AS
SELECT day, region, size, p.category, count(*), count(DISTINCT buyer), sum(amount), min(amount), max(amount), avg(items),
       count(*) FILTER (WHERE items > 3), count(DISTINCT CASE WHEN amount > 100 THEN buyer END)
FROM sales s LEFT JOIN products p ON p.id = s.product GROUP BY 1, 2, 3, 4', '{pg_catalog,public}', '{16392,16385}', '2027-01-04 18:10:34.419628+00', 'postgres');


--
-- Data for Name: secret; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.secret VALUES
	('OSDOSOTL5GYQW5KPYFHZLZJOV5');


--
-- Data for Name: segment_versions; Type: TABLE DATA; Schema: cuboid; Owner: -
--

INSERT INTO cuboid.segment_versions VALUES
	(461333119630, '\x000022be', '2024-05-08', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x', NULL, '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 11, 607),
	(461333119630, '\x000022af', '2024-04-23', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022ac', '2024-04-20', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b3', '2024-04-27', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022bc', '2024-05-06', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b9', '2024-05-03', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b1', '2024-04-25', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022bd', '2024-05-07', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022b2', '2024-04-26', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022ad', '2024-04-21', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b4', '2024-04-28', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022bf', '2024-05-09', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022c1', '2024-05-11', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022c0', '2024-05-10', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022c2', '2024-05-12', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022ae', '2024-04-22', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 27, 1491),
	(461333119630, '\x000022b8', '2024-05-02', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022b5', '2024-04-29', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b7', '2024-05-01', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022b0', '2024-04-24', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022bb', '2024-05-05', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 26, 1436),
	(461333119630, '\x000022ba', '2024-05-04', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381),
	(461333119630, '\x000022b6', '2024-04-30', '6HWMKX4MNE3VYF23AJIOHGPN3C', false, 25, 1381);


--
-- Data for Name: products; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.products VALUES
	(1, 'games'),
	(2, NULL),
	(3, 'books'),
	(4, 'games'),
	(5, NULL),
	(6, 'books'),
	(7, 'games'),
	(8, NULL);


--
-- Data for Name: sales; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sales VALUES
	('2024-04-23', '', 3, 3, 22, NULL, 3, NULL),
	('2024-05-02', 'south', 1, 4, 89, NULL, 4, NULL),
	('2024-04-20', 'south', 1, 7, 36, 0.86, 0, NULL),
	('2024-05-01', 'south', 1, 10, 84, 70.29, 3, NULL),
	('2024-05-12', 'south', 1, 2, 31, NULL, 6, NULL),
	('2024-04-30', 'south', 1, 5, 79, 66.71, 2, NULL),
	('2024-04-20', '', 3, 10, 7, NULL, 0, NULL),
	('2024-04-21', 'south', 1, 1, 41, 4.43, 1, NULL),
	('2024-04-22', 'east', 2, 2, 82, 8.86, 2, NULL),
	('2024-04-24', NULL, 0, 4, 63, 17.71, 4, NULL),
	('2024-04-25', 'north', 1, 5, 3, 22.14, 5, NULL),
	('2024-04-26', 'south', 2, 6, 44, NULL, 6, NULL),
	('2024-04-27', 'east', 3, 7, 85, 31.00, 0, NULL),
	('2024-04-28', '', 0, 8, 25, 35.43, 1, NULL),
	('2024-04-29', NULL, 1, 9, 66, NULL, 2, NULL),
	('2024-04-30', 'north', 2, 10, 6, 44.29, 3, NULL),
	('2024-05-01', 'south', 3, 0, 47, 48.71, 4, NULL),
	('2024-05-02', 'east', 0, 1, 88, NULL, 5, NULL),
	('2024-05-03', '', 1, 2, 28, 57.57, 6, NULL),
	('2024-05-04', NULL, 2, 3, 69, 62.00, 0, NULL),
	('2024-05-05', 'north', 3, 4, 9, NULL, 1, NULL),
	('2024-05-06', 'south', 0, 5, 50, 70.86, 2, NULL),
	('2024-05-07', 'east', 1, NULL, 91, 75.29, 3, NULL),
	('2024-05-08', '', 2, 7, 31, NULL, 4, NULL),
	('2024-05-09', NULL, 3, 8, NULL, 84.14, 5, NULL),
	('2024-05-10', 'north', 0, 9, 12, 88.57, 6, NULL),
	('2024-05-11', 'south', 1, 10, 53, NULL, 0, NULL),
	('2024-05-12', 'east', 2, 0, 94, 97.43, 1, NULL),
	('2024-04-20', '', 3, 1, 34, 101.86, 2, NULL),
	('2024-04-21', NULL, 0, 2, 75, NULL, 3, NULL),
	('2024-04-22', 'north', 1, 3, 15, 110.71, 4, NULL),
	('2024-04-23', 'south', 2, 4, 56, 115.14, 5, NULL),
	('2024-04-24', 'east', 3, 5, 97, NULL, 6, NULL),
	('2024-04-25', '', 0, 6, 37, 124.00, 0, NULL),
	('2024-04-26', NULL, 1, 7, 78, 128.43, 1, NULL),
	('2024-04-27', 'north', 2, 8, 18, NULL, 2, NULL),
	('2024-04-28', 'south', NULL, 9, 59, 137.29, 3, NULL),
	('2024-04-29', 'east', 0, 10, 100, 141.71, 4, NULL),
	('2024-04-30', '', 1, 0, 40, NULL, 5, NULL),
	('2024-05-01', NULL, 2, NULL, 81, 8.14, 6, NULL),
	('2024-05-02', 'north', 3, 2, 21, 12.57, 0, NULL),
	('2024-05-03', 'south', 0, 3, 62, NULL, 1, NULL),
	('2024-05-04', 'east', 1, 4, 2, 21.43, 2, NULL),
	('2024-05-05', '', 2, 5, NULL, 25.86, 3, NULL),
	('2024-05-06', NULL, 3, 6, 84, NULL, 4, NULL),
	('2024-05-07', 'north', 0, 7, 24, 34.71, 5, NULL),
	('2024-05-08', 'south', 1, 8, 65, 39.14, 6, NULL),
	('2024-05-09', 'east', 2, 9, 5, NULL, 0, NULL),
	('2024-05-10', '', 3, 10, 46, 48.00, 1, NULL),
	('2024-05-11', NULL, 0, 0, 87, 52.43, 2, NULL),
	('2024-05-12', 'north', 1, 1, 27, NULL, 3, NULL),
	('2024-04-20', 'south', 2, 2, 68, 61.29, 4, NULL),
	('2024-04-21', 'east', 3, 3, 8, 65.71, 5, NULL),
	('2024-04-22', '', 0, 4, 49, NULL, 6, NULL),
	('2024-04-23', NULL, 1, 5, 90, 74.57, 0, NULL),
	('2024-04-24', 'north', 2, 6, 30, 79.00, 1, NULL),
	('2024-04-25', 'south', 3, NULL, 71, NULL, 2, NULL),
	('2024-04-26', 'east', 0, 8, 11, 87.86, 3, NULL),
	(NULL, '', 1, 9, 52, 92.29, 4, NULL),
	('2024-04-28', NULL, 2, 10, 93, NULL, 5, NULL),
	('2024-04-29', 'north', 3, 0, 33, 101.14, 6, NULL),
	('2024-04-30', 'south', 0, 1, 74, 105.57, 0, NULL),
	('2024-05-01', 'east', 1, 2, NULL, NULL, 1, NULL),
	('2024-05-02', '', 2, 3, 55, 114.43, 2, NULL),
	('2024-05-03', NULL, 3, 4, 96, 118.86, 3, NULL),
	('2024-05-04', 'north', 0, 5, 36, NULL, 4, NULL),
	('2024-05-08', 'north', 2, 9, NULL, NULL, 3, NULL),
	('2024-05-05', 'south', 1, 6, 77, 127.71, 5, NULL),
	('2024-05-06', 'east', NULL, 7, 17, 132.14, 6, NULL),
	('2024-05-07', '', 3, 8, 58, NULL, 0, NULL),
	('2024-05-08', NULL, 0, 9, 99, 141.00, 1, NULL),
	('2024-05-09', 'north', 1, 10, 39, 3.00, 2, NULL),
	('2024-05-10', 'south', 2, 0, 80, NULL, 3, NULL),
	('2024-05-11', 'east', 3, 1, 20, 11.86, 4, NULL),
	('2024-05-12', '', 0, NULL, 61, 16.29, 5, NULL),
	('2024-04-20', NULL, 1, 3, 1, NULL, 6, NULL),
	('2024-04-21', 'north', 2, 4, 42, 25.14, 0, NULL),
	('2024-04-22', 'south', 3, 5, 83, 29.57, 1, NULL),
	('2024-04-23', 'east', 0, 6, 23, NULL, 2, NULL),
	('2024-04-24', '', 1, 7, 64, 38.43, 3, NULL),
	('2024-04-25', NULL, 2, 8, 4, 42.86, 4, NULL),
	('2024-04-26', 'north', 3, 9, 45, NULL, 5, NULL),
	('2024-04-27', 'south', 0, 10, NULL, 51.71, 6, NULL),
	('2024-04-28', 'east', 1, 0, 26, 56.14, 0, NULL),
	('2024-04-29', '', 2, 1, 67, NULL, 1, NULL),
	('2024-04-30', NULL, 3, 2, 7, 65.00, 2, NULL),
	('2024-05-01', 'north', 0, 3, 48, 69.43, 3, NULL),
	('2024-05-03', 'east', 2, 5, 29, 78.29, 5, NULL),
	('2024-05-04', '', 3, 6, 70, 82.71, 6, NULL),
	('2024-05-05', NULL, 0, 7, 10, NULL, 0, NULL),
	('2024-05-06', 'north', 1, NULL, 51, 91.57, 1, NULL),
	('2024-05-07', 'south', 2, 9, 92, 96.00, 2, NULL),
	('2024-05-08', 'east', 3, 10, 32, NULL, 3, NULL),
	('2024-05-09', '', 0, 0, 73, 104.86, 4, NULL),
	('2024-05-10', NULL, 1, 1, 13, 109.29, 5, NULL),
	('2024-05-11', 'north', 2, 2, 54, NULL, 6, NULL),
	('2024-05-12', 'south', 3, 3, 95, 118.14, 0, NULL),
	('2024-04-20', 'east', 0, 4, 35, 122.57, 1, NULL),
	('2024-04-21', '', NULL, 5, 76, NULL, 2, NULL),
	('2024-04-22', NULL, 2, 6, 16, 131.43, 3, NULL),
	('2024-04-23', 'north', 3, 7, NULL, 135.86, 4, NULL),
	('2024-04-24', 'south', 0, 8, 98, NULL, 5, NULL),
	('2024-04-25', 'east', 1, 9, 38, 2.29, 6, NULL),
	('2024-04-26', '', 2, 10, 79, 6.71, 0, NULL),
	('2024-04-27', NULL, 3, 0, 19, NULL, 1, NULL),
	('2024-04-28', 'north', 0, 1, 60, 15.57, 2, NULL),
	('2024-04-29', 'south', 1, 2, 0, 20.00, 3, NULL),
	('2024-04-30', 'east', 2, NULL, 41, NULL, 4, NULL),
	('2024-05-01', '', 3, 4, 82, 28.86, 5, NULL),
	('2024-05-02', NULL, 0, 5, 22, 33.29, 6, NULL),
	('2024-05-03', 'north', 1, 6, 63, NULL, 0, NULL),
	(NULL, 'south', 2, 7, 3, 42.14, 1, NULL),
	('2024-05-05', 'east', 3, 8, 44, 46.57, 2, NULL),
	('2024-05-06', '', 0, 9, 85, NULL, 3, NULL),
	('2024-05-07', NULL, 1, 10, 25, 55.43, 4, NULL),
	('2024-05-08', 'north', 2, 0, 66, 59.86, 5, NULL),
	('2024-05-09', 'south', 3, 1, 6, NULL, 6, NULL),
	('2024-05-10', 'east', 0, 2, 47, 68.71, 0, NULL),
	('2024-05-11', '', 1, 3, 88, 73.14, 1, NULL),
	('2024-05-12', NULL, 2, 4, NULL, NULL, 2, NULL),
	('2024-04-20', 'north', 3, 5, 69, 82.00, 3, NULL),
	('2024-04-21', 'south', 0, 6, 9, 86.43, 4, NULL),
	('2024-04-22', 'east', 1, 7, 50, NULL, 5, NULL),
	('2024-04-23', '', 2, 8, 91, 95.29, 6, NULL),
	('2024-04-24', NULL, 3, NULL, 31, 99.71, 0, NULL),
	('2024-04-25', 'north', 0, 10, 72, NULL, 1, NULL),
	('2024-04-26', 'south', 1, 0, 12, 108.57, 2, NULL),
	('2024-04-27', 'east', 2, 1, 53, 113.00, 3, NULL),
	('2024-04-28', '', 3, 2, 94, NULL, 4, NULL),
	('2024-04-29', NULL, NULL, 3, 34, 121.86, 5, NULL),
	('2024-04-30', 'north', 1, 4, 75, 126.29, 6, NULL),
	('2024-05-01', 'south', 2, 5, 15, NULL, 0, NULL),
	('2024-05-02', 'east', 3, 6, 56, 135.14, 1, NULL),
	('2024-05-03', '', 0, 7, 97, 139.57, 2, NULL),
	('2024-05-04', NULL, 1, 8, 37, NULL, 3, NULL),
	('2024-05-05', 'north', 2, 9, 78, 6.00, 4, NULL),
	('2024-05-06', 'south', 3, 10, 18, 10.43, 5, NULL),
	('2024-05-07', 'east', 0, 0, 59, NULL, 6, NULL),
	('2024-05-08', '', 1, 1, NULL, 19.29, 0, NULL),
	('2024-05-09', NULL, 2, 2, 40, 23.71, 1, NULL),
	('2024-05-10', 'north', 3, 3, 81, NULL, 2, NULL),
	('2024-05-11', 'south', 0, NULL, 21, 32.57, 3, NULL),
	('2024-05-12', 'east', 1, 5, 62, 37.00, 4, NULL),
	('2024-04-20', '', 2, 6, 2, NULL, 5, NULL),
	('2024-04-21', NULL, 3, 7, 43, 45.86, 6, NULL),
	('2024-04-22', 'north', 0, 8, 84, 50.29, 0, NULL),
	('2024-04-23', 'south', 1, 9, 24, NULL, 1, NULL),
	('2024-04-24', 'east', 2, 10, 65, 59.14, 2, NULL),
	('2024-04-25', '', 3, 0, 5, 63.57, 3, NULL),
	('2024-04-26', NULL, 0, 1, 46, NULL, 4, NULL),
	('2024-04-27', 'north', 1, 2, 87, 72.43, 5, NULL),
	('2024-04-28', 'south', 2, 3, 27, 76.86, 6, NULL),
	('2024-04-29', 'east', 3, 4, 68, NULL, 0, NULL),
	('2024-04-30', '', 0, 5, 8, 85.71, 1, NULL),
	('2024-05-01', NULL, 1, 6, 49, 90.14, 2, NULL),
	('2024-05-02', 'north', 2, 7, 90, NULL, 3, NULL),
	('2024-05-03', 'south', 3, 8, 30, 99.00, 4, NULL),
	('2024-05-04', 'east', 0, 9, NULL, 103.43, 5, NULL),
	('2024-05-05', '', 1, NULL, 11, NULL, 6, NULL),
	('2024-05-06', NULL, 2, 0, 52, 112.29, 0, NULL),
	('2024-05-07', 'north', NULL, 1, 93, 116.71, 1, NULL),
	('2024-05-08', 'south', 0, 2, 33, NULL, 2, NULL),
	('2024-05-09', 'east', 1, 3, 74, 125.57, 3, NULL),
	('2024-05-10', '', 2, 4, 14, 130.00, 4, NULL),
	(NULL, NULL, 3, 5, 55, NULL, 5, NULL),
	('2024-05-12', 'north', 0, 6, 96, 138.86, 6, NULL),
	('2024-04-21', 'east', 2, 8, 77, NULL, 1, NULL),
	('2024-04-22', '', 3, 9, 17, 9.71, 2, NULL),
	('2024-04-23', NULL, 0, 10, 58, 14.14, 3, NULL),
	('2024-04-24', 'north', 1, 0, 99, NULL, 4, NULL),
	('2024-04-25', 'south', 2, 1, 39, 23.00, 5, NULL),
	('2024-04-26', 'east', 3, 2, 80, 27.43, 6, NULL),
	('2024-04-27', '', 0, 3, 20, NULL, 0, NULL),
	('2024-04-28', NULL, 1, 4, 61, 36.29, 1, NULL),
	('2024-04-29', 'north', 2, NULL, 1, 40.71, 2, NULL),
	('2024-04-30', 'south', 3, 6, NULL, NULL, 3, NULL),
	('2024-05-01', 'east', 0, 7, 83, 49.57, 4, NULL),
	('2024-05-02', '', 1, 8, 23, 54.00, 5, NULL),
	('2024-05-03', NULL, 2, 9, 64, NULL, 6, NULL),
	('2024-05-04', 'north', 3, 10, 4, 62.86, 0, NULL),
	('2024-05-05', 'south', 0, 0, 45, 67.29, 1, NULL),
	('2024-05-06', 'east', 1, 1, 86, NULL, 2, NULL),
	('2024-05-07', '', 2, 2, 26, 76.14, 3, NULL),
	('2024-05-08', NULL, 3, 3, 67, 80.57, 4, NULL),
	('2024-05-09', 'north', 0, 4, 7, NULL, 5, NULL),
	('2024-05-10', 'south', 1, 5, 48, 89.43, 6, NULL),
	('2024-05-11', 'east', 2, 6, 89, 93.86, 0, NULL),
	('2024-05-12', '', 3, 7, 29, NULL, 1, NULL),
	('2024-04-20', NULL, 0, 8, 70, 102.71, 2, NULL),
	('2024-04-21', 'north', 1, 9, 10, 107.14, 3, NULL),
	('2024-04-22', 'south', NULL, 10, 51, NULL, 4, NULL),
	('2024-04-23', 'east', 3, NULL, 92, 116.00, 5, NULL),
	('2024-04-24', '', 0, 1, 32, 120.43, 6, NULL),
	('2024-04-25', NULL, 1, 2, 73, NULL, 0, NULL),
	('2024-04-26', 'north', 2, 3, NULL, 129.29, 1, NULL),
	('2024-04-27', 'south', 3, 4, 54, 133.71, 2, NULL),
	('2024-04-28', 'east', 0, 5, 95, NULL, 3, NULL),
	('2024-04-29', '', 1, 6, 35, 0.14, 4, NULL),
	('2024-04-30', NULL, 2, 7, 76, 4.57, 5, NULL),
	('2024-05-01', 'north', 3, 8, 16, NULL, 6, NULL),
	('2024-05-02', 'south', 0, 9, 57, 13.43, 0, NULL),
	('2024-05-03', 'east', 1, 10, 98, 17.86, 1, NULL),
	('2024-05-04', '', 2, 0, 38, NULL, 2, NULL),
	('2024-05-05', NULL, 3, 1, 79, 26.71, 3, NULL),
	('2024-05-06', 'north', 0, 2, 19, 31.14, 4, NULL),
	('2024-05-07', 'south', 1, 3, 60, NULL, 5, NULL),
	('2024-05-08', 'east', 2, 4, 0, 40.00, 6, NULL),
	('2024-05-09', '', 3, 5, 41, 44.43, 0, NULL),
	('2024-05-10', NULL, 0, NULL, 82, NULL, 1, NULL),
	('2024-05-11', 'north', 1, 7, 22, 53.29, 2, NULL),
	('2024-05-12', 'south', 2, 8, 63, 57.71, 3, NULL),
	('2024-04-20', 'east', 3, 9, 3, NULL, 4, NULL),
	('2024-04-21', '', 0, 10, 44, 66.57, 5, NULL),
	('2024-04-22', NULL, 1, 0, NULL, 71.00, 6, NULL),
	('2024-04-23', 'north', 2, 1, 25, NULL, 0, NULL),
	('2024-04-24', 'south', 3, 2, 66, 79.86, 1, NULL),
	(NULL, 'east', 0, 3, 6, 84.29, 2, NULL),
	('2024-04-26', '', 1, 4, 47, NULL, 3, NULL),
	('2024-04-27', NULL, 2, 5, 88, 93.14, 4, NULL),
	('2024-04-28', 'north', 3, 6, 28, 97.57, 5, NULL),
	('2024-04-29', 'south', 0, 7, 69, NULL, 6, NULL),
	('2024-04-30', 'east', NULL, 8, 9, 106.43, 0, NULL),
	('2024-05-01', '', 2, 9, 50, 110.86, 1, NULL),
	('2024-05-02', NULL, 3, 10, 91, NULL, 2, NULL),
	('2024-05-03', 'north', 0, 0, 31, 119.71, 3, NULL),
	('2024-05-04', 'south', 1, NULL, 72, 124.14, 4, NULL),
	('2024-05-05', 'east', 2, 2, 12, NULL, 5, NULL),
	('2024-05-06', '', 3, 3, 53, 133.00, 6, NULL),
	('2024-05-07', NULL, 0, 4, 94, 137.43, 0, NULL),
	('2024-05-08', 'north', 1, 5, 34, NULL, 1, NULL),
	('2024-05-09', 'south', 2, 6, 75, 3.86, 2, NULL),
	('2024-05-10', 'east', 3, 7, 15, 8.29, 3, NULL),
	('2024-05-11', '', 0, 8, NULL, NULL, 4, NULL),
	('2024-05-12', NULL, 1, 9, 97, 17.14, 5, NULL),
	('2024-04-20', 'north', 2, 10, 37, 21.57, 6, NULL),
	('2024-04-21', 'south', 3, 0, 78, NULL, 0, NULL),
	('2024-04-22', 'east', 0, 1, 18, 30.43, 1, NULL),
	('2024-04-23', '', 1, 2, 59, 34.86, 2, NULL),
	('2024-04-24', NULL, 2, 3, 100, NULL, 3, NULL),
	('2024-04-25', 'north', 3, 4, 40, 43.71, 4, NULL),
	('2024-04-26', 'south', 0, 5, 81, 48.14, 5, NULL),
	('2024-04-27', 'east', 1, 6, 21, NULL, 6, NULL),
	('2024-04-28', '', 2, NULL, 62, 57.00, 0, NULL),
	('2024-04-29', NULL, 3, 8, 2, 61.43, 1, NULL),
	('2024-04-30', 'north', 0, 9, 43, NULL, 2, NULL),
	('2024-05-02', 'east', 2, 0, 24, 74.71, 4, NULL),
	('2024-05-03', '', 3, 1, 65, NULL, 5, NULL),
	('2024-05-04', NULL, 0, 2, 5, 83.57, 6, NULL),
	('2024-05-05', 'north', 1, 3, 46, 88.00, 0, NULL),
	('2024-05-06', 'south', 2, 4, 87, NULL, 1, NULL),
	('2024-05-07', 'east', 3, 5, NULL, 96.86, 2, NULL),
	('2024-05-08', '', NULL, 6, 68, 101.29, 3, NULL),
	('2024-05-09', NULL, 1, 7, 8, NULL, 4, NULL),
	('2024-05-10', 'north', 2, 8, 49, 110.14, 5, NULL),
	('2024-05-11', 'south', 3, 9, 90, 114.57, 6, NULL),
	('2024-05-12', 'east', 0, 10, 30, NULL, 0, NULL),
	('2024-04-20', '', 1, 0, 71, 123.43, 1, NULL),
	('2024-04-21', NULL, 2, 1, 11, 127.86, 2, NULL),
	('2024-04-22', 'north', 3, NULL, 52, NULL, 3, NULL),
	('2024-04-23', 'south', 0, 3, 93, 136.71, 4, NULL),
	('2024-04-24', 'east', 1, 4, 33, 141.14, 5, NULL),
	('2024-04-25', '', 2, 5, 74, NULL, 6, NULL),
	('2024-04-26', NULL, 3, 6, 14, 7.57, 0, NULL),
	('2024-04-27', 'north', 0, 7, 55, 12.00, 1, NULL),
	('2024-04-28', 'south', 1, 8, 96, NULL, 2, NULL),
	('2024-04-29', 'east', 2, 9, 36, 20.86, 3, NULL),
	('2024-04-30', '', 3, 10, 77, 25.29, 4, NULL),
	('2024-05-01', NULL, 0, 0, 17, NULL, 5, NULL),
	(NULL, 'north', 1, 1, 58, 34.14, 6, NULL),
	('2024-05-03', 'south', 2, 2, NULL, 38.57, 0, NULL),
	('2024-05-04', 'east', 3, 3, 39, NULL, 1, NULL),
	('2024-05-05', '', 0, 4, 80, 47.43, 2, NULL),
	('2024-05-06', NULL, 1, 5, 20, 51.86, 3, NULL),
	('2024-05-07', 'north', 2, 6, 61, NULL, 4, NULL),
	('2024-05-08', 'south', 3, 7, 1, 60.71, 5, NULL),
	('2024-05-09', 'east', 0, NULL, 42, 65.14, 6, NULL),
	('2024-05-10', '', 1, 9, 83, NULL, 0, NULL),
	('2024-05-11', NULL, 2, 10, 23, 74.00, 1, NULL),
	('2024-05-12', 'north', 3, 0, 64, 78.43, 2, NULL),
	('2024-04-20', 'south', 0, 1, 4, NULL, 3, NULL),
	('2024-04-21', 'east', 1, 2, 45, 87.29, 4, NULL),
	('2024-04-22', '', 2, 3, 86, 91.71, 5, NULL),
	('2024-04-23', NULL, NULL, 4, 26, NULL, 6, NULL),
	('2024-04-24', 'north', 0, 5, 67, 100.57, 0, NULL),
	('2024-04-25', 'south', 1, 6, 7, 105.00, 1, NULL),
	('2024-04-26', 'east', 2, 7, 48, NULL, 2, NULL),
	('2024-04-27', '', 3, 8, 89, 113.86, 3, NULL),
	('2024-04-28', NULL, 0, 9, 29, 118.29, 4, NULL),
	('2024-04-29', 'north', 1, 10, NULL, NULL, 5, NULL),
	('2024-04-30', 'south', 2, 0, 10, 127.14, 6, NULL),
	('2024-05-01', 'east', 3, 1, 51, 131.57, 0, NULL),
	('2024-05-02', '', 0, 2, 92, NULL, 1, NULL),
	('2024-05-03', NULL, 1, NULL, 32, 140.43, 2, NULL),
	('2024-05-04', 'north', 2, 4, 73, 2.43, 3, NULL),
	('2024-05-05', 'south', 3, 5, 13, NULL, 4, NULL),
	('2024-05-06', 'east', 0, 6, 54, 11.29, 5, NULL),
	('2024-05-07', '', 1, 7, 95, 15.71, 6, NULL),
	('2024-05-08', NULL, 2, 8, 35, NULL, 0, NULL),
	('2024-05-09', 'north', 3, 9, 76, 24.57, 1, NULL),
	('2024-05-10', 'south', 0, 10, 16, 29.00, 2, NULL),
	('2024-05-11', 'east', 1, 0, 57, NULL, 3, NULL),
	('2024-05-12', '', 2, 1, 98, 37.86, 4, NULL),
	('2024-04-20', NULL, 3, 2, 38, 42.29, 5, NULL),
	('2024-04-21', 'north', 0, 3, 79, NULL, 6, NULL),
	('2024-04-22', 'south', 1, 4, 19, 51.14, 0, NULL),
	('2024-04-23', 'east', 2, 5, 60, 55.57, 1, NULL),
	('2024-04-24', '', 3, 6, 0, NULL, 2, NULL),
	('2024-04-25', NULL, 0, 7, NULL, 64.43, 3, NULL),
	('2024-04-26', 'north', 1, 8, 82, 68.86, 4, NULL),
	('2024-04-27', 'south', 2, NULL, 22, NULL, 5, NULL),
	('2024-04-28', 'east', 3, 10, 63, 77.71, 6, NULL),
	('2024-04-29', '', 0, 0, 3, 82.14, 0, NULL),
	('2024-04-30', NULL, 1, 1, 44, NULL, 1, NULL),
	('2024-05-01', 'north', NULL, 2, 85, 91.00, 2, NULL),
	('2024-05-02', 'south', 3, 3, 25, 95.43, 3, NULL),
	('2024-05-03', 'east', 0, 4, 66, NULL, 4, NULL),
	('2024-05-04', '', 1, 5, 6, 104.29, 5, NULL),
	('2024-05-05', NULL, 2, 6, 47, 108.71, 6, NULL),
	('2024-05-06', 'north', 3, 7, 88, NULL, 0, NULL),
	('2024-05-07', 'south', 0, 8, 28, 117.57, 1, NULL),
	('2024-05-08', 'east', 1, 9, 69, 122.00, 2, NULL),
	(NULL, '', 2, 10, 9, NULL, 3, NULL),
	('2024-05-10', NULL, 3, 0, 50, 130.86, 4, NULL),
	('2024-05-11', 'north', 0, 1, 91, 135.29, 5, NULL),
	('2024-04-20', 'east', 2, 3, 72, 1.71, 0, NULL),
	('2024-04-21', '', 3, NULL, NULL, 6.14, 1, NULL),
	('2024-04-22', NULL, 0, 5, 53, NULL, 2, NULL),
	('2024-04-23', 'north', 1, 6, 94, 15.00, 3, NULL),
	('2024-04-24', 'south', 2, 7, 34, 19.43, 4, NULL),
	('2024-04-25', 'east', 3, 8, 75, NULL, 5, NULL),
	('2024-04-26', '', 0, 9, 15, 28.29, 6, NULL),
	('2024-04-27', NULL, 1, 10, 56, 32.71, 0, NULL),
	('2024-04-28', 'north', 2, 0, 97, NULL, 1, NULL),
	('2024-04-29', 'south', 3, 1, 37, 41.57, 2, NULL),
	('2024-04-30', 'east', 0, 2, 78, 46.00, 3, NULL),
	('2024-05-01', '', 1, 3, 18, NULL, 4, NULL),
	('2024-05-02', NULL, 2, 4, 59, 54.86, 5, NULL),
	('2024-05-03', 'north', 3, 5, 100, 59.29, 6, NULL),
	('2024-05-04', 'south', 0, 6, 40, NULL, 0, NULL),
	('2024-05-05', 'east', 1, 7, 81, 68.14, 1, NULL),
	('2024-05-06', '', 2, 8, 21, 72.57, 2, NULL),
	('2024-05-07', NULL, 3, 9, 62, NULL, 3, NULL),
	('2024-05-08', 'north', 0, NULL, 2, 81.43, 4, NULL),
	('2024-05-09', 'south', NULL, 0, 43, 85.86, 5, NULL),
	('2024-05-10', 'east', 2, 1, NULL, NULL, 6, NULL),
	('2024-05-11', '', 3, 2, 24, 94.71, 0, NULL),
	('2024-05-12', NULL, 0, 3, 65, 99.14, 1, NULL),
	('2024-04-20', 'north', 1, 4, 5, NULL, 2, NULL),
	('2024-04-21', 'south', 2, 5, 46, 108.00, 3, NULL),
	('2024-04-22', 'east', 3, 6, 87, 112.43, 4, NULL),
	('2024-04-23', '', 0, 7, 27, NULL, 5, NULL),
	('2024-04-24', NULL, 1, 8, 68, 121.29, 6, NULL),
	('2024-04-25', 'north', 2, 9, 8, 125.71, 0, NULL),
	('2024-04-26', 'south', 3, 10, 49, NULL, 1, NULL),
	('2024-04-27', 'east', 0, 0, 90, 134.57, 2, NULL),
	('2024-04-28', '', 1, 1, 30, 139.00, 3, NULL),
	('2024-04-29', NULL, 2, 2, 71, NULL, 4, NULL),
	('2024-04-30', 'north', 3, 3, 11, 5.43, 5, NULL),
	('2024-05-01', 'south', 0, 4, 52, 9.86, 6, NULL),
	('2024-05-02', 'east', 1, NULL, 93, NULL, 0, NULL),
	('2024-05-03', '', 2, 6, 33, 18.71, 1, NULL),
	('2024-05-04', NULL, 3, 7, 74, 23.14, 2, NULL),
	('2024-05-05', 'north', 0, 8, 14, NULL, 3, NULL),
	('2024-05-06', 'south', 1, 9, NULL, 32.00, 4, NULL),
	('2024-05-07', 'east', 2, 10, 96, 36.43, 5, NULL),
	('2024-05-08', '', 3, 0, 36, NULL, 6, NULL),
	('2024-05-09', NULL, 0, 1, 77, 45.29, 0, NULL),
	('2024-05-10', 'north', 1, 2, 17, 49.71, 1, NULL),
	('2024-05-11', 'south', 2, 3, 58, NULL, 2, NULL),
	('2024-05-12', 'east', 3, 4, 99, 58.57, 3, NULL),
	('2024-04-20', '', 0, 5, 39, 63.00, 4, NULL),
	('2024-04-21', NULL, 1, 6, 80, NULL, 5, NULL),
	('2024-04-22', 'north', 2, 7, 20, 71.86, 6, NULL),
	(NULL, 'south', 3, 8, 61, 76.29, 0, NULL),
	('2024-04-24', 'east', NULL, 9, 1, NULL, 1, NULL),
	('2024-04-25', '', 1, 10, 42, 85.14, 2, NULL),
	('2024-04-26', NULL, 2, NULL, 83, 89.57, 3, NULL),
	('2024-04-27', 'north', 3, 1, 23, NULL, 4, NULL),
	('2024-04-28', 'south', 0, 2, 64, 98.43, 5, NULL),
	('2024-04-29', 'east', 1, 3, 4, 102.86, 6, NULL),
	('2024-04-30', '', 2, 4, 45, NULL, 0, NULL),
	('2024-05-01', NULL, 3, 5, 86, 111.71, 1, NULL),
	('2024-05-02', 'north', 0, 6, NULL, 116.14, 2, NULL),
	('2024-05-03', 'south', 1, 7, 67, NULL, 3, NULL),
	('2024-05-04', 'east', 2, 8, 7, 125.00, 4, NULL),
	('2024-05-05', '', 3, 9, 48, 129.43, 5, NULL),
	('2024-05-06', NULL, 0, 10, 89, NULL, 6, NULL),
	('2024-05-07', 'north', 1, 0, 29, 138.29, 0, NULL),
	('2024-05-08', 'south', 2, 1, 70, 0.29, 1, NULL),
	('2024-05-09', 'east', 3, 2, 10, NULL, 2, NULL),
	('2024-05-10', '', 0, 3, 51, 9.14, 3, NULL),
	('2024-05-11', NULL, 1, 4, 92, 13.57, 4, NULL),
	('2024-05-12', 'north', 2, 5, 32, NULL, 5, NULL),
	('2024-04-20', 'south', 3, NULL, 73, 22.43, 6, NULL),
	('2024-04-21', 'east', 0, 7, 13, 26.86, 0, NULL),
	('2024-04-22', '', 1, 8, 54, NULL, 1, NULL),
	('2024-04-23', NULL, 2, 9, 95, 35.71, 2, NULL),
	('2024-04-24', 'north', 3, 10, 35, 40.14, 3, NULL),
	('2024-04-25', 'south', 0, 0, 76, NULL, 4, NULL),
	('2024-04-26', 'east', 1, 1, 16, 49.00, 5, NULL),
	('2024-04-27', '', 2, 2, 57, 53.43, 6, NULL),
	('2024-04-28', NULL, 3, 3, NULL, NULL, 0, NULL),
	('2024-04-29', 'north', 0, 4, 38, 62.29, 1, NULL),
	('2024-05-01', 'east', 2, 6, 19, NULL, 3, NULL),
	('2024-05-02', '', NULL, 7, 60, 75.57, 4, NULL),
	('2024-05-03', NULL, 0, 8, 0, 80.00, 5, NULL),
	('2024-05-04', 'north', 1, 9, 41, NULL, 6, NULL),
	('2024-05-05', 'south', 2, 10, 82, 88.86, 0, NULL),
	('2024-05-06', 'east', 3, 0, 22, 93.29, 1, NULL),
	('2024-05-07', '', 0, NULL, 63, NULL, 2, NULL),
	('2024-05-08', NULL, 1, 2, 3, 102.14, 3, NULL),
	('2024-05-09', 'north', 2, 3, 44, 106.57, 4, NULL),
	('2024-05-10', 'south', 3, 4, 85, NULL, 5, NULL),
	('2024-05-11', 'east', 0, 5, 25, 115.43, 6, NULL),
	('2024-05-12', '', 1, 6, 66, 119.86, 0, NULL),
	('2024-04-20', NULL, 2, 7, 6, NULL, 1, NULL),
	('2024-04-21', 'north', 3, 8, 47, 128.71, 2, NULL),
	('2024-04-22', 'south', 0, 9, 88, 133.14, 3, NULL),
	('2024-04-23', 'east', 1, 10, 28, NULL, 4, NULL),
	('2024-04-24', '', 2, 0, NULL, 142.00, 5, NULL),
	('2024-04-25', NULL, 3, 1, 9, 4.00, 6, NULL),
	('2024-04-26', 'north', 0, 2, 50, NULL, 0, NULL),
	('2024-05-01', 'north', 0, 1, 21, NULL, 1, NULL),
	('2024-04-27', 'south', 1, 3, 91, 12.86, 1, NULL),
	('2024-04-28', 'east', 2, 4, 31, 17.29, 2, NULL),
	('2024-04-29', '', 3, 5, 72, NULL, 3, NULL),
	(NULL, NULL, 0, 6, 12, 26.14, 4, NULL),
	('2024-05-01', 'north', 1, NULL, 53, 30.57, 5, NULL),
	('2024-05-02', 'south', 2, 8, 94, NULL, 6, NULL),
	('2024-05-03', 'east', 3, 9, 34, 39.43, 0, NULL),
	('2024-05-04', '', 0, 10, 75, 43.86, 1, NULL),
	('2024-05-05', NULL, 1, 0, 15, NULL, 2, NULL),
	('2024-05-06', 'north', 2, 1, 56, 52.71, 3, NULL),
	('2024-05-07', 'south', 3, 2, 97, 57.14, 4, NULL),
	('2024-05-08', 'east', 0, 3, 37, NULL, 5, NULL),
	('2024-05-09', '', 1, 4, 78, 66.00, 6, NULL),
	('2024-05-10', NULL, NULL, 5, 18, 70.43, 0, NULL),
	('2024-05-11', 'north', 3, 6, 59, NULL, 1, NULL),
	('2024-05-12', 'south', 0, 7, 100, 79.29, 2, NULL),
	('2024-04-20', 'east', 1, 8, NULL, 83.71, 3, NULL),
	('2024-04-21', '', 2, 9, 81, NULL, 4, NULL),
	('2024-04-22', NULL, 3, 10, 21, 92.57, 5, NULL),
	('2024-04-23', 'north', 0, 0, 62, 97.00, 6, NULL),
	('2024-04-24', 'south', 1, 1, 2, NULL, 0, NULL),
	('2024-04-25', 'east', 2, NULL, 43, 105.86, 1, NULL),
	('2024-04-26', '', 3, 3, 84, 110.29, 2, NULL),
	('2024-04-27', NULL, 0, 4, 24, NULL, 3, NULL),
	('2024-04-28', 'north', 1, 5, 65, 119.14, 4, NULL),
	('2024-04-29', 'south', 2, 6, 5, 123.57, 5, NULL),
	('2024-04-30', 'east', 3, 7, 46, NULL, 6, NULL),
	('2024-05-01', '', 0, 8, 87, 132.43, 0, NULL),
	('2024-05-02', NULL, 1, 9, 27, 136.86, 1, NULL),
	('2024-05-03', 'north', 2, 10, 68, NULL, 2, NULL),
	('2024-05-04', 'south', 3, 0, 8, 3.29, 3, NULL),
	('2024-05-05', 'east', 0, 1, 49, 7.71, 4, NULL),
	('2024-05-06', '', 1, 2, 90, NULL, 5, NULL),
	('2024-05-07', NULL, 2, 3, 30, 16.57, 6, NULL),
	('2024-05-08', 'north', 3, 4, 71, 21.00, 0, NULL),
	('2024-05-09', 'south', 0, 5, NULL, NULL, 1, NULL),
	('2024-05-10', 'east', 1, 6, 52, 29.86, 2, NULL),
	('2024-05-11', '', 2, 7, 93, 34.29, 3, NULL),
	('2024-05-12', NULL, 3, NULL, 33, NULL, 4, NULL),
	('2024-04-20', 'north', 0, 9, 74, 43.14, 5, NULL),
	('2024-04-21', 'south', 1, 10, 14, 47.57, 6, NULL),
	('2024-04-22', 'east', 2, 0, 55, NULL, 0, NULL),
	('2024-04-23', '', 3, 1, 96, 56.43, 1, NULL),
	('2024-04-24', NULL, 0, 2, 36, 60.86, 2, NULL),
	('2024-04-25', 'north', NULL, 3, 77, NULL, 3, NULL),
	('2024-04-26', 'south', 2, 4, 17, 69.71, 4, NULL),
	('2024-04-27', 'east', 3, 5, 58, 74.14, 5, NULL),
	('2024-04-28', '', 0, 6, 99, NULL, 6, NULL),
	('2024-04-29', NULL, 1, 7, 39, 83.00, 0, NULL),
	('2024-04-30', 'north', 2, 8, 80, 87.43, 1, NULL),
	('2024-05-01', 'south', 3, 9, 20, NULL, 2, NULL),
	('2024-05-02', 'east', 0, 10, 61, 96.29, 3, NULL),
	('2024-05-03', '', 1, 0, 1, 100.71, 4, NULL),
	('2024-05-04', NULL, 2, 1, 42, NULL, 5, NULL),
	('2024-05-05', 'north', 3, 2, NULL, 109.57, 6, NULL),
	('2024-05-06', 'south', 0, NULL, 23, 114.00, 0, NULL),
	(NULL, 'east', 1, 4, 64, NULL, 1, NULL),
	('2024-05-08', '', 2, 5, 4, 122.86, 2, NULL),
	('2024-05-09', NULL, 3, 6, 45, 127.29, 3, NULL),
	('2024-05-10', 'north', 0, 7, 86, NULL, 4, NULL),
	('2024-05-11', 'south', 1, 8, 26, 136.14, 5, NULL),
	('2024-05-12', 'east', 2, 9, 67, 140.57, 6, NULL),
	('2024-04-21', NULL, 0, 0, 48, 7.00, 1, NULL),
	('2024-04-22', 'north', 1, 1, 89, 11.43, 2, NULL),
	('2024-04-23', 'south', 2, 2, 29, NULL, 3, NULL),
	('2024-04-24', 'east', 3, 3, 70, 20.29, 4, NULL),
	('2024-04-25', '', 0, 4, 10, 24.71, 5, NULL),
	('2024-04-26', NULL, 1, 5, 51, NULL, 6, NULL),
	('2024-04-27', 'north', 2, 6, 92, 33.57, 0, NULL),
	('2024-04-28', 'south', 3, 7, 32, 38.00, 1, NULL),
	('2024-04-29', 'east', 0, 8, 73, NULL, 2, NULL),
	('2024-04-30', '', 1, NULL, 13, 46.86, 3, NULL),
	('2024-05-01', NULL, 2, 10, NULL, 51.29, 4, NULL),
	('2024-05-02', 'north', 3, 0, 95, NULL, 5, NULL),
	('2024-05-03', 'south', NULL, 1, 35, 60.14, 6, NULL),
	('2024-05-04', 'east', 1, 2, 76, 64.57, 0, NULL),
	('2024-05-05', '', 2, 3, 16, NULL, 1, NULL),
	('2024-05-06', NULL, 3, 4, 57, 73.43, 2, NULL),
	('2024-05-07', 'north', 0, 5, 98, 77.86, 3, NULL),
	('2024-05-08', 'south', 1, 6, 38, NULL, 4, NULL),
	('2024-05-09', 'east', 2, 7, 79, 86.71, 5, NULL),
	('2024-05-10', '', 3, 8, 19, 91.14, 6, NULL),
	('2024-05-11', NULL, 0, 9, 60, NULL, 0, NULL),
	('2024-05-12', 'north', 1, 10, 0, 100.00, 1, NULL),
	('2024-04-20', 'south', 2, 0, 41, 104.43, 2, NULL),
	('2024-04-21', 'east', 3, 1, 82, NULL, 3, NULL),
	('2024-04-22', '', 0, 2, 22, 113.29, 4, NULL),
	('2024-04-23', NULL, 1, 3, 63, 117.71, 5, NULL),
	('2024-04-24', 'north', 2, NULL, 3, NULL, 6, NULL),
	('2024-04-25', 'south', 3, 5, 44, 126.57, 0, NULL),
	('2024-04-26', 'east', 0, 6, 85, 131.00, 1, NULL),
	('2024-04-27', '', 1, 7, NULL, NULL, 2, NULL),
	('2024-04-28', NULL, 2, 8, 66, 139.86, 3, NULL),
	('2024-04-29', 'north', 3, 9, 6, 1.86, 4, NULL),
	('2024-04-30', 'south', 0, 10, 47, NULL, 5, NULL),
	('2024-05-01', 'east', 1, 0, 88, 10.71, 6, NULL),
	('2024-05-02', '', 2, 1, 28, 15.14, 0, NULL),
	('2024-05-03', NULL, 3, 2, 69, NULL, 1, NULL),
	('2024-05-04', 'north', 0, 3, 9, 24.00, 2, NULL),
	('2024-05-05', 'south', 1, 4, 50, 28.43, 3, NULL),
	('2024-05-06', 'east', 2, 5, 91, NULL, 4, NULL),
	('2024-05-07', '', 3, 6, 31, 37.29, 5, NULL),
	('2024-05-08', NULL, 0, 7, 72, 41.71, 6, NULL),
	('2024-05-09', 'north', 1, 8, 12, NULL, 0, NULL),
	('2024-05-10', 'south', 2, 9, 53, 50.57, 1, NULL),
	('2024-05-11', 'east', NULL, NULL, 94, 55.00, 2, NULL),
	('2024-05-12', '', 0, 0, 34, NULL, 3, NULL),
	('2024-04-20', NULL, 1, 1, 75, 63.86, 4, NULL),
	(NULL, 'north', 2, 2, 15, 68.29, 5, NULL),
	('2024-04-22', 'south', 3, 3, 56, NULL, 6, NULL),
	('2024-04-23', 'east', 0, 4, NULL, 77.14, 0, NULL),
	('2024-04-24', '', 1, 5, 37, 81.57, 1, NULL),
	('2024-04-25', NULL, 2, 6, 78, NULL, 2, NULL),
	('2024-04-26', 'north', 3, 7, 18, 90.43, 3, NULL),
	('2024-04-27', 'south', 0, 8, 59, 94.86, 4, NULL),
	('2024-04-28', 'east', 1, 9, 100, NULL, 5, NULL),
	('2024-04-29', '', 2, 10, 40, 103.71, 6, NULL),
	('2024-04-30', NULL, 3, 0, 81, 108.14, 0, NULL),
	('2024-05-02', 'south', 1, 2, 62, 117.00, 2, NULL),
	('2024-05-03', 'east', 2, 3, 2, 121.43, 3, NULL),
	('2024-05-04', '', 3, 4, 43, NULL, 4, NULL),
	('2024-05-05', NULL, 0, NULL, 84, 130.29, 5, NULL),
	('2024-05-06', 'north', 1, 6, 24, 134.71, 6, NULL),
	('2024-05-07', 'south', 2, 7, 65, NULL, 0, NULL),
	('2024-05-08', 'east', 3, 8, 5, 1.14, 1, NULL),
	('2024-05-09', '', 0, 9, 46, 5.57, 2, NULL),
	('2024-05-10', NULL, 1, 10, 87, NULL, 3, NULL),
	('2024-05-11', 'north', 2, 0, 27, 14.43, 4, NULL),
	('2024-05-12', 'south', 3, 1, NULL, 18.86, 5, NULL),
	('2024-04-20', 'east', 0, 2, 8, NULL, 6, NULL),
	('2024-04-21', '', 1, 3, 49, 27.71, 0, NULL),
	('2024-04-22', NULL, 2, 4, 90, 32.14, 1, NULL),
	('2024-04-23', 'north', 3, 5, 30, NULL, 2, NULL),
	('2024-04-24', 'south', 0, 6, 71, 41.00, 3, NULL),
	('2024-04-25', 'east', 1, 7, 11, 45.43, 4, NULL),
	('2024-04-26', '', NULL, 8, 52, NULL, 5, NULL),
	('2024-04-27', NULL, 3, 9, 93, 54.29, 6, NULL),
	('2024-04-28', 'north', 0, 10, 33, 58.71, 0, NULL),
	('2024-04-29', 'south', 1, NULL, 74, NULL, 1, NULL),
	('2024-04-30', 'east', 2, 1, 14, 67.57, 2, NULL),
	('2024-05-01', '', 3, 2, 55, 72.00, 3, NULL),
	('2024-05-02', NULL, 0, 3, 96, NULL, 4, NULL),
	('2024-05-03', 'north', 1, 4, 36, 80.86, 5, NULL),
	('2024-05-04', 'south', 2, 5, 77, 85.29, 6, NULL),
	('2024-05-05', 'east', 3, 6, 17, NULL, 0, NULL),
	('2024-05-06', '', 0, 7, 58, 94.14, 1, NULL),
	('2024-05-07', NULL, 1, 8, 99, 98.57, 2, NULL),
	('2024-05-09', 'south', 3, 10, 80, 107.43, 4, NULL),
	('2024-05-10', 'east', 0, 0, 20, 111.86, 5, NULL),
	('2024-05-11', '', 1, 1, 61, NULL, 6, NULL),
	('2024-05-12', NULL, 2, 2, 1, 120.71, 0, NULL),
	('2024-04-20', 'north', 3, 3, 42, 125.14, 1, NULL),
	('2024-04-21', 'south', 0, 4, 83, NULL, 2, NULL),
	('2024-04-22', 'east', 1, 5, 23, 134.00, 3, NULL),
	('2024-04-23', '', 2, NULL, 64, 138.43, 4, NULL),
	('2024-04-24', NULL, 3, 7, 4, NULL, 5, NULL),
	('2024-04-25', 'north', 0, 8, 45, 4.86, 6, NULL),
	('2024-04-26', 'south', 1, 9, 86, 9.29, 0, NULL),
	('2024-04-27', 'east', 2, 10, 26, NULL, 1, NULL),
	(NULL, '', 3, 0, 67, 18.14, 2, NULL),
	('2024-04-29', NULL, 0, 1, 7, 22.57, 3, NULL),
	('2024-04-30', 'north', 1, 2, 48, NULL, 4, NULL),
	('2024-05-01', 'south', 2, 3, 89, 31.43, 5, NULL),
	('2024-05-02', 'east', 3, 4, 29, 35.86, 6, NULL),
	('2024-05-03', '', 0, 5, 70, NULL, 0, NULL),
	('2024-05-04', NULL, NULL, 6, NULL, 44.71, 1, NULL),
	('2024-05-05', 'north', 2, 7, 51, 49.14, 2, NULL),
	('2024-05-06', 'south', 3, 8, 92, NULL, 3, NULL),
	('2024-05-07', 'east', 0, 9, 32, 58.00, 4, NULL),
	('2024-05-08', '', 1, 10, 73, 62.43, 5, NULL),
	('2024-05-09', NULL, 2, 0, 13, NULL, 6, NULL),
	('2024-05-10', 'north', 3, NULL, 54, 71.29, 0, NULL),
	('2024-05-11', 'south', 0, 2, 95, 75.71, 1, NULL),
	('2024-05-12', 'east', 1, 3, 35, NULL, 2, NULL),
	('2024-04-20', '', 2, 4, 76, 84.57, 3, NULL),
	('2024-04-21', NULL, 3, 5, 16, 89.00, 4, NULL),
	('2024-04-22', 'north', 0, 6, 57, NULL, 5, NULL);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (cube, key, xid, started);


--
-- Name: cuboid_facts cuboid_facts_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.cuboid_facts
    ADD CONSTRAINT cuboid_facts_pkey PRIMARY KEY (cube, id);


--
-- Name: definitions definitions_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (id);


--
-- Name: dimension_facts dimension_facts_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.dimension_facts
    ADD CONSTRAINT dimension_facts_pkey PRIMARY KEY (cube, "position");


--
-- Name: distinct_facts distinct_facts_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.distinct_facts
    ADD CONSTRAINT distinct_facts_pkey PRIMARY KEY (cube, "position");


--
-- Name: followers followers_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.followers
    ADD CONSTRAINT followers_pkey PRIMARY KEY (target_schema, target_table);


--
-- Name: history history_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (name, version);


--
-- Name: secret secret_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.secret
    ADD CONSTRAINT secret_pkey PRIMARY KEY (secret);


--
-- Name: segment_versions segment_versions_pkey; Type: CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.segment_versions
    ADD CONSTRAINT segment_versions_pkey PRIMARY KEY (cube, key);


--
-- Name: products products_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.products
    ADD CONSTRAINT products_pkey PRIMARY KEY (id);


--
-- Name: definitions_name_idx; Type: INDEX; Schema: cuboid; Owner: -
--

CREATE UNIQUE INDEX definitions_name_idx ON cuboid.definitions USING btree (name) WHERE live;


--
-- Name: products cuboid_461333119630_begin; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_begin BEFORE DELETE OR UPDATE OR TRUNCATE ON public.products FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE ALWAYS TRIGGER cuboid_461333119630_begin;


--
-- Name: sales cuboid_461333119630_begin; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_begin BEFORE DELETE OR UPDATE OR TRUNCATE ON public.sales FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE ALWAYS TRIGGER cuboid_461333119630_begin;


--
-- Name: products cuboid_461333119630_delete; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_delete AFTER DELETE ON public.products REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE ALWAYS TRIGGER cuboid_461333119630_delete;


--
-- Name: sales cuboid_461333119630_delete; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_delete AFTER DELETE ON public.sales REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE ALWAYS TRIGGER cuboid_461333119630_delete;


--
-- Name: products cuboid_461333119630_insert; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_insert AFTER INSERT ON public.products REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE ALWAYS TRIGGER cuboid_461333119630_insert;


--
-- Name: sales cuboid_461333119630_insert; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_insert AFTER INSERT ON public.sales REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE ALWAYS TRIGGER cuboid_461333119630_insert;


--
-- Name: products cuboid_461333119630_replica; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_replica AFTER INSERT OR DELETE OR UPDATE ON public.products FOR EACH ROW EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE REPLICA TRIGGER cuboid_461333119630_replica;


--
-- Name: sales cuboid_461333119630_replica; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_replica AFTER INSERT OR DELETE OR UPDATE ON public.sales FOR EACH ROW EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE REPLICA TRIGGER cuboid_461333119630_replica;


--
-- Name: products cuboid_461333119630_row; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_row AFTER DELETE OR UPDATE ON public.products FOR EACH ROW WHEN ((current_setting('cuboid.noted_461333119630'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE ALWAYS TRIGGER cuboid_461333119630_row;


--
-- Name: sales cuboid_461333119630_row; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_row AFTER DELETE OR UPDATE ON public.sales FOR EACH ROW WHEN ((current_setting('cuboid.noted_461333119630'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE ALWAYS TRIGGER cuboid_461333119630_row;


--
-- Name: products cuboid_461333119630_update; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_update AFTER UPDATE ON public.products REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_e24aa91c();

ALTER TABLE public.products ENABLE ALWAYS TRIGGER cuboid_461333119630_update;


--
-- Name: sales cuboid_461333119630_update; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER cuboid_461333119630_update AFTER UPDATE ON public.sales REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION cuboid.watch_461333119630_7c4e39a8();

ALTER TABLE public.sales ENABLE ALWAYS TRIGGER cuboid_461333119630_update;


--
-- Name: cuboid_facts cuboid_facts_cube_fkey; Type: FK CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.cuboid_facts
    ADD CONSTRAINT cuboid_facts_cube_fkey FOREIGN KEY (cube) REFERENCES cuboid.definitions(id) ON DELETE CASCADE;


--
-- Name: dimension_facts dimension_facts_cube_fkey; Type: FK CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.dimension_facts
    ADD CONSTRAINT dimension_facts_cube_fkey FOREIGN KEY (cube) REFERENCES cuboid.definitions(id) ON DELETE CASCADE;


--
-- Name: distinct_facts distinct_facts_cube_fkey; Type: FK CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.distinct_facts
    ADD CONSTRAINT distinct_facts_cube_fkey FOREIGN KEY (cube) REFERENCES cuboid.definitions(id) ON DELETE CASCADE;


--
-- Name: segment_versions segment_versions_cube_fkey; Type: FK CONSTRAINT; Schema: cuboid; Owner: -
--

ALTER TABLE ONLY cuboid.segment_versions
    ADD CONSTRAINT segment_versions_cube_fkey FOREIGN KEY (cube) REFERENCES cuboid.definitions(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


