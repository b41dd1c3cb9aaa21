-- A digest of all that can change a cube's rows without firing its triggers.
-- It reads has_views, tracked, described, functions, watchers, watched, types and divided from the query around it.
SELECT sum(:hash_text(part, 0)) FROM (
    SELECT concat_ws(' ', 'relation', c.oid, relname, (SELECT nspname FROM pg_namespace n WHERE n.oid = relnamespace),
        -- The function shows the present, and the column the snapshot, which a commit reaches first.
        pg_relation_filenode(c.oid), relfilenode,
        CASE relkind WHEN 'm' THEN c.xmin::text -- moves at each refresh
                     WHEN 'v' THEN (SELECT sum(r.xmin::text::bigint) FROM pg_rewrite r WHERE ev_class = c.oid)::text END,
        -- A session is asked about row security only for the tables that it names.
        secured AND has_views,
        -- Attaching a table to a parent rewrites all its columns' rows, and so moves the oldest.
        CASE WHEN c.oid = ANY (described) THEN (
            SELECT concat_ws(' ', min(a.xmin::text::bigint),
                sum(:hash_name(attname, :hash_oid(atttypid, :hash_oid(attcollation, attnum)) # atttypmod)),
                -- A column that a trigger reads must not have been away, nor a virtual one redefined.
                sum(a.xmin::text::bigint) FILTER (WHERE attname::text = ANY (watched) OR :is_virtual))
            FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) END,
        (SELECT sum(:hash_oid(g.oid, g.xmin::text::bigint)) FROM pg_trigger g WHERE tgrelid = c.oid AND tgfoid = ANY (watchers)),
        (SELECT sum(:hash_oid(inhparent, i.xmin::text::bigint)) FROM pg_inherits i WHERE inhrelid = c.oid),
        -- Tokens follow the partitions of a divided table.
        (SELECT sum(:hash_oid(inhrelid, 0)) FROM pg_inherits WHERE inhparent = c.oid AND c.oid <> divided),
        -- Where a foreign child could be attached, a parent needs other triggers.
        relhassubclass AND EXISTS (SELECT FROM pg_foreign_data_wrapper))
    FROM unnest(tracked) t, LATERAL ( -- by index, whatever the estimates
        SELECT oid, xmin, relname, relnamespace, relkind, relfilenode, relhassubclass, :has_policies AS secured FROM pg_class WHERE oid = t OFFSET 0) c
    UNION ALL
    SELECT concat_ws(' ', 'function', p.oid, p.xmin) FROM pg_proc p WHERE p.oid = ANY (functions || watchers)
    UNION ALL
    SELECT concat_ws(' ', 'type', y.oid, y.xmin,
        (SELECT sum(:hash_name(enumlabel, e.oid::bigint)) FROM pg_enum e WHERE enumtypid = y.oid))
    FROM pg_type y WHERE y.oid = ANY (types)
    UNION ALL
    SELECT concat_ws(' ', 'cast', c.oid, c.xmin) FROM pg_cast c WHERE c.oid >= 16384
    UNION ALL
    SELECT concat_ws(' ', 'operator', o.oid) FROM pg_operator o
    WHERE o.oid >= 16384 AND oprleft < 16384 AND oprright < 16384 AND oprname = ANY ('{=,<>,<,<=,>,>=}')
) parts (part)
