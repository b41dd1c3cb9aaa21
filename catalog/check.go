package catalog

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The queries here run in clients' sessions, under any search path, so every
// name in them is qualified. Their rows are read as text.

// readings are the settings by which Postgres's own functions read and write values.
var readings = []string{
	"TimeZone", "DateStyle", "IntervalStyle", "timezone_abbreviations", "lc_monetary", "lc_numeric", "lc_time",
	"default_text_search_config", "xmlbinary", "xmloption",
}

// Queries about a session.
const (
	// SnapshotSQL returns a text that changes whenever a transaction that wrote something ends, or NULL if none can tell that.
	SnapshotSQL = "SELECT cuboid.moment()"
	// RewrittenSQL returns a row if the transaction's snapshot may be too old to show the rows of a table that it has read.
	RewrittenSQL = "SELECT FROM cuboid.rewritten LIMIT 1"
	// MomentSQL returns the Moment.
	MomentSQL = "SELECT cuboid.common_moment()"
	// AdministersSQL says whether the role is a superuser or a member of role $1.
	AdministersSQL = "SELECT pg_catalog.pg_has_role($1::pg_catalog.name, 'member')"
	// PreparedSQL returns the text behind SQL's prepared statement $1, with the OID and name of each parameter's type.
	PreparedSQL = `SELECT statement, t::pg_catalog.oid, pg_catalog.format_type(t, -1)
FROM pg_catalog.pg_prepared_statements LEFT JOIN pg_catalog.unnest(parameter_types) WITH ORDINALITY u (t, n) ON true
WHERE name OPERATOR(pg_catalog.=) $1::pg_catalog.text AND from_sql ORDER BY n`
)

// ReadableSQL returns a query that says whether the role may read all of some tables, dropped ones aside.
func ReadableSQL(tables []uint32) string {
	conditions := make([]string, len(tables))
	for i, oid := range tables {
		conditions[i] = fmt.Sprintf("pg_catalog.has_table_privilege(%d::pg_catalog.oid, 'select') IS NOT FALSE", oid)
	}
	return "SELECT " + strings.Join(conditions, " AND ")
}

func setting(name string) string { return "pg_catalog.current_setting('" + name + "')" }

func joinSettings(names ...string) string {
	calls := make([]string, len(names))
	for i, name := range names {
		calls[i] = setting(name)
	}
	return "pg_catalog.concat_ws(' ', " + strings.Join(calls, ", ") + ")"
}

// SessionSQL returns the query for a Session, which also resolves some quoted relation names.
func SessionSQL(relations []string) string {
	return sessionSQL(relations, "cuboid.enabled()", "cuboid.common_moment()", "cuboid.secured(%s)")
}

// NamesSQL is SessionSQL without Enabled, Moment and RowSecurity. It works before Install.
func NamesSQL(relations []string) string { return sessionSQL(relations, "NULL", "NULL", "%.0sNULL") }

func sessionSQL(relations []string, enabled, moment, secured string) string {
	columns := []string{
		"pg_catalog.array_to_string(pg_catalog.current_schemas(true), E'\\x01')",
		setting("transaction_isolation"),
		enabled,
		setting("statement_timeout"),
		joinSettings("standard_conforming_strings", "array_nulls", "transform_null_equals"),
		joinSettings("bytea_output", "quote_all_identifiers", "extra_float_digits"),
		joinSettings(readings...),
		"CURRENT_DATE",
		setting("server_version_num"),
		moment,
		"pg_catalog.pg_backend_pid()",
	}
	for _, name := range relations {
		oid := "pg_catalog.to_regclass(" + literal(name) + ")::pg_catalog.oid"
		columns = append(columns, oid, fmt.Sprintf(secured, oid))
	}
	return "SELECT " + strings.Join(columns, ", ")
}

// A Session is the state of a client's session that bears on serving it.
type Session struct {
	Path      []string
	Isolation string
	Enabled   bool
	Timeout   time.Duration // statement_timeout, or 0
	// UsualSyntax is set if SQL is read as Cuboid reads it, and UsualText if values are cast to text as in a build.
	UsualSyntax, UsualText bool
	// OnlyRounds is set if all that is unusual about those casts is that floats lose digits.
	OnlyRounds bool
	OldGrammar bool // as in Dialect
	// OldArithmetic is set if square roots and the variances of floats are rounded as before Postgres 13.
	OldArithmetic bool
	// Readings is equal for sessions in which Postgres's own conversions give the same results.
	Readings  string
	Relations []Relation
	// Digest is equal for sessions that resolve the relations alike and have the same path and settings.
	Digest string
	// Moment is empty if the transaction has written, or the server cannot tell.
	Moment  Moment
	Backend string // its process id
}

// A Moment names a server and a snapshot on it. Two statements of one backend that have
// the same one see the same rows: no transaction that wrote anything has ended between them.
type Moment string

// SameServer reports whether both are known, and are moments of one server.
func (m Moment) SameServer(other Moment) bool {
	server, _, _ := strings.Cut(string(m), " ")
	return m != "" && strings.HasPrefix(string(other), server+" ")
}

// A Relation is what a name resolves to in a session. OID is 0 if nothing.
type Relation struct {
	OID         uint32
	RowSecurity bool
}

