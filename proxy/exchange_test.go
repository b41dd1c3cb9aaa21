package proxy_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
)

// handling connects through a proxy whose handler knows the given statements.
func handling(t *testing.T, statements map[string]statement) *wire {
	t.Helper()
	return dialWire(t, setup{handler: stub(func(sql string) statement { return statements[sql] }).open}.start(t).addr, "")
}

// binding is a statement that binds the client's portal to sql.
func binding(sql string, p *proxy.Portal) statement {
	return statement{bind: func(_ context.Context, x *proxy.Exchange, b *pgproto3.Bind) (*proxy.Portal, error) {
		return p, rebind(x, b, sql)
	}}
}

func notice(text string) *pgproto3.NoticeResponse {
	return &pgproto3.NoticeResponse{Severity: "NOTICE", Code: "00000", Message: text}
}

var nameOrigin = []pgproto3.FieldDescription{{Name: []byte("name"), DataTypeOID: 25, TableOID: 1, TableAttributeNumber: 7}}

func TestPortalOrigins(t *testing.T) {
	w := handling(t, map[string]statement{
		"SELECT 1": binding("SELECT 'a' AS name", &proxy.Portal{Origins: nameOrigin}),
		"SELECT 2": binding("SELECT 2 AS name", &proxy.Portal{Origins: nameOrigin}),
		"open": {query: func(_ context.Context, x *proxy.Exchange) (bool, error) {
			x.Label("c", &proxy.Portal{Origins: nameOrigin})
			return true, relayQuery(x, "DECLARE c CURSOR WITH HOLD FOR SELECT 'a' AS name")
		}},
	})
	w.expect("Parse | SELECT 1\nBindBinary\nDescribe P\nExecute\nSync\nawait Z",
		"1", "2", "T name:25:7:1", `D ["a"]`, "C SELECT 1", "Z I")
	w.expect("Parse | SELECT 2\nBind\nDescribe P\nSync\nawait Z", "1", "2", "T name:23:0:0", "Z I")
	// The same portal, bound again by the client.
	w.expect("Parse | SELECT 1\nBind\nParse | SELECT 'b' AS name\nBind\nDescribe P\nSync\nawait Z",
		"1", "2", "1", "2", "T name:25:0:0", "Z I")

	w.expect("Query open\nSync\nDescribe P | c\nClose P | c\nSync\nawait Z Z Z",
		"C DECLARE CURSOR", "Z I", "Z I", "T name:25:7:0", "3", "Z I")
	w.expect("Query DECLARE c CURSOR WITH HOLD FOR SELECT 'b' AS name\nDescribe P | c\nSync\nawait Z Z",
		"C DECLARE CURSOR", "Z I", "T name:25:0:0", "Z I")
}

func TestStandIn(t *testing.T) {
	command := func(err error) statement {
		s := binding("", &proxy.Portal{Tag: "MAKE TEA", Run: func(_ context.Context, x *proxy.Exchange) error {
			x.Reply(notice("boiling"))
			return err
		}})
		s.standIn = new("")
		return s
	}
	w := handling(t, map[string]statement{"make tea": command(nil), "spill tea": command(errDivision)})
	w.expect("Parse s | make tea\nBind | s\nDescribe P\nFlush\nawait n", "1", "2", "n")
	w.expect("Execute\nExecute\nSync\nawait Z", "N NOTICE 00000 boiling", "C MAKE TEA", "C MAKE TEA", "Z I")
	w.expect("Query BEGIN\nParse | spill tea\nBind\nExecute\nBind | s\nSync\nQuery COMMIT\nawait Z Z Z",
		"C BEGIN", "Z T", "1", "2", "N NOTICE 00000 boiling", "E ERROR 22012 division by zero", "Z E", "C ROLLBACK", "Z I")
	// A portal that ended with its transaction does not run.
	w.expect("Bind p | s\nSync\nExecute p\nSync\nawait Z Z", "2", "Z I", `E ERROR 34000 portal "p" does not exist`, "Z I")
}

