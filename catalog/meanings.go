package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// FirstUserOID is the lowest OID of an object that does not come with Postgres.
const FirstUserOID = 16384

// An implicit cast needs no name to be applied, so it goes by one of these.
const (
	BuiltinCasts = ""  // between two of Postgres's own types
	UserCasts    = " " // to or from another type
)

// A Meaning is an object that a name can stand for. Postgres's own
// immutable functions, operators and types are taken for granted.
type Meaning struct {
	Name, Schema string
	Kind         string // function, aggregate, operator, type, collation or cast
	Object       string // its OID
	Revision     string
	Volatility   string // i, s or v
	Builtin      bool
	Native       bool // written in C
	ReturnsSet   bool
	Executable   bool
	Granted      bool // Executable depends on the role
	// Extends is set on an aggregate over an extension's own type, such as min(citext).
	Extends bool
}

// Meanings is a set of them, in a fixed order.
type Meanings []Meaning

// MeaningsSQL returns the query for the meanings of some names. It leaves out Postgres's own
// objects of the names in familiar, unless they are Granted.
func MeaningsSQL(names, familiar []string) string {
	return meaningsFrom("cuboid.meanings", names, familiar)
}

func meaningsFrom(relation string, names, familiar []string) string {
	array := func(names []string) string {
		items := []string{literal(BuiltinCasts), literal(UserCasts)}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			items = append(items, literal(name))
		}
		return "ANY (ARRAY[" + strings.Join(items, ", ") + "]::pg_catalog.name[])"
	}
	return fmt.Sprintf(`SELECT name, schema, kind, object, revision, volatility, builtin, native, returns_set, executable, extends FROM %s
WHERE name OPERATOR(pg_catalog.=) %s AND NOT (builtin AND executable IS NULL AND name OPERATOR(pg_catalog.=) %s)`, relation, array(names), array(familiar))
}

// ParseMeanings reads the rows of MeaningsSQL.
func ParseMeanings(rows [][][]byte) Meanings {
	all := make(Meanings, len(rows))
	for i, r := range rows {
		all[i] = Meaning{
			string(r[0]), string(r[1]), string(r[2]), string(r[3]), string(r[4]), string(r[5]),
			isTrue(r[6]), isTrue(r[7]), isTrue(r[8]), !isFalse(r[9]), r[9] != nil, isTrue(r[10]),
		}
	}
	slices.SortFunc(all, func(a, b Meaning) int { return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Kind, b.Kind)) })
	return all
}

// AreCommon reports whether any session at the same Moment would be given these.
func (all Meanings) AreCommon() bool {
	return !slices.ContainsFunc(all, func(m Meaning) bool { return m.Granted })
}

// Digest returns a text that changes when any of these objects does.
func (all Meanings) Digest() string {
	var text strings.Builder
	for _, m := range all {
		text.WriteString(m.Schema + "." + m.Object + "." + m.Revision + " ")
	}
	return text.String()
}

// Of returns the meanings of a name under a search path that includes pg_catalog, or in its schema if it has one.
func (all Meanings) Of(schema, name string, path []string) Meanings {
	var found Meanings
	for _, m := range all {
		inTemp := schema == "pg_temp" && strings.HasPrefix(m.Schema, "pg_temp_")
		if m.Name == name && (m.Schema == schema || inTemp || schema == "" && slices.Contains(path, m.Schema) || m.Kind == "cast") {
			found = append(found, m)
		}
	}
	return found
}

// Implicit returns the casts that may apply to SQL with these names' meanings. Those
// of user-defined types can only if it names something user-defined, or reads such a value.
func (all Meanings) Implicit(readsUserTypes bool) Meanings {
	found := all.Of("", BuiltinCasts, nil)
	if readsUserTypes || slices.ContainsFunc(all, func(m Meaning) bool {
		return !m.Builtin && !m.Extends && !m.Native && m.Name != UserCasts && m.Name != BuiltinCasts
	}) {
		found = append(found, all.Of("", UserCasts, nil)...)
	}
	return found
}

// Resolution returns a text that is equal wherever a name resolves to the same objects.
func (all Meanings) Resolution(schema, name string, path []string) string {
	found := slices.DeleteFunc(all.Of(schema, name, path), func(m Meaning) bool { return m.Builtin || m.Extends })
	if len(found) == 0 {
		return ""
	}
	found = append(found, Meaning{Schema: "pg_catalog"}) // its place decides what is hidden
	if schema == "" {
		slices.SortStableFunc(found, func(a, b Meaning) int { return slices.Index(path, a.Schema) - slices.Index(path, b.Schema) })
	}
	var text strings.Builder
	for _, m := range found {
		text.WriteString(m.Kind + m.Object + " ")
	}
	return text.String()
}

// RedefinesAggregate reports whether one of these could take the place of Postgres's own aggregate.
func (all Meanings) RedefinesAggregate() bool {
	return slices.ContainsFunc(all, func(m Meaning) bool {
		return !m.Builtin && !m.Extends && (m.Kind == "function" || m.Kind == "aggregate")
	})
}

// HasUserCode reports whether one of these runs code that an ordinary role could have written.
func (all Meanings) HasUserCode() bool {
	return slices.ContainsFunc(all, func(m Meaning) bool { return !m.Builtin && !m.Native })
}

// Scalar reports whether all of these make one value from one row.
func (all Meanings) Scalar() bool {
	return !slices.ContainsFunc(all, func(m Meaning) bool { return m.Kind == "aggregate" || m.ReturnsSet })
}

// Stability says what a result depends on besides its arguments.
type Stability uint8

// The stabilities, from the steadiest down.
const (
	BySettings Stability = iota // at most a Session's Readings
	BySession                   // the clock, the role, or code that can change unseen
	BySnapshot                  // perhaps tables
	Volatile
)

// settled names Postgres's own functions that are not immutable only because of a Session's Readings.
var settled = []string{
	"date_trunc", "date_part", "extract", "timezone", "overlaps", "date", "time", "timestamp", "timestamptz", "make_timestamptz",
	"to_char", "to_date", "to_timestamp", "to_number", "numeric", "money", "concat", "concat_ws", "format", "array_to_string", "length",
}

// Stability returns the worst among these.
func (all Meanings) Stability() Stability {
	worst := BySettings
	for _, m := range all {
		switch {
		case m.Builtin && slices.Contains(settled, m.Name), m.Native && m.Volatility == "i", m.Builtin && m.Volatility == "i":
		case m.Volatility == "v" || m.Name == "statement_timestamp": // each step would have its own
			return Volatile
		case m.Volatility == "s" && !m.Native && !m.Builtin:
			worst = BySnapshot
		default:
			worst = max(worst, BySession)
		}
	}
	return worst
}
