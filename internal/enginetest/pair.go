package enginetest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// The routes of a served query. Any other route is written as the reason for passing through.
const (
	Cube   = "cube"
	Hybrid = "hybrid"
)

// A Pair is a direct session and a proxied one.
type Pair struct {
	Direct, Proxied *pgconn.PgConn
	t               *testing.T
}

// Exec runs SQL once, directly.
func (p *Pair) Exec(sql string) {
	p.t.Helper()
	if err := p.Direct.Exec(p.t.Context(), sql).Close(); err != nil {
		p.t.Fatalf("%s: %v", sql, err)
	}
}

// Command runs SQL once, through the proxy, and returns its last result's rows.
func (p *Pair) Command(sql string) [][]string {
	p.t.Helper()
	results, err := p.Proxied.Exec(p.t.Context(), sql).ReadAll()
	if err != nil {
		p.t.Fatalf("%s: %v", sql, err)
	}
	var rows [][]string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		rows = append(rows, values)
	}
	return rows
}

// Fails runs SQL through the proxy, and returns the error that it must give.
func (p *Pair) Fails(sql string) *pgconn.PgError {
	p.t.Helper()
	err := p.Proxied.Exec(p.t.Context(), sql).Close()
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		p.t.Fatalf("%s: got %v, want an error from Postgres", sql, err)
	}
	return pgErr
}

// Eventually waits until a condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Await waits until a query, run directly, returns a row.
func (p *Pair) Await(sql string) {
	p.t.Helper()
	Eventually(p.t, sql, func() bool {
		result := p.Direct.ExecParams(p.t.Context(), sql, nil, nil, nil, nil).Read()
		must(p.t, result.Err)
		return result.CommandTag.RowsAffected() > 0
	})
}

// AwaitRoute waits until a query takes a route. It must be right by every route on the way.
func (p *Pair) AwaitRoute(want, sql string) {
	p.t.Helper()
	Eventually(p.t, "route "+want+" for "+sql, func() bool {
		if !p.Simple("", sql) {
			p.t.FailNow()
		}
		route, _ := p.Route()
		return route == want
	})
}

// Both runs SQL that must succeed in each session, such as SET or BEGIN.
func (p *Pair) Both(sql string) {
	p.t.Helper()
	p.Exec(sql)
	p.Command(sql)
}

// Served checks queries that a cube must answer.
func (p *Pair) Served(queries ...string) {
	p.t.Helper()
	p.Check(Cube, queries...)
}

// Check runs each query four times, since each run of the first three may take a shorter way than the one
// before: as a simple query, twice again, and in the extended protocol with binary results.
func (p *Pair) Check(route string, queries ...string) {
	p.t.Helper()
	for _, sql := range queries {
		if ok := p.Simple(route, sql); !ok || !p.Simple(route, sql) || !p.Simple(route, sql) {
			continue
		}
		p.Script(route, &pgproto3.Parse{Query: sql}, &pgproto3.Bind{ResultFormatCodes: []int16{pgproto3.BinaryFormat}},
			&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Sync{})
	}
}

// Simple runs one simple query in both sessions, and reports whether all was as it should be.
func (p *Pair) Simple(route, sql string) bool {
	p.t.Helper()
	return p.Script(route, &pgproto3.Query{String: sql})
}

// Script sends the same messages in both sessions, and compares all replies. An empty route is not checked.
func (p *Pair) Script(route string, script ...pgproto3.FrontendMessage) bool {
	p.t.Helper()
	want, got := p.replies(p.Direct, script), p.replies(p.Proxied, script)
	if !slices.Equal(want, got) {
		p.t.Errorf("%s\nreplies differ (-direct +proxied):\n%s", textOf(script), cmp.Diff(want, got))
		return false
	}
	if route == "" {
		return true
	}
	if got, why := p.Route(); got != route {
		p.t.Errorf("%s\nroute is %s (%s), want %s; first reply %.300s", textOf(script), got, why, route, want[0])
		return false
	}
	return true
}

// Route returns the last query's route, or the name of its reason for passing through, and that reason in full.
func (p *Pair) Route() (route, reason string) {
	p.t.Helper()
	last := p.Command("SHOW cuboid.last_query")[0]
	if last[0] != "upstream" {
		return last[0], ""
	}
	route, _, _ = strings.Cut(last[3], ":")
	return route, last[3]
}

func textOf(script []pgproto3.FrontendMessage) string {
	var texts []string
	for _, m := range script {
		switch m := m.(type) {
		case *pgproto3.Query:
			texts = append(texts, m.String)
		case *pgproto3.Parse:
			texts = append(texts, "Parse "+m.Query)
		case *pgproto3.Bind:
			texts = append(texts, fmt.Sprintf("Bind %s %q", m.PreparedStatement, m.Parameters))
		}
	}
	return strings.Join(texts, "\n")
}

// ordered matches a script that ends by ordering its rows. Tests give such queries a total order.
var ordered = regexp.MustCompile(`(?is)order by[^()]*(\([^()]*\)[^()]*)*$`)

func (p *Pair) replies(conn *pgconn.PgConn, script []pgproto3.FrontendMessage) []string {
	p.t.Helper()
	awaited := 0
	for _, m := range script {
		conn.Frontend().Send(m)
		switch m.(type) {
		case *pgproto3.Query, *pgproto3.Sync:
			awaited++
		}
	}
	must(p.t, conn.Frontend().Flush())
	keepOrder := ordered.MatchString(textOf(script))
	var replies []string
	for rowsFrom := 0; awaited > 0; {
		m, err := conn.ReceiveMessage(p.t.Context())
		must(p.t, err)
		switch m := m.(type) {
		case *pgproto3.DataRow:
			replies = append(replies, describeRow(m.Values))
			continue
		case *pgproto3.CopyData:
			replies = append(replies, describeRow([][]byte{m.Data}))
			continue
		case *pgproto3.ReadyForQuery:
			awaited--
		}
		if !keepOrder {
			slices.Sort(replies[rowsFrom:])
		}
		replies = append(replies, describe(m))
		rowsFrom = len(replies)
	}
	return replies
}

func describeRow(values [][]byte) string {
	var row strings.Builder
	for _, value := range values {
		if value == nil {
			row.WriteString("NULL ")
		} else {
			fmt.Fprintf(&row, "%q ", value)
		}
	}
	return row.String()
}

var tempSchema = regexp.MustCompile(`pg_temp_\d+`)

func describe(m pgproto3.BackendMessage) string {
	switch m := m.(type) {
	case *pgproto3.RowDescription:
		var columns []string
		for _, f := range m.Fields {
			columns = append(columns, fmt.Sprintf("%s type %d(%d) size %d from %d.%d format %d",
				f.Name, f.DataTypeOID, f.TypeModifier, f.DataTypeSize, f.TableOID, f.TableAttributeNumber, f.Format))
		}
		return strings.Join(columns, ", ")
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	default:
		return tempSchema.ReplaceAllString(fmt.Sprintf("%T%+v", m, m), "pg_temp")
	}
}
