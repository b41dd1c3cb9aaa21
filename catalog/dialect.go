package catalog

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Dialect is all that differs between upstreams: Postgres, Greenplum 6 and 7, and Cloudberry.
// What a client's session runs is the same on all of them, since the cuboid schema hides the differences.
type Dialect struct {
	// Version is what version() returns.
	Version string
	// Triggers is set if they can track a cube's tables. Elsewhere tokens do, and every cube waits for the self-test.
	Triggers bool
	// Samples is set if TABLESAMPLE works on any table.
	Samples bool
	// SharesSnapshots is set if several connections can read in one snapshot.
	SharesSnapshots bool
	// OldGrammar is set if operators may bind as they did in Postgres 9.4.
	OldGrammar bool
	// RoundsFloats is set if a float that is cast to text may lose digits, since extra_float_digits does not reach every segment.
	RoundsFloats bool
	// WorthGrouping is the most groups for each row at which a build is faster if the database groups.
	WorthGrouping float64

	kernel    int // server_version_num
	cluster   bool
	fragments *strings.Replacer
}

// modernKernel is the oldest that is not treated as the 9.4 of Greenplum 6.
const modernKernel = 120000

const detectSQL = `SELECT pg_catalog.version(), pg_catalog.current_setting('server_version_num'),
pg_catalog.to_regclass('pg_catalog.gp_segment_configuration') IS NOT NULL`

// Before 6.21, an exported snapshot does not reach the segments.
var unsharedSnapshots = regexp.MustCompile(`Database 6\.(1?\d|20)\.`)

func detect(ctx context.Context, conn *pgconn.PgConn) (*Dialect, error) {
	results, err := conn.Exec(ctx, detectSQL).ReadAll()
	if hasCode(err, "42883") {
		return nil, Problem("0A000", "Cuboid needs Postgres 13, Greenplum 6, Cloudberry, or a later version of one.", "the server is too old")
	} else if err != nil {
		return nil, err
	}
	row := results[0].Rows[0]
	kernel, err := strconv.Atoi(string(row[1]))
	return newDialect(string(row[0]), kernel, isTrue(row[2])), err
}

func newDialect(version string, kernel int, cluster bool) *Dialect {
	stock := !cluster && kernel >= 130000
	d := &Dialect{
		Version: version, Triggers: stock, Samples: stock, SharesSnapshots: !unsharedSnapshots.MatchString(version),
		OldGrammar: kernel < modernKernel, RoundsFloats: cluster && kernel < modernKernel, WorthGrouping: 0.1, kernel: kernel, cluster: cluster,
	}
	if cluster { // every row passes through one coordinator, while all the segments group
		d.WorthGrouping = 0.8
	}
	pairs := []string{":max_hashed", strconv.Itoa(maxHashedBytes)}
	for _, f := range d.choices() {
		pairs = append(pairs, ":"+f.name, map[bool]string{true: f.then, false: f.otherwise}[f.when])
	}
	d.fragments = strings.NewReplacer(pairs...)
	return d
}

// sql fills in the :names of Cuboid's own SQL. No user's text may be in it yet.
func (d *Dialect) sql(text string) string { return d.fragments.Replace(text) }

// A choice is a piece of SQL that has two spellings.
type choice struct {
	name            string
	when            bool
	then, otherwise string
}

var (
	//go:embed sql/changed.sql
	changedSQL string
	//go:embed sql/appendonly.sql
	appendOnlySQL string
)

const (
	snapshotText = "pg_catalog.txid_current_snapshot()::pg_catalog.text"
	// commonMoment is the text of a Moment.
	commonMoment = `CASE WHEN NOT pg_catalog.pg_is_in_recovery() AND pg_catalog.txid_current_if_assigned() IS NULL THEN pg_catalog.concat(
		pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'), ' ', pg_catalog.txid_current_snapshot()) END`
)

