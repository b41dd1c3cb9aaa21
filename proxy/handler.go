package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// MaxInspected is the length of the longest statement text, and of the longest Bind message, that a handler sees.
const MaxInspected = 1 << 20

// ErrCanceled is the cause of a handler's context when the client sent a CancelRequest.
var ErrCanceled = errors.New("canceled at the client's request")

// A Handler chooses the statements of one session that it wants to answer. Its methods, and those of its statements
// and portals, are called one at a time.
type Handler interface {
	// Inspect sees the text of each Query and Parse, in the client's encoding, or nil for a text longer than
	// MaxInspected. It must not block, keep sql or return nil: other sessions wait for it.
	Inspect(sql []byte) Statement
	// Close is called once, when the session has ended.
	Close()
}

// A Statement is what a handler made of one statement text.
//
// Query, Bind and Portal.Run start once upstream has answered all earlier messages of the client. They are not called
// while upstream is skipping to a Sync or is in COPY. If they return a *pgconn.PgError, the client gets it, and the
// session goes on as after an error of Postgres's own. Any other error, or a panic, ends the session.
//
// Their context ends with the cause ErrCanceled on a CancelRequest, and with another cause when either connection ends
// or Shutdown's deadline passes. A cancelled statement is never forwarded: the client gets query_canceled.
type Statement interface {
	// StandIn, when ok, is the text that upstream gets in a Parse in place of the client's.
	StandIn() (sql string, ok bool)
	// Intercept is called once as each Query or Bind of the statement arrives. False forwards the message. It must not
	// block.
	Intercept() bool
	// Query answers a simple Query, all but its ReadyForQuery, and leaves upstream just after a ReadyForQuery. If it
	// replies nothing and returns false, the client's message is forwarded.
	Query(ctx context.Context, x *Exchange) (handled bool, err error)
	// Bind may bind the client's portal name upstream to a statement of its own. The client then gets BindComplete,
	// and its Describe, Execute and Close go upstream as usual. If Bind returns nil, the client's message is forwarded.
	// The parameters in bind are valid during the call.
	Bind(ctx context.Context, x *Exchange, bind *pgproto3.Bind) (*Portal, error)
}

// A Timed statement is told how long upstream took for it.
type Timed interface {
	Statement
	// Ran is called once upstream has answered, without an error, a Query that was forwarded, or the first Execute
	// after a Bind that was. Statements whose replies come together share the time equally. It must not block.
	Ran(elapsed time.Duration)
}

// A Portal says how to present a portal that a handler has bound.
type Portal struct {
	// Origins, if set, are applied with CopyOrigins to the answer to Describe.
	Origins []pgproto3.FieldDescription
	// Tag, if set, replaces the tag of CommandComplete, and turns an EmptyQueryResponse into a CommandComplete.
	Tag string
	// Run, if set, is called before the first Execute is forwarded.
	Run func(ctx context.Context, x *Exchange) error
	// ReadOnly promises that, once run to completion, the portal leaves nothing in an implicit transaction.
	ReadOnly bool
	// Answered says that the handler has run the whole Batch as it would a Query: it has replied to all but the Sync, and
	// has left upstream just after a ReadyForQuery.
	Answered bool
}

// TxState is the state of a session's transaction upstream.
type TxState int

const (
	// Idle means no transaction, or an implicit one that holds nothing of the client's. The handler may fail upstream
	// and send a Sync of its own.
	Idle TxState = iota
	// InBlock means inside BEGIN, also when BEGIN completed earlier in the same unsynced pipeline.
	InBlock
	// Implicit means that an unsynced pipeline holds the client's work, or that the state is unknown.
	Implicit
	// Failed means inside an aborted block.
	Failed
)

// CopyOrigins gives desc's fields the table and column numbers of origins, provided that both have the same names and
// types.
func CopyOrigins(desc *pgproto3.RowDescription, origins []pgproto3.FieldDescription) {
	if len(desc.Fields) != len(origins) {
		return
	}
	for i, f := range desc.Fields {
		if string(f.Name) != string(origins[i].Name) || f.DataTypeOID != origins[i].DataTypeOID {
			return
		}
	}
	for i, origin := range origins {
		desc.Fields[i].TableOID = origin.TableOID
		desc.Fields[i].TableAttributeNumber = origin.TableAttributeNumber
	}
}
