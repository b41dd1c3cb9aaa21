package catalog

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

var (
	//go:embed sql/types.sql
	typesSQL string
	//go:embed sql/usertypes.sql
	userTypesSQL string
)

// Validate has Postgres analyse a query, and returns its error.
func (a *Admin) Validate(ctx context.Context, path []string, query string) error {
	return a.under(ctx, path, func() error {
		_, err := a.conn.PgConn().Prepare(ctx, "", query, nil)
		return err
	})
}

// A Table is what a name stands for.
type Table struct {
	OID          uint32
	Schema, Name string
	ViewQuery    string // with every name qualified; "" for anything but a view
	Columns      []string
	Types        []string // with modifier and collation
	TypeOIDs     []uint32
	Virtual      []bool
	NotNull      []bool
}

// Table resolves a quoted name. Its OID is 0 if there is no such table.
func (a *Admin) Table(ctx context.Context, path []string, name string) (Table, error) {
	var t Table
	err := a.transaction(ctx, func() error {
		err := a.under(ctx, path, func() error {
			return a.conn.QueryRow(ctx, "SELECT COALESCE(pg_catalog.to_regclass("+literal(name)+")::pg_catalog.oid, 0)").Scan(&t.OID)
		})
		if err != nil || t.OID == 0 {
			return err
		}
		return a.conn.QueryRow(ctx, a.Dialect.sql(`
			SELECT nspname::text, relname::text, CASE relkind WHEN 'v' THEN pg_get_viewdef(c.oid) ELSE '' END, columns.*
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
				SELECT array_agg(attname::text ORDER BY attnum),
				       array_agg(`+spelledType+` ORDER BY attnum),
				       array_agg(atttypid ORDER BY attnum), array_agg(:is_virtual ORDER BY attnum), array_agg(attnotnull ORDER BY attnum)
				FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped AND attnum > 0) columns
			WHERE c.oid = $1`), t.OID).Scan(&t.Schema, &t.Name, &t.ViewQuery, &t.Columns, &t.Types, &t.TypeOIDs, &t.Virtual, &t.NotNull)
	})
	return t, err
}

// A Type describes a column's values. It has the fields of rewrite.Type.
type Type struct {
	OID, Array uint32
	Name       string
	Declared   string
	Collation  string
	Domain     bool
	AsText     bool
	Bytewise   bool
}

// Expressions is a definition's expressions, laid out for Postgres to judge.
type Expressions struct {
	Path    []string
	Columns string   // a query for the columns that they use
	Each    []string // over those columns
	Typed   string   // a query whose columns' types are wanted
}

// Findings is what Postgres says about Expressions.
type Findings struct {
	Types []Type
	// FormatsFloats is set if they, or the family's views, may cast a float to text.
	FormatsFloats bool

	types, composites []uint32
}

// An ExpressionError says that one of Expressions.Each can change while its columns do not.
type ExpressionError struct {
	Index int
	// Literal is set if the cause is how a literal is read, and not a function.
	Literal bool
}

func (e *ExpressionError) Error() string {
	return fmt.Sprintf("expression %d is not immutable", e.Index)
}