func TestStateAndAhead(t *testing.T) {
	seen := make(chan string, 1)
	w := handling(t, map[string]statement{
		"SELECT 'read'":  binding("SELECT generate_series(1, 2)", &proxy.Portal{ReadOnly: true}),
		"SELECT 'write'": binding("SELECT", &proxy.Portal{}),
		"SELECT 'look'": {
			query: func(_ context.Context, x *proxy.Exchange) (bool, error) {
				before := x.State()
				err := relayQuery(x, "BEGIN")
				seen <- fmt.Sprint(before, x.State())
				return true, err
			},
			bind: func(_ context.Context, x *proxy.Exchange, _ *pgproto3.Bind) (*proxy.Portal, error) {
				ahead := x.Ahead()
				seen <- fmt.Sprint(x.State(), ahead.Executes, ahead.Syncs)
				return nil, nil
			},
		},
	})
	w.play("Parse look | SELECT 'look'\nSync\nawait Z")
	run := func(sql string) string { return "Parse | " + sql + "\nBind\nExecute\n" }
	look := func(script, want string) {
		t.Helper()
		w.play(script + "\nSync\nQuery ROLLBACK\nParse\nDescribe S\nSync\nawait n Z")
		equal(t, script, <-seen, want)
	}
	for before, want := range map[string]proxy.TxState{
		"":                                      proxy.Idle,
		"Parse | SELECT\nDescribe S\nClose S\n": proxy.Idle,
		run("SELECT") + "Sync\n":                proxy.Idle,
		run("SELECT 'read'") + run("SELECT 'read'"):  proxy.Idle,
		"Parse | SELECT 'read'\nBind\nExecute | 1\n": proxy.Implicit,
		"Parse | SELECT\nBind\n":                     proxy.Implicit,
		run("SELECT"):                                proxy.Implicit,
		run("SELECT 'write'"):                        proxy.Implicit,
		"Query BEGIN\n" + run("COMMIT"):              proxy.Implicit,
		"Query BEGIN\n" + run("SELECT"):              proxy.InBlock,
		run("SELECT") + run("START TRANSACTION"):     proxy.InBlock,
		"Query BEGIN; SELECT 1/0\n":                  proxy.Failed,
	} {
		look(before+"Bind p | look", fmt.Sprint(want, false, false))
	}
	look("Bind p | look\nDescribe P | p\nExecute p", fmt.Sprint(proxy.Idle, true, true))
	look("Bind p | look\nExecute p\nFlush", fmt.Sprint(proxy.Idle, true, false))
	look("Bind p | look\nExecute other", fmt.Sprint(proxy.Idle, false, false))
	look("Query SELECT 'look'", fmt.Sprint(proxy.Idle, proxy.InBlock))
}

func TestAHandlerMayFailAndSync(t *testing.T) {
	w := handling(t, map[string]statement{"SELECT 1": {
		bind: func(_ context.Context, x *proxy.Exchange, _ *pgproto3.Bind) (*proxy.Portal, error) {
			x.Send(&pgproto3.Parse{Name: "probe", Query: "nonsense"}, &pgproto3.Sync{})
			return nil, nil // The proxy reads what is left.
		},
	}})
	w.expect("Parse | SELECT 1\nBind\nExecute\nSync\nawait Z", "1", "2", `D ["1"]`, "C SELECT 1", "Z I")
}

func TestErrorFields(t *testing.T) {
	want := pgconn.PgError{
		Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "42703", Message: "m", Detail: "d", Hint: "h", Position: 3,
		InternalPosition: 4, InternalQuery: "q", Where: "w", SchemaName: "s", TableName: "t", ColumnName: "c",
		DataTypeName: "dt", ConstraintName: "n", File: "f", Line: 5, Routine: "r",
	}
	// An error from another connection may be FATAL, but this session goes on.
	returned := want
	returned.Severity, returned.SeverityUnlocalized = "FATAL", "FATAL"
	p := setup{handler: stub(func(string) statement {
		return statement{query: func(context.Context, *proxy.Exchange) (bool, error) {
			return false, fmt.Errorf("wrapped: %w", &returned)
		}}
	}).open}.start(t)
	if diff := cmp.Diff(error(&want), connect(t, p.addr).Exec(patient(t), "anything").Close()); diff != "" {
		t.Error(diff)
	}
}

func TestBigExchanges(t *testing.T) {
	const rounds, size = 200, 100_000 // Far more than the sockets hold, in both directions at once.
	w := handling(t, map[string]statement{
		"echo": {query: func(_ context.Context, x *proxy.Exchange) (bool, error) {
			x.Send(&pgproto3.Parse{Name: "echo", Query: "SELECT $1::text"})
			for range rounds {
				x.Send(&pgproto3.Bind{PreparedStatement: "echo", Parameters: [][]byte{[]byte(strings.Repeat("x", size))}},
					&pgproto3.Execute{})
			}
			x.Send(&pgproto3.Sync{})
			total := 0
			for row := range rounds {
				if err := readUntil(x, 'D'); err != nil {
					return false, err
				}
				if row%2 == 0 { // The others are skipped unread.
					body, err := x.Body()
					if err != nil {
						return false, err
					}
					total += strings.Count(string(body), "x")
				}
				if row == 0 {
					if err := x.Forward(); err != nil {
						return false, err
					}
				}
			}
			x.Reply(&pgproto3.CommandComplete{CommandTag: fmt.Append(nil, total)})
			return true, readUntil(x, 'Z')
		}},
	})
	row := w.play(fmt.Sprintf("Query SELECT repeat('x', %d)\nawait Z", size))[1]
	w.expect("Query echo\nawait Z", row, fmt.Sprint("C ", rounds/2*size), "Z I")
}

