-- The objects that a name can stand for, less Postgres's own ordinary immutable ones.
SELECT name, (SELECT nspname FROM pg_namespace n WHERE n.oid = namespace) AS schema, kind, object, revision, volatility,
       object < 16384 AS builtin, native, returns_set, executable, extends
FROM (
    SELECT proname, pronamespace, CASE WHEN :is_aggregate THEN 'aggregate' ELSE 'function' END, p.oid, p.xmin, provolatile,
           prolang IN (12, 13), proretset, CASE WHEN proacl IS NOT NULL THEN has_function_privilege(p.oid, 'execute') END,
           -- Only a superuser can add a base type, and its aggregates capture no other type's values.
           :is_aggregate AND proargtypes[0] >= 16384 AND EXISTS (
               SELECT FROM pg_type y WHERE y.oid = proargtypes[0] AND typtype = 'b' AND typcategory <> 'A' OFFSET 0)
    FROM pg_proc p
    WHERE p.oid >= 16384 OR provolatile <> 'i' OR :is_aggregate OR proretset OR proacl IS NOT NULL
    UNION ALL
    SELECT oprname, oprnamespace, 'operator', o.oid, p.xmin, provolatile, prolang IN (12, 13), proretset, NULL, false
    FROM pg_operator o, LATERAL (SELECT xmin, provolatile, prolang, proretset FROM pg_proc WHERE oid = oprcode OFFSET 0) p
    WHERE o.oid >= 16384
    UNION ALL
    SELECT typname, typnamespace, 'type', y.oid, y.xmin, 'i', false, false, NULL, false FROM pg_type y WHERE y.oid >= 16384
    UNION ALL
    SELECT collname, collnamespace, 'collation', c.oid, c.xmin, 'i', true, false, NULL, false FROM pg_collation c WHERE c.oid >= 16384
    UNION ALL
    SELECT CASE WHEN castcontext <> 'i' THEN (SELECT typname FROM pg_type WHERE oid = casttarget)
                WHEN castsource < 16384 AND casttarget < 16384 THEN '' ELSE ' ' END, 11, 'cast',
           c.oid, p.xmin, provolatile, prolang IN (12, 13), false, NULL, false
    FROM pg_cast c, LATERAL (SELECT xmin, provolatile, prolang FROM pg_proc WHERE oid = castfunc OFFSET 0) p
    WHERE c.oid >= 16384
) objects (name, namespace, kind, object, revision, volatility, native, returns_set, executable, extends)
