package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
)

const chdbHint = "run npm install chdb, which has it as node_modules/@chdb/lib-*/libchdb.so"

// A clickHouse is a session of chDB, which is ClickHouse in this process. The library is too large to depend on, so it is
// loaded if it is there.
type clickHouse struct {
	setSignalHandlers func(enabled int32)
	connect           func(argc int32, argv **byte) *uintptr
	closeConn         func(conn *uintptr)
	query             func(conn uintptr, sql, format string) uintptr
	resultError       func(result uintptr) string
	resultBuffer      func(result uintptr) *byte
	resultLength      func(result uintptr) int
	destroyResult     func(result uintptr)

	conn *uintptr
}

func (f *field) enterClickHouse(ctx context.Context) error {
	designs, err := f.readDesigns(
		design{name: "ClickHouse", file: "clickhouse.sql"},
		design{name: "ClickHouse wide", file: "clickhouse_wide.sql", rollup: true},
		design{name: "ClickHouse narrow", file: "clickhouse_narrow.sql", rollup: true})
	if len(designs) == 0 {
		return err
	}
	if f.chdb == "" {
		f.printf("ClickHouse is left out: --chdb must name its library. To get that, %s.\n", chdbHint)
		return nil
	}
	c, err := openClickHouse(f.chdb, filepath.Join(f.dir, "clickhouse"))
	if err != nil {
		return err
	}
	defer c.closeConn(c.conn)
	version, _, err := c.run("SET output_format_json_quote_64bit_integers = 0, param_folder = " + quoted(f.dir) + "; SELECT version()")
	if err != nil {
		return err
	}
	f.printf("ClickHouse is version %s.\n", bytes.Trim(version, "[\"]\n"))
	if _, err := f.dump(ctx); err != nil {
		return err
	}
	return f.timeDesigns(ctx, designs, c.do, c.ask)
}

func openClickHouse(libraryPath, dir string) (*clickHouse, error) {
	library, err := purego.Dlopen(libraryPath, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("--chdb: %w", err)
	}
	c := &clickHouse{}
	for name, function := range map[string]any{
		"chdb_set_signal_handlers_enabled": &c.setSignalHandlers,
		"chdb_connect":                     &c.connect,
		"chdb_close_conn":                  &c.closeConn,
		"chdb_query":                       &c.query,
		"chdb_result_error":                &c.resultError,
		"chdb_result_buffer":               &c.resultBuffer,
		"chdb_result_length":               &c.resultLength,
		"chdb_destroy_query_result":        &c.destroyResult,
	} {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return nil, fmt.Errorf("--chdb: %w", err)
		}
		purego.RegisterFunc(function, address)
	}
	c.setSignalHandlers(0) // Go needs its own
	argv := []*byte{unsafe.StringData("clickhouse\x00"), unsafe.StringData("--path=" + dir + "\x00")}
	if c.conn = c.connect(int32(len(argv)), &argv[0]); c.conn == nil {
		return nil, errors.New("it did not start")
	}
	return c, nil
}

// run returns a line of JSON for each row.
func (c *clickHouse) run(sql string) ([]byte, time.Duration, error) {
	start := time.Now()
	result := c.query(*c.conn, sql, "JSONCompactEachRow")
	elapsed := time.Since(start)
	defer c.destroyResult(result)
	if message := c.resultError(result); message != "" {
		return nil, 0, errors.New(message)
	}
	return bytes.Clone(unsafe.Slice(c.resultBuffer(result), c.resultLength(result))), elapsed, nil
}

func (c *clickHouse) do(ctx context.Context, statements string) error {
	_, _, err := c.ask(ctx, statements)
	return err
}

func (c *clickHouse) ask(ctx context.Context, sql string) (reply, time.Duration, error) {
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	lines, elapsed, err := c.run(sql)
	var got answer
	for line := range bytes.Lines(lines) {
		var values []any
		if err := json.Unmarshal(line, &values); err != nil {
			return nil, 0, err
		}
		got = append(got, cellsOf(values))
	}
	return got, elapsed, err
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