func (d *Dialect) choices() []choice {
	policies, modern := d.kernel >= 90500, d.kernel >= modernKernel
	storage := "CASE WHEN c.oid IN (SELECT relid FROM pg_appendonly) THEN 'append' WHEN %s THEN 'heap' WHEN %s THEN 'external' ELSE 'unknown' END"
	heapDefault := "SET LOCAL default_table_access_method = heap"
	if modern {
		storage = fmt.Sprintf(storage, "relam IN (SELECT oid FROM pg_am WHERE amname = 'heap')", "relkind = 'f'")
	} else {
		storage, heapDefault = fmt.Sprintf(storage, "relstorage = 'h'", "relstorage IN ('x', 'f')"), "SET LOCAL gp_default_storage_options = 'appendonly=false'"
	}
	return []choice{
		// What came with later kernels.
		{"row_security_off", policies, "SET LOCAL row_security = off;", ""},
		{"row_security_clause", policies, "SET row_security = off", ""},
		{"row_security_active", policies, "pg_catalog.row_security_active($1)", "false"},
		{"has_policies", policies, "relrowsecurity", "false"},
		{"escapes_policies", policies, "r.rolsuper OR r.rolbypassrls OR pg_has_role(r.oid, relowner, 'usage') AND NOT relforcerowsecurity", "true"},
		{"newer_settings", modern, "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL jit = off;", ""},
		{"read_enabled", modern, "sql AS $$SELECT pg_catalog.current_setting('cuboid.enabled', true)$$",
			"plpgsql AS $$BEGIN RETURN pg_catalog.current_setting('cuboid.enabled'); EXCEPTION WHEN undefined_object THEN RETURN NULL; END$$"},
		{"is_aggregate", modern, "prokind = 'a'", "proisagg"},
		{"is_virtual", modern, "attgenerated = 'v'", "false"},
		{"is_deterministic", modern, "coalesce(collisdeterministic, true)", "true"},
		{"key_columns", modern, "indnkeyatts", "indnatts"},
		{"hash_text", modern, "hashtextextended", "cuboid.hash"},
		{"hash_name", modern, "hashnameextended", "cuboid.hash"},
		{"hash_oid", modern, "hashoidextended", "cuboid.hash"},
		{"statistics", modern, "UNION SELECT 'pg_statistic_ext'::regclass, oid FROM pg_statistic_ext WHERE stxrelid = ANY ($2)", ""},
		{"publication", modern, "(SELECT min(pubname::text) FROM pg_publication WHERE puballtables)", "NULL::text"},
		{"partition_bounds", modern, "pg_get_partition_constraintdef(c.oid)", "NULL"},
		{"lockable", modern, "r p v", "r p"},
		{"size_bytes", modern, "pg_size_bytes($1)", `coalesce((SELECT (m[1]::numeric * 1024::numeric ^ strpos('kmgt', coalesce(m[3], 'b')))::bigint
			FROM regexp_matches(lower($1), '^\s*(\d+\.?\d*)\s*(bytes|([kmgt])b)?\s*$') m), 0)`},
		{"find_collation", d.kernel >= 130000, "pg_catalog.to_regcollation($1)::pg_catalog.oid",
			`(SELECT pg_catalog.min(l.oid) FROM pg_catalog.pg_collation l, pg_catalog.pg_namespace n WHERE n.oid OPERATOR(pg_catalog.=) collnamespace
			AND CASE WHEN pg_catalog.pg_collation_is_visible(l.oid) THEN pg_catalog.quote_ident(collname)
			ELSE pg_catalog.format('%I.%I', nspname, collname) END OPERATOR(pg_catalog.=) $1)`},

		// With no triggers there is no log, and a query reads the definitions from a copy that needs no segment.
		{"changed", d.Triggers, "\n" + changedSQL, "'{}'::bytea[]"},
		{"first_change", d.Triggers, ", LATERAL (SELECT (SELECT key FROM cuboid.changes WHERE cube = id ORDER BY key LIMIT 1) OFFSET 0) log (first)", ""},
		{"standing", d.Triggers, "cuboid.definitions", "cuboid.posted"},
		{"log_storage", d.Triggers, "WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off)", ""},

		// What a cluster changes.
		{"storage", d.cluster, storage, "CASE relkind WHEN 'f' THEN 'external' ELSE 'heap' END"},
		{"append_only_parts", d.cluster, "(\n" + appendOnlySQL + ")", "NULL"},
		{"heap_bytes", d.cluster, "CASE WHEN c.oid NOT IN (SELECT relid FROM pg_appendonly) THEN relpages * current_setting('block_size')::bigint END",
			"pg_table_size(c.oid)"}, // which there would take a dispatch
		{"heap_by_default", d.cluster, heapDefault + ";", ""},
		{"unique", d.cluster, "", "UNIQUE"}, // an index must then hold the distribution key
		{"own_locks", d.cluster, "mppsessionid = current_setting('gp_session_id')::integer", "pid = pg_backend_pid()"},
		// Each segment has its own transaction ids, and a standby's snapshot does not list those that are running.
		{"moment", d.cluster, "NULL::pg_catalog.text", "CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN " + snapshotText + " END"},
		{"common_moment", d.cluster || !modern, "NULL::pg_catalog.text", commonMoment},
	}
}

// scratchTableSQL makes the self-test's table, with a partition for each of the first three months of 2024, and for each storage that tokens read.
func (d *Dialect) scratchTableSQL() string {
	sql := "CREATE TABLE " + ScratchTable + " (id integer, day date, kind text, amount numeric(8,2))"
	var each string
	switch {
	case d.cluster:
		return sql + ` DISTRIBUTED BY (id) PARTITION BY RANGE (day) (
			PARTITION heap START (date '2024-01-01') END (date '2024-02-01') WITH (appendonly = false),
			PARTITION by_row START (date '2024-02-01') END (date '2024-03-01') WITH (appendonly = true),
			PARTITION by_column START (date '2024-03-01') END (date '2024-04-01') WITH (appendonly = true, orientation = column))`
	case d.kernel >= modernKernel:
		sql, each = sql+" PARTITION BY RANGE (day)", "; CREATE TABLE %s_%d PARTITION OF %[1]s FOR VALUES FROM ('2024-%[2]d-01') TO ('2024-%d-01')"
	default:
		each = "; CREATE TABLE %s_%d (CHECK (day >= '2024-%[2]d-01' AND day < '2024-%d-01')) INHERITS (%[1]s)"
	}
	for month := 1; month <= 3; month++ {
		sql += fmt.Sprintf(each, ScratchTable, month, month+1)
	}
	return sql
}

// EnabledSQL returns a query for the value that IsOn reads, given the server_version that the server reports.
func EnabledSQL(serverVersion string) string {
	if strings.HasPrefix(serverVersion, "9.") { // where an unset one is an error
		return "SELECT cuboid.enabled()"
	}
	return "SELECT pg_catalog.current_setting('cuboid.enabled', true)"
}