// index makes a scratch table with an index on each expression, which Postgres allows only for immutable ones.
func (a *Admin) index(ctx context.Context, e Expressions) error {
	if err := a.exec(ctx, "CREATE TEMP TABLE cuboid_columns AS "+e.Columns+" WITH NO DATA"); err != nil {
		return err
	}
	for i, sql := range e.Each {
		err := a.exec(ctx, fmt.Sprintf("CREATE INDEX cuboid_%d ON pg_temp.cuboid_columns ((1)) WHERE (%s) IS DISTINCT FROM NULL", i, sql))
		if hasCode(err, "42P17") {
			return &ExpressionError{Index: i}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Examine checks that the expressions are immutable, and finds their types and what they depend on.
func (a *Admin) Examine(ctx context.Context, e Expressions, family *Family) (*Findings, error) {
	f := &Findings{}
	return f, a.scratch(ctx, func() error {
		err := a.under(ctx, e.Path, func() error {
			if err := a.index(ctx, e); err != nil {
				return err
			}
			return a.exec(ctx, "CREATE TEMP TABLE cuboid_types AS "+e.Typed+" WITH NO DATA")
		})
		if err != nil {
			return err
		}
		if f.Types, err = collect(ctx, a, pgx.RowToStructByPos[Type],
			a.typesOf("SELECT * FROM pg_attribute WHERE attrelid = 'pg_temp.cuboid_types'::regclass AND attnum > 0")); err != nil {
			return err
		}
		trees, err := collect(ctx, a, pgx.RowTo[string], `
			SELECT indpred::text FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = pg_my_temp_schema()
			UNION ALL SELECT ev_action::text FROM pg_rewrite WHERE ev_class = ANY ($1)`, family.ofKind("v"))
		if f.FormatsFloats = slices.ContainsFunc(trees, formatsFloats); err != nil {
			return err
		}
		return a.conn.QueryRow(ctx, userTypesSQL, family.ofKind("v")).Scan(&f.types, &f.composites)
	})
}

// Sessions a day apart, that read dates and intervals differently.
var unlikeSessions = []string{
	"SET LOCAL TimeZone = -12; SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres",
	"SET LOCAL TimeZone = 14; SET LOCAL DateStyle = 'ISO, DMY'; SET LOCAL IntervalStyle = sql_standard",
}

// CheckLiterals checks that the expressions' literals mean the same in any session
// at any time. Postgres takes even 'today' for a constant. It needs no transaction to be open.
func (a *Admin) CheckLiterals(ctx context.Context, e Expressions) error {
	if !slices.ContainsFunc(e.Each, func(sql string) bool { return strings.Contains(sql, "'") }) {
		return nil // numbers read the same everywhere
	}
	readings := make([][]string, len(unlikeSessions))
	for n, session := range unlikeSessions {
		err := a.scratch(ctx, func() error {
			if err := a.exec(ctx, session); err != nil {
				return err
			}
			if err := a.under(ctx, e.Path, func() error { return a.index(ctx, e) }); err != nil {
				return err
			}
			if err := a.exec(ctx, unlikeSessions[0]); err != nil {
				return err
			}
			return a.conn.QueryRow(ctx, `SELECT ARRAY(SELECT pg_get_expr(indpred, indrelid) FROM generate_series(0, $1::integer - 1) i
				JOIN pg_index ON indexrelid = ('pg_temp.cuboid_' || i)::regclass ORDER BY i)`, len(e.Each)).Scan(&readings[n])
		})
		if err != nil {
			return err
		}
	}
	for i := range e.Each {
		if readings[0][i] != readings[1][i] {
			return &ExpressionError{Index: i, Literal: true}
		}
	}
	return nil
}

// Meanings returns what the names can stand for. It works before Install.
func (a *Admin) Meanings(ctx context.Context, names []string) (Meanings, error) {
	rows, err := a.Rows(ctx, meaningsFrom("("+a.Dialect.sql(meaningsSQL)+") meanings", names, nil))
	return ParseMeanings(rows), err
}

// Rows runs one of the checks, and returns its rows as text.
func (a *Admin) Rows(ctx context.Context, check string) (rows [][][]byte, err error) {
	err = a.transaction(ctx, func() error {
		result := a.conn.PgConn().ExecParams(ctx, check, nil, nil, nil, nil).Read()
		rows = result.Rows
		return result.Err
	})
	return rows, err
}

// QuickRows is Rows for a check that is run often, in one round trip.
func (a *Admin) QuickRows(ctx context.Context, check string) (rows [][][]byte, err error) {
	conn, name := a.conn.PgConn(), fmt.Sprintf("cuboid %.12x", sha256.Sum256([]byte(check)))
	if a.prepared[name] {
		if result := conn.ExecPrepared(ctx, name, nil, nil, nil).Read(); !hasCode(result.Err, "26000") {
			return result.Rows, result.Err
		}
	}
	err = a.transaction(ctx, func() error { // which keeps a pooler on one backend
		if err := conn.Deallocate(ctx, name); err != nil {
			return err
		}
		if _, err := conn.Prepare(ctx, name, check, nil); err != nil {
			return err
		}
		result := conn.ExecPrepared(ctx, name, nil, nil, nil).Read()
		rows, a.prepared[name] = result.Rows, true
		return result.Err
	})
	return rows, err
}
