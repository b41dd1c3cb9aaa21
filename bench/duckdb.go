package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

// duckSetUp makes DuckDB read SQL as Postgres does, as far as settings can.
const duckSetUp = `
CREATE SCHEMA public;
USE public;
SET TimeZone = 'UTC';
SET integer_division = true;
SET default_null_order = 'nulls_last_on_asc_first_on_desc';
CREATE MACRO to_char(t, format) AS strftime(t, replace(replace(replace(format, 'YYYY', '%Y'), 'MM', '%m'), 'DD', '%d'));`

// A duck is a DuckDB session, in this process, on a database file with its own copy of the tables.
type duck struct{ *sql.Conn }

func (f *field) enterDuckDB(ctx context.Context) error {
	relations, err := f.dump(ctx)
	if err != nil {
		return err
	}
	db, err := sql.Open("duckdb", filepath.Join(f.dir, "bench.duckdb")+"?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	setUp := []byte(duckSetUp)
	for _, r := range relations {
		if r.query != "" {
			setUp = fmt.Appendf(setUp, "CREATE VIEW %s AS %s", r.name, r.query)
			continue
		}
		// The last statement brings the compressed table into memory.
		setUp = fmt.Appendf(setUp, `CREATE TABLE %[1]s (%s);
			COPY %[1]s FROM %[3]s (FORMAT csv, HEADER false, AUTO_DETECT false, ALLOW_QUOTED_NULLS false);
			CHECKPOINT; SELECT max(hash(COLUMNS(*))) FROM %[1]s;`, r.name, r.columns, quoted(f.csvFile(r)))
	}
	var version string
	_, err = conn.ExecContext(ctx, string(setUp))
	if err := errors.Join(err, conn.QueryRowContext(ctx, "SELECT version()").Scan(&version)); err != nil {
		return err
	}
	f.printf("DuckDB is %s.\n", version)
	f.engines = append(f.engines, f.timeEach(ctx, f.repeatedly(), f.asked, contender{name: "DuckDB", ask: duck{conn}.ask}))
	return nil
}

// ask stops the clock when the driver returns, by which time it holds the whole result.
func (d duck) ask(ctx context.Context, query string) (reply, time.Duration, error) {
	start := time.Now()
	rows, err := d.QueryContext(ctx, query)
	elapsed := time.Since(start)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", errDialect, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, 0, err
	}
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var got answer
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, 0, err
		}
		got = append(got, cellsOf(values))
	}
	return got, elapsed, rows.Err()
}