// ParseSession reads the row of SessionSQL.
func ParseSession(row [][]byte) Session {
	digits, usualText := strings.CutPrefix(string(row[5]), "hex off ")
	kernel, _ := strconv.Atoi(string(row[8])) // Postgres printed it
	exactFloats := digits == "3" || kernel >= modernKernel && digits != "0" && !strings.HasPrefix(digits, "-")
	s := Session{
		Path:          strings.Split(string(row[0]), "\x01"),
		Isolation:     string(row[1]),
		Enabled:       IsOn(string(row[2])),
		Timeout:       parseTimeout(string(row[3])),
		UsualSyntax:   string(row[4]) == "on on off",
		UsualText:     usualText && exactFloats,
		OnlyRounds:    usualText && !exactFloats,
		OldArithmetic: kernel < 130000,
		OldGrammar:    kernel < modernKernel,
		Moment:        Moment(row[9]),
		Backend:       string(row[10]),
		Readings:      string(row[5]) + " " + string(row[6]) + " " + string(row[7]),
	}
	relations := row[11:]
	s.Digest = string(bytes.Join(slices.Concat(row[:1], row[4:9], relations), []byte{0}))
	for pair := range slices.Chunk(relations, 2) {
		oid, _ := strconv.ParseUint(string(pair[0]), 10, 32) // NULL reads as 0
		s.Relations = append(s.Relations, Relation{uint32(oid), isTrue(pair[1])})
	}
	return s
}

// IsOn reads the value of cuboid.enabled. Unset means on, and nonsense means off.
func IsOn(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return slices.Contains([]string{"", "on", "1", "t", "tr", "tru", "true", "y", "ye", "yes"}, value)
}

func parseTimeout(value string) time.Duration {
	timeout, _ := time.ParseDuration(strings.Replace(value, "min", "m", 1)) // one of days is as good as none
	return timeout
}

func isTrue(value []byte) bool  { return string(value) == "t" }
func isFalse(value []byte) bool { return string(value) == "f" }

// StatusSQL returns the query for a cube's Status. It has no row if the cube is gone.
func StatusSQL(cube int64) string {
	return fmt.Sprintf(`SELECT generation, version, enabled, altered, recent, executable,
ARRAY(SELECT pg_catalog.concat('x', pg_catalog.encode(pg_catalog.unnest(changed), 'hex'))), distrusted, verify_sample, layout, untested,
cuboid.common_moment()
FROM cuboid.status, cuboid.format f (format) WHERE id OPERATOR(pg_catalog.=) %d AND format OPERATOR(pg_catalog.=) %d`, cube, Format)
}

// A Status says how a cube stands in one snapshot.
type Status struct {
	Generation string // "" if the snapshot has no such cube
	Version    string
	Enabled    bool
	Altered    bool     // its tables, triggers, functions or types were
	Recent     bool     // it has a max_staleness, and is within it
	Executable bool     // the role may call its functions
	Changed    []string // the keys of the segments written to since Version
	// Distrusted is set once verification has found a difference in this generation.
	Distrusted   bool
	VerifySample float64
	// Layout changes with the partitions whose Tokens the cube has, if it has any.
	Layout string
	// Untested says why the cube must wait for the self-test, if it must.
	Untested string

	// Moment is that of the snapshot, if any session would be given this status for as long as that lasts.
	Moment Moment
}

// SameAtRest reports whether two statuses each have a Moment, and differ in nothing else.
func (s Status) SameAtRest(other Status) bool {
	known := s.Moment != "" && other.Moment != ""
	s.Moment = other.Moment
	return known && reflect.DeepEqual(s, other)
}

// AllChanged reports whether no segment can be trusted.
func (s Status) AllChanged() bool { return s.Altered || slices.Contains(s.Changed, AllKeys) }

// ParseStatus reads the rows of StatusSQL.
func ParseStatus(rows [][][]byte) Status {
	if len(rows) == 0 {
		return Status{}
	}
	row := rows[0]
	s := Status{
		Generation: string(row[0]), Version: string(row[1]), Enabled: isTrue(row[2]), Altered: isTrue(row[3]), Recent: isTrue(row[4]),
		Executable: !isFalse(row[5]), Distrusted: isTrue(row[7]), Layout: string(row[9]), Untested: string(row[10]),
	}
	if row[8] != nil {
		s.VerifySample, _ = strconv.ParseFloat(string(row[8]), 64) // Postgres printed it
	}
	for _, digits := range strings.Split(strings.Trim(string(row[6]), "{}"), "x")[1:] {
		key, _ := hex.DecodeString(strings.TrimSuffix(digits, ",")) // Postgres encoded it
		s.Changed = append(s.Changed, string(key))
	}
	if s.Changed == nil && row[4] == nil && row[5] == nil && row[9] == nil { // these go by the role, the clock or a cache
		s.Moment = Moment(row[11])
	}
	return s
}

// SameUserSQL returns a query that says whether the role reaches every foreign server
// as the given role does, and so would be shown the same rows.
func SameUserSQL(role string) string {
	mapping := func(user string) string {
		return `(SELECT umid FROM pg_catalog.pg_user_mappings WHERE srvid OPERATOR(pg_catalog.=) s.oid
		AND (usename OPERATOR(pg_catalog.=) ` + user + ` OR umuser OPERATOR(pg_catalog.=) 0::pg_catalog.oid) ORDER BY umuser DESC LIMIT 1)`
	}
	return "SELECT pg_catalog.bool_and(COALESCE(" + mapping("CURRENT_USER") + ", 0) OPERATOR(pg_catalog.=) COALESCE(" + mapping(literal(role)+"::pg_catalog.name") +
		", 0)) FROM pg_catalog.pg_foreign_server s"
}
