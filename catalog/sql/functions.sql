-- These are read under the caller's search path, so they qualify every name. In return, Postgres inlines them.
CREATE FUNCTION cuboid.enabled() RETURNS text STABLE LANGUAGE :read_enabled;

CREATE FUNCTION cuboid.secured(oid) RETURNS boolean STABLE LANGUAGE sql AS $$SELECT :row_security_active$$;

CREATE FUNCTION cuboid.moment() RETURNS text VOLATILE LANGUAGE sql AS $$SELECT :moment$$;
CREATE FUNCTION cuboid.common_moment() RETURNS text VOLATILE LANGUAGE sql AS $$SELECT :common_moment$$;

CREATE FUNCTION cuboid.find_collation(text) RETURNS oid STABLE STRICT LANGUAGE sql AS $$SELECT :find_collation$$;

CREATE FUNCTION cuboid.hash(anyelement, bigint) RETURNS bigint STABLE LANGUAGE sql AS $$
    SELECT pg_catalog.concat('x', pg_catalog.md5(pg_catalog.concat($1, ' ', $2)))::bit(64)::bigint
$$;

-- Whether the role may know of a cube that has these sources.
CREATE FUNCTION cuboid.may_know(sources oid[]) RETURNS boolean STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT has_table_privilege('cuboid.definitions'::regclass, 'select') OR (
        SELECT bool_and(coalesce(has_table_privilege(t, 'select') AND NOT cuboid.secured(t) AND has_schema_privilege(relnamespace, 'usage'), false))
        FROM unnest(sources) t LEFT JOIN pg_class c ON c.oid = t)
$$;

-- The partitions and children of a table that have none of their own. A shape changes with
-- the leaf's storage, and with anything that bounds its rows.
CREATE FUNCTION cuboid.leaves(root oid) RETURNS TABLE (leaf oid, shape text)
STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

CREATE FUNCTION cuboid.layout(root oid) RETURNS text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT concat(sum(cuboid.hash(shape, leaf::bigint)), ' ', count(*)) FROM cuboid.leaves(root));
END
$$;

-- A token for each of some tables that has rows, which changes when they do. All are read in one statement, and so in
-- one dispatch. Anyone may ask about a cube's tables, and learns no more than that: the secret keeps contents from being guessed.
CREATE FUNCTION cuboid.tokens(tables oid[]) RETURNS TABLE (relation regclass, token text)
STABLE LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp :row_security_clause AS $body$
DECLARE
    parts text;
    bytes numeric;
BEGIN
    IF NOT pg_has_role(session_user, current_user, 'member') AND (tables <@ ARRAY(SELECT unnest(hashed) FROM :standing)) IS NOT TRUE THEN
        RAISE insufficient_privilege;
    END IF;
    SELECT string_agg(coalesce(:append_only_parts,
        format('SELECT %s::oid, md5(record_send(ROW(t.*))) FROM ONLY %s t', c.oid, c.oid::regclass)), ' UNION ALL '),
        sum(:heap_bytes)
    INTO parts, bytes FROM pg_class c
    WHERE c.oid = ANY (tables) AND relkind IN ('r', 'm') AND pg_relation_filenode(c.oid) IS NOT NULL; -- a table can become a view
    IF bytes > 2 * :max_hashed THEN -- they have grown since the last refresh, and the next will say so
        RETURN QUERY SELECT NULL::regclass, concat('too large at ', clock_timestamp(), random()); -- equal to no other
    ELSIF parts IS NOT NULL THEN
        RETURN QUERY EXECUTE format($$
            SELECT id::regclass, md5(concat_ws(' ', secret, id, parts, digest))
            FROM (SELECT id, count(*), sum(cuboid.hash(part, 0)) FROM (%s) parts (id, part) GROUP BY id) sums (id, parts, digest), cuboid.secret
        $$, parts);
    END IF;
END
$body$;