func TestFlushReachesTheClientDuringTheCall(t *testing.T) {
	proceed := make(chan struct{})
	w := handling(t, map[string]statement{"build": {query: func(_ context.Context, x *proxy.Exchange) (bool, error) {
		x.Reply(notice("half"))
		err := x.Flush()
		<-proceed
		x.Reply(&pgproto3.CommandComplete{CommandTag: []byte("BUILD")})
		return true, err
	}}})
	w.expect("Query build\nawait N", "N NOTICE 00000 half")
	close(proceed)
	w.expect("await Z", "C BUILD", "Z I")
}

func TestNotificationReachesAnIdleClient(t *testing.T) {
	eachDriver(t, func(t *testing.T, s setup) {
		t.Helper()
		w := dialWire(t, s.start(t).addr, "")
		w.play("Query LISTEN news\nawait Z")
		value(t, connect(t, postgres.Addr()), "NOTIFY news, 'hi'")
		w.expect("await A", `A "news\x00hi\x00"`)
	})
}

// A recorder notes what a handler can see of its session.
type recorder struct {
	statement
	session    *proxy.Session
	seen       chan string
	intercepts *atomic.Int64
}

func (r recorder) Inspect(sql []byte) proxy.Statement {
	r.seen <- fmt.Sprintln(r.session.Database(), r.session.Parameter("application_name"), r.session.Cycle(), sql != nil, len(sql))
	return r
}

func (r recorder) Intercept() bool { r.intercepts.Add(1); return false }
func (recorder) Close()            {}

func TestWhatAHandlerSees(t *testing.T) {
	r := recorder{seen: make(chan string, 1), intercepts: new(atomic.Int64)}
	p := setup{handler: func(s *proxy.Session) proxy.Handler {
		r := r
		r.session = s
		return r
	}}.start(t)
	w := dialWire(t, p.addr, "sslmode=disable&application_name=first")
	for _, c := range []struct{ script, want string }{
		{"Query", "first 1 true 0"},
		{"Query SET application_name = 'next'", "first 2 true 29"},
		{"Parse | --\nBind\nBind\nSync", "next 2 true 2"},
		{fmt.Sprintf("Query --{%d}", proxy.MaxInspected-2), fmt.Sprint("next 4 true ", proxy.MaxInspected)},
		{fmt.Sprintf("Query --{%d}", proxy.MaxInspected-1), "next 5 false 0"},
		{fmt.Sprintf("Parse | --{%d}\nSync", 2*proxy.MaxInspected), "next 5 false 0"},
	} {
		w.play(c.script + "\nawait Z")
		equal(t, c.script, <-r.seen, "postgres "+c.want+"\n")
	}
	equal(t, "calls of Intercept", r.intercepts.Load(), 6)
}

func TestASessionIsNotIdleWhileItsHandlerWorks(t *testing.T) {
	const others = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'working'"
	watcher := connect(t, postgres.Addr())
	await := func(sql string) { eventually(t, sql, func() bool { return value(t, watcher, sql) == "0" }) }
	began, resume := make(chan struct{}), make(chan struct{})
	work := statement{query: func(_ context.Context, x *proxy.Exchange) (bool, error) {
		err := relayQuery(x, "BEGIN; SET application_name = working; SET idle_in_transaction_session_timeout = 400")
		x.Meanwhile(func() {
			began <- struct{}{}
			<-resume
		})
		return true, err
	}}
	addr := setup{handler: stub(func(string) statement { return work }).open}.start(t).addr
	eventually(t, "a session that outlasts the work", func() bool { // on a busy machine, the timeout may come before a tick
		reply := connect(t, addr).Exec(patient(t), "work")
		<-began
		await(others + " AND now() - state_change < '600 ms'")
		alive := value(t, watcher, others) == "1"
		resume <- struct{}{}
		err := reply.Close()
		await(others) // now it is idle
		return alive && err == nil
	})
}
